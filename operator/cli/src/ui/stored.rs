//! Serves the Spark UI of a finished run on a local port, from the tenant's History Server.

use std::{net::IpAddr, sync::Arc};

use anyhow::Result;
use axum::{
    Router,
    body::Body,
    extract::State,
    response::{IntoResponse, Redirect, Response},
    routing::get,
};
use hearth_crds::history::{RENAMED_HEADERS, Summary};
use http::{HeaderMap, StatusCode, Uri, header::HOST, uri::Authority};
use tokio::net::TcpListener;

use crate::{
    archive::{Archive, path_of},
    cluster::explain,
    output::{say, say_err},
};

struct Proxy {
    archive: Archive,
    run: String,
    /// Whether only this machine can reach it.
    is_local: bool,
}

pub async fn serve(archive: Archive, run: &Summary, listener: TcpListener) -> Result<()> {
    let (address, Summary { app, run: number, .. }) = (listener.local_addr()?, run);
    let start = format!("/history/{}/jobs/", run.spark_application_id.as_deref().unwrap_or_default());
    let proxy = Proxy { archive, run: path_of(run), is_local: address.ip().is_loopback() };
    say_err("Loading the run's event log.");
    proxy.archive.bytes(&proxy.path(&start)?).await?;
    say(format!("The Spark UI of run {number} of {app} is at http://{address}/ until you press Ctrl-C"))?;
    let routes = Router::new().route("/", get(Redirect::temporary(&start))).fallback(get(page));
    Ok(axum::serve(listener, routes.with_state(Arc::new(proxy))).await?)
}

async fn page(State(proxy): State<Arc<Proxy>>, headers: HeaderMap, uri: Uri) -> Response {
    // Another site could read these pages by pointing a name of its own at loopback.
    let host = headers.get(HOST).and_then(|host| Authority::try_from(host.as_bytes()).ok());
    let is_own =
        |host: Authority| host.host() == "localhost" || host.host().trim_matches(['[', ']']).parse::<IpAddr>().is_ok();
    if proxy.is_local && !host.is_some_and(is_own) {
        return (StatusCode::FORBIDDEN, "open the address that `kubectl hearth ui` printed").into_response();
    }
    proxy.fetch(&uri).await.unwrap_or_else(|error| (StatusCode::BAD_GATEWAY, explain(&error)).into_response())
}

impl Proxy {
    fn path(&self, page: &str) -> Result<String> {
        Ok(format!("{}/ui?{}", self.run, serde_urlencoded::to_string([("path", page)])?))
    }

    async fn fetch(&self, uri: &Uri) -> Result<Response> {
        let page = uri.path_and_query().map_or("/", |it| it.as_str());
        let (head, body) = self.archive.send(&self.path(page)?).await?.into_parts();
        let mut response = Response::builder().status(head.status);
        for (name, renamed) in RENAMED_HEADERS {
            response = head.headers.get(renamed).into_iter().fold(response, |it, value| it.header(name, value));
        }
        Ok(response.body(Body::new(body))?)
    }
}
