//! The log, whose level follows the settings.

use tokio::sync::watch::Receiver;
use tracing::level_filters::LevelFilter;
use tracing_subscriber::{Registry, filter::Targets, fmt, prelude::*, reload};

use crate::tenancy::InForce;

pub struct Log(reload::Handle<Targets, Registry>);

impl Log {
    pub fn start() -> Self {
        let (filter, handle) = reload::Layer::new(filter(LevelFilter::INFO));
        tracing_subscriber::registry()
            .with(filter)
            .with(fmt::layer().with_target(false).with_writer(std::io::stderr))
            .init();
        Self(handle)
    }

    pub async fn follow(self, mut in_force: Receiver<InForce>) {
        in_force.mark_changed();
        while in_force.changed().await.is_ok() {
            _ = self.0.reload(filter(in_force.borrow().settings.log_level));
        }
    }
}

/// Libraries stay silent: they would repeat each error without its namespace, and could print an app's secrets.
fn filter(level: LevelFilter) -> Targets {
    Targets::new().with_target(env!("CARGO_CRATE_NAME"), level)
}
