//! Connections to the API server: HTTP/2 for watches where it is offered, and HTTP/1.1 for the rest.
//!
//! With HTTP/1.1 every watch has a TLS connection, which is most of what a namespace would cost. But the API server
//! spends less on a short request over HTTP/1.1, and its processor is what limits a burst.

use std::{
    sync::{
        Arc, Mutex, PoisonError,
        atomic::{AtomicBool, Ordering},
    },
    time::Duration,
};

use http::{Request, Response, Version};
use http_body_util::{BodyExt, combinators::UnsyncBoxBody};
use hyper_rustls::{FixedServerNameResolver, HttpsConnector, HttpsConnectorBuilder};
use hyper_util::{
    client::legacy::{Client, connect::HttpConnector},
    rt::{TokioExecutor, TokioTimer},
};
use kube::{
    Config,
    client::{Body, ConfigExt},
};
use tokio::sync::Semaphore;
use tower::BoxError;

/// The API server allows 100 streams on a connection, and hyper would queue the next behind watches that never end.
const STREAMS: usize = 80;
const STREAM_WINDOW: u32 = 128 << 10;
/// Room for every stream's window, so that a watch that is not being read holds up no other.
const CONNECTION_WINDOW: u32 = 16 << 20;
/// A connection that has died in silence would otherwise stall all of its watches.
const PING: Duration = Duration::from_secs(15);

/// How many lists and watches may await their answers. The API server queues a few hundred, and turns the rest away.
const OPENING: usize = 64;
/// How long a spare connection from a burst is kept.
const SPARE: Duration = Duration::from_secs(30);

type Connection = Client<HttpsConnector<HttpConnector>, Body>;
pub type Answer = Response<UnsyncBoxBody<axum::body::Bytes, BoxError>>;

pub struct Connections {
    for_calls: Connection,
    connector: HttpsConnector<HttpConnector>,
    /// Each stream holds a reference to its connection, so the count of those is its load.
    open: Mutex<Vec<Arc<Connection>>>,
    /// Until a client knows this, it shakes hands for each request that it is given while it has no connection.
    speaks_http2: AtomicBool,
    opening: Semaphore,
}

impl Connections {
    pub fn to(config: &Config) -> anyhow::Result<Self> {
        let mut tcp = HttpConnector::new();
        tcp.enforce_http(false);
        tcp.set_nodelay(true);
        tcp.set_connect_timeout(config.connect_timeout);
        let tls = || {
            let tls = HttpsConnectorBuilder::new().with_tls_config(config.rustls_client_config()?).https_or_http();
            anyhow::Ok(match config.tls_server_name.clone() {
                Some(name) => tls.with_server_name_resolver(FixedServerNameResolver::new(name.try_into()?)),
                None => tls,
            })
        };
        let for_calls = Client::builder(TokioExecutor::new())
            .pool_timer(TokioTimer::new())
            .pool_idle_timeout(SPARE)
            .build(tls()?.enable_http1().wrap_connector(tcp.clone()));
        let connector = tls()?.enable_all_versions().wrap_connector(tcp);
        Ok(Self {
            for_calls,
            connector,
            open: Mutex::default(),
            speaks_http2: AtomicBool::new(false),
            opening: Semaphore::new(OPENING),
        })
    }

    pub async fn call(&self, request: Request<Body>) -> Result<Answer, BoxError> {
        Ok(self.for_calls.request(request).await?.map(|body| body.map_err(BoxError::from).boxed_unsync()))
    }

    /// For watches, and for the lists with which thousands of them may begin at once.
    pub async fn multiplex(&self, request: Request<Body>) -> Result<Answer, BoxError> {
        let _turn = self.opening.acquire().await?;
        let connection = self.with_room();
        let response = connection.request(request).await?;
        self.speaks_http2.store(response.version() == Version::HTTP_2, Ordering::Relaxed);
        let held_to_its_end = move |error| {
            let _: &Arc<_> = &connection;
            BoxError::from(error)
        };
        Ok(response.map(|body| body.map_err(held_to_its_end).boxed_unsync()))
    }

    fn with_room(&self) -> Arc<Connection> {
        let mut open = self.open.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(connection) = open.iter().find(|connection| Arc::strong_count(connection) <= STREAMS) {
            return connection.clone();
        }
        let connection = Client::builder(TokioExecutor::new())
            .timer(TokioTimer::new())
            .pool_timer(TokioTimer::new())
            .http2_only(self.speaks_http2.load(Ordering::Relaxed))
            .http2_initial_stream_window_size(STREAM_WINDOW)
            .http2_initial_connection_window_size(CONNECTION_WINDOW)
            .http2_keep_alive_interval(PING)
            .http2_keep_alive_timeout(PING)
            .build(self.connector.clone());
        open.push_mut(Arc::new(connection)).clone()
    }
}
