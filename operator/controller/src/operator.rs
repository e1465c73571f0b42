//! Starts the parts of the operator, and stops them in order.

use std::sync::Arc;

use anyhow::{Context as _, Result};
use hearth_crds::names::{TENANT, VERSION};
use kube::{Api, Client};
use tokio::{
    signal::unix::{SignalKind, signal},
    task::JoinSet,
};
use tokio_util::sync::CancellationToken;
use tracing::{info, warn};

use crate::{
    context::Context,
    http,
    leader::Leadership,
    logging::Log,
    tenancy::{self, Reloader},
    webhook::{self, Certificates},
};

#[derive(clap::Args)]
pub struct Options {
    /// The tenant's home: the namespace with the ConfigMap `hearth`
    #[arg(short, long)]
    namespace: String,
    /// The port for probes and metrics, in place of the setting http.port; 0 takes any free one
    #[arg(long)]
    http_port: Option<u16>,
    /// The port for the webhooks, in place of the setting webhook.port; 0 takes any free one
    #[arg(long)]
    webhook_port: Option<u16>,
}

pub async fn run(options: Options) -> Result<()> {
    let log = Log::start();
    let home = options.namespace;
    info!(version = VERSION, home, "starting");
    let client = Client::try_default().await.context("cannot find a cluster; set KUBECONFIG")?;
    let reloader = Reloader::start(Api::namespaced(client.clone(), &home))
        .await
        .with_context(|| format!("cannot read the ConfigMap {TENANT} in {home}"))?;
    let context = Arc::new(Context::new(client, home, reloader.in_force.subscribe()));
    tokio::spawn(log.follow(context.in_force.clone()));
    tokio::spawn(reloader.follow(context.metrics.clone()));

    let settings = context.settings();
    if settings.strict_startup {
        tenancy::check_all(&context).await?;
    }
    let mut listeners = JoinSet::new();
    if settings.webhook.enabled {
        let certificates = Certificates::start(context.clone()).await?;
        let listener =
            http::listen("webhooks", port("webhook.port", settings.webhook.port, options.webhook_port)).await?;
        listeners.spawn(webhook::serve(context.clone(), listener, certificates));
    }
    let stop = stop_on_signal()?;
    let listener = http::listen("probes and metrics", port("http.port", settings.http.port, options.http_port)).await?;
    listeners.spawn(http::serve(listener, context.metrics.clone()));
    tokio::select! {
        Some(ended) = listeners.join_next() => ended?,
        ended = lead(context, stop) => ended,
    }
}

/// Serves the tenant's namespaces while this replica is the leader. Losing the lease ends the process.
async fn lead(context: Arc<Context>, stop: CancellationToken) -> Result<()> {
    let Some(mut leadership) = stop.run_until_cancelled(Leadership::acquire(&context)).await else { return Ok(()) };
    context.metrics.is_leader.set(1);
    tokio::select! {
        biased;
        lost = leadership.keep() => return lost,
        () = tenancy::serve(context.clone(), stop) => {}
    }
    leadership.release().await;
    Ok(())
}

fn port(name: &str, setting: u16, flag: Option<u16>) -> u16 {
    if flag.is_some_and(|flag| flag != 0 && flag != setting) {
        warn!("the setting {name} has no effect, since the command line gives the port; change it with `helm upgrade`");
    }
    flag.unwrap_or(setting)
}

fn stop_on_signal() -> std::io::Result<CancellationToken> {
    let stop = CancellationToken::new();
    for kind in [SignalKind::terminate(), SignalKind::interrupt()] {
        let (mut signals, stop) = (signal(kind)?, stop.clone());
        tokio::spawn(async move {
            signals.recv().await;
            info!("stopping");
            stop.cancel();
        });
    }
    Ok(stop)
}
