//! Reads a namespace's finished runs from its tenant's history, through the API server's proxy.

use std::{sync::Mutex, time::Duration};

use anyhow::{Context, Result, anyhow, bail};
use hearth_crds::{
    history::{ACCESS_HEADER, ACCESS_KEY, ACCESS_MAP, HISTORY, Page, Query, Summary},
    names::is_dns_label,
    tenant::HOME_KEY,
};
use http::{Request, Response, StatusCode};
use jiff::{SignedDuration, Timestamp};
use k8s_openapi::api::core::v1::ConfigMap;
use kube::{Api, Client, ResourceExt, client::Body, core::Status};
use serde::de::DeserializeOwned;
use tokio::time::{sleep, timeout};

use crate::{
    apps::{self, App},
    output::say_err,
};

/// The client would otherwise retry for minutes while the Service has no endpoint.
const PROBE_TIMEOUT: Duration = Duration::from_secs(5);
/// A run is archived once its pods have stopped, and history waits a minute for that.
const ARCHIVED_WITHIN: SignedDuration = SignedDuration::from_secs(75);

pub struct Archive {
    client: Client,
    pub namespace: String,
    pub home: String,
    key: Mutex<String>,
}

// The flags that choose one of an app's finished runs.
#[derive(Clone, Default, clap::Args)]
pub struct Which {
    /// The number of a run, as `status` and `history` show it
    #[arg(long, value_name = "NUMBER")]
    pub run: Option<u32>,
    /// The app's UID or its start, as `history` shows it, if several apps have had its name
    #[arg(long)]
    pub uid: Option<String>,
}

impl Which {
    fn allows(&self, app: &App) -> bool {
        app.object.uid().unwrap_or_default().starts_with(self.uid.as_deref().unwrap_or_default())
    }

    /// Whether it asks for something other than the app's current pods.
    pub async fn is_past(&self, client: &Client, app: &str) -> Result<bool> {
        if self.run.is_none() && self.uid.is_none() {
            return Ok(false);
        }
        let is_current = |app: App| {
            let (is_the_app, hearth) = (self.allows(&app), app.status.hearth.unwrap_or_default());
            let is_under_way = hearth.history.last().is_none_or(|last| last.run != hearth.run);
            is_under_way && is_the_app && self.run.is_none_or(|run| i64::from(run) == hearth.run)
        };
        Ok(!apps::api(client, client.default_namespace()).get_opt(app).await?.map(App::from).is_some_and(is_current))
    }
}

impl Archive {
    pub async fn of(client: &Client, namespace: &str) -> Result<Self> {
        let (home, key) = read_key(client, namespace).await?;
        let archive = Self { client: client.clone(), namespace: namespace.into(), home, key: key.into() };
        let home = &archive.home;
        let silent = || {
            anyhow!(
                "the history of {home} does not answer; its admin can run: kubectl describe deployment {HISTORY} -n {home}"
            )
        };
        let probe = timeout(PROBE_TIMEOUT, archive.send_once("healthz")).await.map_err(|_| silent())??;
        match probe.status() {
            StatusCode::NOT_FOUND => bail!(
                "{home} has no history any more; its admin can set history.enabled, or you can delete the ConfigMap {ACCESS_MAP} in {namespace}"
            ),
            StatusCode::FORBIDDEN => {
                bail!("you may not reach the history of {home}; its admin can add you to history.readers")
            }
            status if status.is_success() => Ok(archive),
            _ => Err(silent()),
        }
    }

    /// Asks for a path below the namespace, with the newest key if the last one has been replaced.
    pub async fn send(&self, path: &str) -> Result<Response<Body>> {
        let path = format!("v1/namespaces/{}/{path}", self.namespace);
        for _ in 0..3 {
            let response = self.send_once(&path).await?;
            if response.status() != StatusCode::FORBIDDEN {
                return Ok(response);
            }
            sleep(Duration::from_millis(500)).await;
            let (_, key) = read_key(&self.client, &self.namespace).await?;
            self.key.lock().iter_mut().for_each(|old| old.clone_from(&key));
        }
        let Self { home, namespace, .. } = self;
        bail!(
            "the history of {home} refuses the key in {ACCESS_MAP}; if it still serves {namespace}, try again in a minute"
        )
    }

    pub async fn bytes(&self, path: &str) -> Result<Vec<u8>> {
        let (head, body) = self.send(path).await?.into_parts();
        let body = body.collect_bytes().await?;
        if head.status.is_client_error() || head.status.is_server_error() {
            let of_api_server = serde_json::from_slice::<Status>(&body).map(|status| status.message);
            bail!(of_api_server.unwrap_or_else(|_| String::from_utf8_lossy(&body).into_owned()));
        }
        Ok(body.into())
    }

    pub async fn get<T: DeserializeOwned>(&self, path: &str) -> Result<T> {
        Ok(serde_json::from_slice(&self.bytes(path).await?)?)
    }

    /// `what` is `runs` or `totals`.
    pub async fn search<T: DeserializeOwned>(&self, what: &str, query: &Query) -> Result<Page<T>> {
        self.get(&format!("{what}?{}", serde_urlencoded::to_string(query)?)).await
    }

    /// Finds a finished run of the app, by default its latest. If that has only just ended, this waits for its record.
    pub async fn find(&self, app: &str, which: &Which) -> Result<Summary> {
        let live = apps::api(&self.client, &self.namespace).get_opt(app).await?.map(App::from);
        let live = live.filter(|live| which.allows(live));
        let run = which.run.map(i64::from);
        // An app that exists is meant in preference to earlier ones of its name.
        let uid = live.as_ref().map_or(which.uid.clone(), |live| live.object.uid());
        let history = live.and_then(|live| live.status.hearth).unwrap_or_default().history;
        let past = history.into_iter().rfind(|past| run.is_none_or(|run| run == past.run));
        let (run, end) = past.map_or((run, None), |past| (Some(past.run), past.end_time.map(|time| time.0)));
        let query = Query { app: Some(app.into()), uid, run, limit: Some(2), ..Query::default() };
        loop {
            let Page { items, warnings, .. } = self.search::<Summary>("runs", &query).await?;
            if let [latest, other] = &items[..]
                && latest.uid != other.uid
            {
                say_err(format!("Several apps have been named {app}. This is the latest, and --uid chooses another."));
            }
            if let Some(latest) = items.into_iter().next() {
                return Ok(latest);
            }
            if !warnings.is_empty() || end.is_none_or(|end| Timestamp::now().duration_since(end) > ARCHIVED_WITHIN) {
                let run = run.map_or("finished run".into(), |run| format!("run {run}"));
                let uid = query.uid.map(|uid| format!(" with the UID {uid}")).unwrap_or_default();
                let list = format!(
                    "`kubectl hearth history {app} -n {}` lists what it has, and --uid chooses an app",
                    self.namespace
                );
                bail!("history has no {run} of {app}{uid}; {}", warnings.first().unwrap_or(&list));
            }
            sleep(Duration::from_secs(1)).await;
        }
    }

    async fn send_once(&self, path: &str) -> Result<Response<Body>> {
        let key = self.key.lock().map(|key| key.clone()).unwrap_or_default();
        let url = format!("/api/v1/namespaces/{}/services/{HISTORY}:http/proxy/{path}", self.home);
        Ok(self.client.send(Request::get(url).header(ACCESS_HEADER, key).body(Body::empty())?).await?)
    }
}

/// The path of a run below its namespace.
pub fn path_of(run: &Summary) -> String {
    format!("runs/{}/{}", run.uid, run.run)
}

/// Returns the tenant's name and the namespace's key.
async fn read_key(client: &Client, namespace: &str) -> Result<(String, String)> {
    let map = Api::<ConfigMap>::namespaced(client.clone(), namespace).get_opt(ACCESS_MAP).await;
    let map = map.with_context(|| format!("reading the history of {namespace} needs the role view there"))?;
    let mut data = map.and_then(|map| map.data).with_context(|| {
        format!("{namespace} has no history: a tenant with history.enabled must be serving it; run: kubectl hearth doctor -n {namespace}")
    })?;
    // A driver can write anything here, and both values go into a request.
    let home = data.remove(HOME_KEY).filter(|home| is_dns_label(home));
    let key = data.remove(ACCESS_KEY).filter(|key| key.chars().all(|it| it.is_ascii_alphanumeric()));
    home.zip(key).with_context(|| format!("the ConfigMap {ACCESS_MAP} has been overwritten; try again in a minute"))
}
