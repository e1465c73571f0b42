//! `hearth-installer run`: the small controller that lets the installer be run only once.

use std::{
    net::{Ipv4Addr, Ipv6Addr, SocketAddr},
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
    },
    time::Duration,
};

use anyhow::{Context, Result, bail};
use axum::{Router, http::StatusCode, routing::get};
use futures::StreamExt;
use hearth_crds::names::{INSTALLER, OPERATOR, VERSION};
use k8s_openapi::api::core::v1::{Namespace, ServiceAccount};
use kube::{
    Api, Client, ResourceExt,
    api::{DeleteParams, Patch, PatchParams, PostParams, Preconditions},
    runtime::watcher::watch_object,
};
use tokio::{
    net::TcpListener,
    signal::unix::{SignalKind, signal},
    sync::Notify,
    time::{sleep, timeout},
};
use tracing::{info, warn};

use crate::{
    install::apply,
    metrics::Metrics,
    objects::{self, Object, newer_release},
    upkeep::{self, Change},
    webhooks::FailurePolicy,
    world::{World, pause_on_error},
};

pub const RETRY: Duration = Duration::from_secs(2);
const DEADLINE: Duration = Duration::from_secs(15);
/// Lets the watches show one pass's writes, and a burst of changes share the next.
const PACE: Duration = Duration::from_millis(100);

#[derive(clap::Args)]
pub struct Options {
    /// What becomes of an app while its tenant's webhooks do not answer
    #[arg(long, ignore_case = true, default_value = "Ignore")]
    failure_policy: FailurePolicy,
    /// The port for probes and metrics; 0 takes any free one
    #[arg(long, default_value_t = 8080)]
    http_port: u16,
}

pub async fn run(client: Client, options: Options) -> Result<()> {
    let port = options.http_port;
    let addresses = [SocketAddr::from((Ipv6Addr::UNSPECIFIED, port)), SocketAddr::from((Ipv4Addr::UNSPECIFIED, port))];
    let listener = TcpListener::bind(&addresses[..]).await.with_context(|| format!("cannot listen on port {port}"))?;
    info!(version = VERSION, port = listener.local_addr()?.port(), "listening for probes");

    let is_ready = Arc::new(AtomicBool::new(false));
    let readiness = is_ready.clone();
    let ready =
        async move || if readiness.load(Ordering::Relaxed) { StatusCode::OK } else { StatusCode::SERVICE_UNAVAILABLE };
    let metrics = Arc::new(Metrics::new()?);
    let scraped = metrics.clone();
    let probes = Router::new()
        .route("/healthz", get("ok"))
        .route("/readyz", get(ready))
        .route("/metrics", get(async move || scraped.text()));
    for object in objects::foundation() {
        tokio::spawn(repair(client.clone(), metrics.clone(), object));
    }
    let mut stop = signal(SignalKind::terminate())?;
    tokio::select! {
        ended = axum::serve(listener, probes) => ended?,
        () = keep_tenants(&client, &metrics, options.failure_policy, &is_ready) => {}
        _ = stop.recv() => {}
    }
    Ok(())
}

/// Puts a CRD or a ClusterRole back whenever it drifts, unless a newer release has written it.
async fn repair(client: Client, metrics: Arc<Metrics>, object: Object) {
    loop {
        let mut versions = watch_object(object.api(&client), &object.name()).boxed();
        while let Some(version) = versions.next().await {
            match version {
                Ok(Some(live)) if object.is_met_by(&live) || newer_release(&live).is_some() => {}
                Ok(_) if carry_out(&client, &metrics, &Change::Impose(object.clone())).await => sleep(PACE).await,
                Ok(_) => break,
                Err(error) => pause_on_error(object.to_string(), Some(error)).await,
            }
        }
        sleep(RETRY).await;
    }
}

async fn keep_tenants(client: &Client, metrics: &Metrics, failure_policy: FailurePolicy, is_ready: &AtomicBool) {
    let changed = Arc::new(Notify::new());
    let world = World::watch(client, &changed).await;
    is_ready.store(true, Ordering::Relaxed);
    loop {
        // One tenant's change that fails does not hold up another's.
        let (world, mut all_done) = (world(), true);
        metrics.note(&world);
        for change in upkeep::changes(&world, failure_policy) {
            all_done &= carry_out(client, metrics, &change).await;
        }
        sleep(PACE).await;
        _ = timeout(if all_done { Duration::MAX } else { RETRY }, changed.notified()).await;
    }
}

/// Logs the outcome, and returns whether it worked.
async fn carry_out(client: &Client, metrics: &Metrics, change: &Change) -> bool {
    let (object, namespace) = (change.object(), change.object().body.namespace());
    let outcome =
        timeout(DEADLINE, write(client, change)).await.context("the API server did not answer in time").flatten();
    match &outcome {
        Ok(done) => info!(namespace, "{done} {object}"),
        Err(error) => warn!(namespace, %error, "could not change {object}"),
    }
    metrics.count_change(outcome.is_ok());
    outcome.is_ok()
}

async fn write(client: &Client, change: &Change) -> Result<&'static str> {
    let object = change.object();
    let (api, name, body) = (object.api(client), object.name(), &object.body);
    match change {
        Change::Offer(_) => drop(api.patch_metadata(&name, &PatchParams::apply(INSTALLER), &Patch::Apply(body)).await?),
        Change::Impose(_) => apply(client, object).await?,
        Change::Put(_) if body.resource_version().is_some() => {
            drop(api.replace(&name, &PostParams::default(), body).await?)
        }
        Change::Put(_) => drop(api.create(&PostParams::default(), body).await?),
        Change::DeleteOrphan { home, .. } if is_alive(client, home).await? => return Ok("kept"),
        Change::DeleteUninstalled(_) if has_operator(client, &body.namespace().unwrap_or_default()).await? => {
            bail!("its tenant has no Service, but still has its ServiceAccount")
        }
        Change::Delete(_) | Change::DeleteOrphan { .. } | Change::DeleteUninstalled(_) => {
            let as_seen = Preconditions { uid: body.uid(), resource_version: body.resource_version() };
            api.delete(&name, &DeleteParams::default().preconditions(as_seen)).await?;
            return Ok("deleted");
        }
    }
    Ok("wrote")
}

async fn has_operator(client: &Client, home: &str) -> Result<bool> {
    Ok(Api::<ServiceAccount>::namespaced(client.clone(), home).get_metadata_opt(OPERATOR).await?.is_some())
}

async fn is_alive(client: &Client, namespace: &str) -> Result<bool> {
    // A subject's namespace is any text, and this one goes into a URL.
    if !hearth_crds::names::is_dns_label(namespace) {
        return Ok(false);
    }
    let live = Api::<Namespace>::all(client.clone()).get_metadata_opt(namespace).await?;
    Ok(live.is_some_and(|it| it.metadata.deletion_timestamp.is_none()))
}
