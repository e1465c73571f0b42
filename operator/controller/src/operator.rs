//! Starts the parts of the operator, and stops them in order.

use std::sync::Arc;

use anyhow::Context as _;
use hearth_crds::names::{TENANT, VERSION};
use kube::{Api, Client};
use tokio::signal::unix::{SignalKind, signal};
use tokio_util::sync::CancellationToken;
use tracing::info;

use crate::{
    context::Context,
    http,
    logging::Log,
    tenancy::{self, Reloader},
};

#[derive(clap::Args)]
pub struct Options {
    /// The tenant's home: the namespace with the ConfigMap `hearth`
    #[arg(short, long)]
    namespace: String,
    /// The port for probes and metrics, in place of the setting http.port; 0 takes any free one
    #[arg(long)]
    http_port: Option<u16>,
}

pub async fn run(options: Options) -> anyhow::Result<()> {
    let log = Log::start();
    let home = options.namespace;
    info!(version = VERSION, home, "starting");
    let client = Client::try_default().await.context("cannot find a cluster; set KUBECONFIG")?;
    let reloader = Reloader::start(Api::namespaced(client.clone(), &home))
        .await
        .with_context(|| format!("cannot read the ConfigMap {TENANT} in {home}"))?;
    let context = Arc::new(Context::new(client, home, reloader.in_force.subscribe()));
    tokio::spawn(log.follow(context.in_force.clone()));
    tokio::spawn(reloader.follow());

    let settings = context.settings();
    if settings.strict_startup {
        tenancy::check_all(&context).await?;
    }
    let stop = stop_on_signal()?;
    let probes = http::listen("probes and metrics", options.http_port.unwrap_or(settings.http.port)).await?;
    tokio::select! {
        failed = http::serve(probes) => Ok(failed?),
        () = tenancy::serve(context, stop) => Ok(()),
    }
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
