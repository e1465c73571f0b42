//! A watch on the apps of each namespace, with the viewer's credentials.

use std::{
    collections::{BTreeSet, HashMap},
    pin::pin,
    sync::{Arc, Mutex},
    time::Duration,
};

use futures::TryStreamExt;
use hearth_client::lock;
use hearth_core::model::RawApp;
use kube::{
    Api, Client, ResourceExt,
    runtime::watcher::{self, Event, watcher},
};
use tokio::{
    sync::watch,
    time::{Instant, sleep, timeout_at},
};
use tokio_util::task::AbortOnDropHandle;

use super::{
    cache::{Cause, Failure},
    row::Row,
};

/// The API server checks permissions only when a watch starts, so this is how long a revoked role still shows apps.
const WATCH_SECONDS: u32 = 60;
/// How long a page waits for the first list of a namespace.
const PATIENCE: Duration = Duration::from_secs(1);
const RETRY: Duration = Duration::from_secs(2);
const RETRY_IF_REFUSED: Duration = Duration::from_secs(30);

pub struct Watches {
    client: Client,
    /// It counts the changes of all namespaces.
    version: watch::Sender<u64>,
    open: Mutex<HashMap<String, Watch>>,
}

struct Watch {
    listing: Arc<Mutex<Listing>>,
    opened: Instant,
    _task: AbortOnDropHandle<()>,
}

#[derive(Default)]
struct Listing {
    /// `None` until the first list.
    rows: Option<HashMap<String, Arc<Row>>>,
    failure: Option<Failure>,
}

#[derive(Default)]
pub struct Apps {
    pub rows: Vec<Arc<Row>>,
    /// The namespaces that the viewer may see.
    pub namespaces: Vec<String>,
    /// The first reason why one is left out.
    pub refusal: Option<Failure>,
    /// The first namespace whose rows may be out of date, and why.
    pub stale: Option<(String, Failure)>,
    pub is_loading: bool,
}

impl Watches {
    pub fn new(client: Client) -> Self {
        Self { client, version: watch::Sender::new(0), open: Mutex::default() }
    }

    pub fn version(&self) -> u64 {
        *self.version.borrow()
    }

    pub async fn changed_since(&self, seen: u64) {
        _ = self.version.subscribe().wait_for(|version| *version != seen).await;
    }

    /// Watches these namespaces and no others from now on, and returns their apps.
    pub async fn of(&self, namespaces: &BTreeSet<String>) -> Apps {
        let (listings, opened) = self.follow(namespaces);
        for listing in &listings {
            let mut changes = self.version.subscribe();
            while lock(listing).is_loading() && timeout_at(opened + PATIENCE, changes.changed()).await.is_ok() {}
        }
        let mut apps = Apps::default();
        for (namespace, listing) in namespaces.iter().zip(&listings) {
            let listing = lock(listing);
            apps.is_loading |= listing.is_loading();
            match listing.failure.clone() {
                Some(failure) if failure.cause == Cause::Refused => _ = apps.refusal.get_or_insert(failure),
                Some(failure) => _ = apps.stale.get_or_insert((namespace.clone(), failure)),
                None => {}
            }
            if let Some(rows) = &listing.rows {
                apps.rows.extend(rows.values().cloned());
                apps.namespaces.push(namespace.clone());
            }
        }
        apps
    }

    /// Also returns when the latest of the watches was opened.
    fn follow(&self, namespaces: &BTreeSet<String>) -> (Vec<Arc<Mutex<Listing>>>, Instant) {
        let mut open = lock(&self.open);
        open.retain(|name, _| namespaces.contains(name));
        let listing = |name: &String| open.entry(name.clone()).or_insert_with(|| self.open(name)).listing.clone();
        let listings = namespaces.iter().map(listing).collect();
        (listings, open.values().map(|watch| watch.opened).max().unwrap_or_else(Instant::now))
    }

    fn open(&self, namespace: &str) -> Watch {
        let listing = Arc::<Mutex<Listing>>::default();
        let api = Api::namespaced(self.client.clone(), namespace);
        let task = tokio::spawn(keep_current(api, namespace.into(), listing.clone(), self.version.clone()));
        Watch { listing, opened: Instant::now(), _task: AbortOnDropHandle::new(task) }
    }
}

impl Listing {
    fn is_loading(&self) -> bool {
        self.rows.is_none() && self.failure.is_none()
    }
}

/// After an error it lists again, because kube's watcher would resume with no sign that it has recovered.
async fn keep_current(
    api: Api<RawApp>,
    namespace: Arc<str>,
    listing: Arc<Mutex<Listing>>,
    version: watch::Sender<u64>,
) {
    let change = |edit: &mut dyn FnMut(&mut Listing)| {
        edit(&mut lock(&listing));
        version.send_modify(|version| *version += 1);
    };
    let entry = |app: RawApp| (app.name_any(), Arc::new(Row::of_app(namespace.clone(), app)));
    loop {
        let mut events = pin!(watcher(api.clone(), watcher::Config::default().timeout(WATCH_SECONDS)));
        let mut listed = HashMap::new();
        let failure = loop {
            match events.try_next().await {
                Ok(Some(Event::Init) | None) => listed.clear(),
                Ok(Some(Event::InitApply(app))) => listed.extend([entry(app)]),
                Ok(Some(Event::InitDone)) => {
                    change(&mut |it| *it = Listing { rows: Some(std::mem::take(&mut listed)), failure: None });
                }
                Ok(Some(Event::Apply(app))) => {
                    let mut entry = Some(entry(app));
                    change(&mut |it| it.rows.get_or_insert_default().extend(entry.take()));
                }
                Ok(Some(Event::Delete(app))) => {
                    change(&mut |it| _ = it.rows.get_or_insert_default().remove(&app.name_any()))
                }
                // An expired resource version is routine, and kube lists again by itself.
                Err(watcher::Error::WatchError(status)) if status.code == 410 => {}
                Err(watcher::Error::InitialListFailed(error) | watcher::Error::WatchStartFailed(error)) => {
                    break Failure::from(anyhow::Error::from(error));
                }
                Err(watcher::Error::WatchError(status)) => {
                    break Failure::from(anyhow::Error::from(kube::Error::Api(status)));
                }
                Err(error) => break Failure::from(anyhow::Error::from(error)),
            }
        };
        let is_refused = failure.cause == Cause::Refused;
        change(&mut |it| {
            *it = Listing { rows: it.rows.take().filter(|_| !is_refused), failure: Some(failure.clone()) }
        });
        sleep(if is_refused { RETRY_IF_REFUSED } else { RETRY }).await;
    }
}
