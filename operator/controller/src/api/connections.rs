//! Connections to the API server, over HTTP/2 where it is offered.
//!
//! With kube's own HTTP/1.1 client every watch has a TLS connection, which is most of what a namespace would cost.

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
use tower::BoxError;

/// The API server allows 100 streams on a connection, and hyper would queue the next behind watches that never end.
const STREAMS: usize = 80;
const STREAM_WINDOW: u32 = 128 << 10;
/// Room for every stream's window, so that a watch that is not being read holds up no other.
const CONNECTION_WINDOW: u32 = 16 << 20;
/// A connection that has died in silence would otherwise stall all of its watches.
const PING: Duration = Duration::from_secs(15);

type Connection = Client<HttpsConnector<HttpConnector>, Body>;
pub type Answer = Response<UnsyncBoxBody<axum::body::Bytes, BoxError>>;

pub struct Connections {
    connector: HttpsConnector<HttpConnector>,
    /// Each stream holds a reference to its connection, so the count of those is its load.
    open: Mutex<Vec<Arc<Connection>>>,
    /// Until a client knows this, it shakes hands for each request that it is given while it has no connection.
    speaks_http2: AtomicBool,
}

impl Connections {
    pub fn to(config: &Config) -> anyhow::Result<Self> {
        let mut tcp = HttpConnector::new();
        tcp.enforce_http(false);
        tcp.set_nodelay(true);
        tcp.set_connect_timeout(config.connect_timeout);
        let mut tls = HttpsConnectorBuilder::new().with_tls_config(config.rustls_client_config()?).https_or_http();
        if let Some(name) = config.tls_server_name.clone() {
            tls = tls.with_server_name_resolver(FixedServerNameResolver::new(name.try_into()?));
        }
        let connector = tls.enable_all_versions().wrap_connector(tcp);
        Ok(Self { connector, open: Mutex::default(), speaks_http2: AtomicBool::new(false) })
    }

    pub async fn send(&self, request: Request<Body>) -> Result<Answer, BoxError> {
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
