//! The console: web pages with a tenant's jobs, queues and Spark UIs. Every request to Kubernetes is made with the
//! viewer's own credentials, so the console has no rights to give away.
//!
//! ```text
//!             ┌─▶ login ─▶ pages ─▶ html
//! browser ─▶ server          │
//!             │              └────▶ viewer ─▶ API server ─▶ history, drivers
//!             └─▶ spark_ui ─────────────────────▲
//! ```

mod driver;
mod html;
mod login;
mod pages;
mod secret;
mod server;
mod spark_ui;
mod viewer;
mod visit;

use std::{path::PathBuf, sync::Arc};

use axum::Router;
use http::Uri;
use kube::{Client, Config};

use self::{
    login::{Login, Viewers},
    secret::Secret,
    spark_ui::SparkUis,
    viewer::{Scope, Viewer},
};

/// Returns the routes of one person's console on loopback, and the link that opens it.
pub fn local(client: Client, namespaces: Vec<String>, port: u16) -> (Router, String) {
    let (host, secret) = (format!("127.0.0.1:{port}"), Secret::random());
    let link = format!("http://{host}/{}/", secret.text());
    let viewer = Arc::new(Viewer::new(client, Scope::Kubeconfig { namespaces }));
    // Browsers resolve every name below `localhost` to loopback.
    let uis = SparkUis::below("http", &format!("localhost:{port}"));
    (server::routes(host, Login::Link { secret, viewer }, Some(uis)), link)
}

/// The options of a team's console, which sits behind a login proxy.
pub struct Shared {
    /// Where the API server is. Its credentials are not used.
    pub cluster: Config,
    /// The tenant's home namespace.
    pub home: String,
    /// A copy of the tenant's status, which lists its namespaces for viewers who may not read the home.
    pub status_file: Option<PathBuf>,
    /// The host, with its port if it has one, at which people open the console.
    pub host: String,
    /// Each Spark UI gets a subdomain of this address.
    pub spark_ui_url: Option<Uri>,
}

/// Returns the routes of a team's console.
pub fn shared(Shared { cluster, home, status_file, host, spark_ui_url }: Shared) -> Router {
    let uis = spark_ui_url.and_then(|url| Some(SparkUis::below(url.scheme_str()?, url.authority()?.as_str())));
    server::routes(host, Login::Token(Box::new(Viewers::new(cluster, Scope::Tenant { home, status_file }))), uis)
}
