//! The plain HTTP listener: probes and metrics.

use std::{
    net::{Ipv4Addr, Ipv6Addr, SocketAddr},
    sync::Arc,
};

use anyhow::{Context as _, Result};
use axum::{Router, http::header::CONTENT_TYPE, routing::get};
use tokio::net::TcpListener;
use tracing::info;

use crate::metrics::Metrics;

const OPEN_METRICS: &str = "application/openmetrics-text; version=1.0.0; charset=utf-8";

/// It is served only once the replica can answer admission requests, so any answer means ready.
pub async fn serve(listener: TcpListener, metrics: Arc<Metrics>) -> Result<()> {
    let routes = Router::new()
        .route("/healthz", get("ok"))
        .route("/readyz", get("ok"))
        .route("/metrics", get(async move || ([(CONTENT_TYPE, OPEN_METRICS)], metrics.text())));
    Ok(axum::serve(listener, routes).await?)
}

/// Listens on every address, of both families where the machine has IPv6.
pub async fn listen(purpose: &str, port: u16) -> Result<TcpListener> {
    let addresses = [SocketAddr::from((Ipv6Addr::UNSPECIFIED, port)), SocketAddr::from((Ipv4Addr::UNSPECIFIED, port))];
    let listener = TcpListener::bind(&addresses[..])
        .await
        .with_context(|| format!("cannot listen on port {port} for {purpose}"))?;
    info!(port = listener.local_addr()?.port(), "listening for {purpose}");
    Ok(listener)
}
