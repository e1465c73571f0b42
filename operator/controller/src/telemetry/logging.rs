//! The log, whose level and format follow the settings.
//!
//! No line may quote an app: a refusal or an exception can hold a secret from its `sparkConf` or `env`.

use std::io::stderr;

use hearth_core::settings::{ActiveSettings, Format, Level};
use tokio::sync::watch::Receiver;
use tracing::{Metadata, Subscriber, level_filters::LevelFilter};
use tracing_subscriber::{
    filter::{Targets, dynamic_filter_fn},
    fmt::{self, MakeWriter},
    prelude::*,
};

pub fn start(active_settings: &Receiver<ActiveSettings>) {
    subscriber(active_settings, stderr).init();
}

fn subscriber<W>(active_settings: &Receiver<ActiveSettings>, writer: W) -> impl Subscriber + use<W>
where
    W: for<'a> MakeWriter<'a> + Clone + Send + Sync + 'static,
{
    // A per-layer filter would lose its result when a log line opens a span, as in `warn!(parent: &span(), ..)`. So one
    // global filter applies the level, and the writers select the format.
    let in_format = |format| {
        let active_settings = active_settings.clone();
        writer.clone().with_filter(move |_: &Metadata<'_>| active_settings.borrow().settings.log_format == format)
    };
    let text = fmt::layer().with_target(false).with_writer(in_format(Format::Text));
    let json = fmt::layer().json().flatten_event(true).with_span_list(false).with_target(false);
    let json = json.with_writer(in_format(Format::Json));
    let active_settings = active_settings.clone();
    let is_wanted = move |line: &Metadata<'_>| *line.level() <= filter(active_settings.borrow().settings.log_level);
    tracing_subscriber::registry()
        .with(text)
        .with(json)
        .with(dynamic_filter_fn(move |line, _| line.is_span() || is_wanted(line)))
        // Libraries stay silent: they would repeat each error without its namespace, and could print an app.
        .with(Targets::new().with_target("hearth_", LevelFilter::DEBUG))
}

fn filter(level: Level) -> LevelFilter {
    match level {
        Level::Error => LevelFilter::ERROR,
        Level::Warn => LevelFilter::WARN,
        Level::Info => LevelFilter::INFO,
        Level::Debug => LevelFilter::DEBUG,
    }
}

#[cfg(test)]
mod tests {
    use std::{io, sync::Arc};

    use tracing::{debug, error_span, warn};

    use super::*;

    #[test]
    fn a_line_that_opens_its_own_span_keeps_to_the_level_and_the_format() {
        let (reader, writer) = io::pipe().unwrap();
        let active_settings = tokio::sync::watch::Sender::new(ActiveSettings::default()).subscribe();
        tracing::subscriber::with_default(subscriber(&active_settings, Arc::new(writer)), || {
            debug!(parent: &error_span!("app"), "hidden");
            warn!(parent: &error_span!("app"), "shown");
        });
        let log = io::read_to_string(reader).unwrap();
        assert!(log.lines().count() == 1 && log.ends_with("WARN app: shown\n"), "{log}");
    }
}
