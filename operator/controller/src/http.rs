//! The plain HTTP listener, for the kubelet's probes.

use axum::{Router, routing::get};
use tokio::net::TcpListener;

/// It is served only once start-up is over, so an answer means that the replica is ready.
pub async fn serve(listener: TcpListener) -> std::io::Result<()> {
    let routes = Router::new().route("/healthz", get("ok")).route("/readyz", get("ok"));
    axum::serve(listener, routes).await
}

/// Listens on every address, of both families where the machine has IPv6.
pub async fn listen(purpose: &str, port: u16) -> anyhow::Result<TcpListener> {
    use std::net::{Ipv4Addr, Ipv6Addr, SocketAddr};
    let addresses = [SocketAddr::from((Ipv6Addr::UNSPECIFIED, port)), SocketAddr::from((Ipv4Addr::UNSPECIFIED, port))];
    let listener = anyhow::Context::with_context(TcpListener::bind(&addresses[..]).await, || {
        format!("cannot listen on port {port} for {purpose}")
    })?;
    tracing::info!(port = listener.local_addr()?.port(), "listening for {purpose}");
    Ok(listener)
}
