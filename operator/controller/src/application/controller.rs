//! One namespace's watches, store and work. It shares nothing with another namespace's but a cap on reconciles.

use std::{panic::AssertUnwindSafe, sync::Arc, time::Duration};

use futures::FutureExt;
use futures::StreamExt;
use hearth_crds::names::label;
use jiff::Timestamp;
use kube::{Api, runtime::watcher::Config};
use tokio::{task::JoinSet, time::Instant};
use tokio_util::sync::CancellationToken;
use tracing::{Instrument, debug, error, info_span, warn};

use super::{
    decide::{Step, Urgency, decide},
    pod::Pod,
    raw_pod::RawPod,
    reconcile::{Reconcile, Reconciled},
    store::{Store, Versions},
    stored::RawApp,
    worklist::{Lane, Worklist},
};
use crate::{
    api,
    context::Context,
    watch::{self, Change},
};

/// How long reconciles in hand may take to finish when the namespace is released.
const DRAIN: Duration = Duration::from_secs(5);
const TURN_PATIENCE: Duration = Duration::from_millis(500);

pub struct NamespaceController {
    context: Arc<Context>,
    namespace: Arc<str>,
    store: Store,
    work: Worklist,
    running: JoinSet<(Arc<str>, Option<Reconciled>)>,
}

impl NamespaceController {
    pub fn new(context: Arc<Context>, namespace: Arc<str>) -> Self {
        Self { context, namespace, store: Store::default(), work: Worklist::default(), running: JoinSet::new() }
    }

    /// Runs the namespace's apps until `stop`. `report` hears when the watches are whole, and of each failure.
    pub async fn run(mut self, stop: CancellationToken, report: impl Fn(Result<(), &api::Error>)) {
        let (client, lull) = (&self.context.client, self.context.lull.clone());
        let ours = Config::default().labels(&format!("{}=true", label::LAUNCHED));
        let mut apps = watch::all(Api::<RawApp>::namespaced(client.clone(), &self.namespace), Config::default());
        let mut pods = watch::all(Api::<RawPod>::namespaced(client.clone(), &self.namespace), ours);
        let mut settings = self.context.in_force.clone();
        loop {
            let was_synced = self.store.is_synced();
            let patience_ends = self.work.patience_ends().filter(|_| was_synced && self.running.is_empty());
            let mut is_due = false;
            let mut changed = tokio::select! {
                () = stop.cancelled() => break,
                Some(change) = apps.next() => self.store.update_apps(change.inspect_err(|error| report(Err(error))).ok()),
                Some(change) = pods.next() => self.update_pods(change.inspect_err(|error| report(Err(error))).ok()),
                Some(Ok((name, reconciled))) = self.running.join_next() => self.settle(name, reconciled),
                Some(name) = self.work.due() => {
                    is_due = true;
                    vec![name]
                }
                // A tenant's default may have moved any app's deadline.
                Ok(()) = settings.changed() => self.store.names(),
                () = lull.wait(patience_ends.unwrap_or_else(Instant::now)), if patience_ends.is_some() => Vec::new(),
            };
            if self.store.is_synced() {
                if !was_synced {
                    report(Ok(()));
                    changed.extend(self.store.names());
                }
                for name in changed {
                    self.consider(&name, is_due);
                }
                self.start_reconciles();
            }
        }
        drop((apps, pods));
        _ = tokio::time::timeout(DRAIN, self.running.join_all()).await;
    }

    /// Deciding takes time for each executor, so it is not done again for each one of a wave.
    fn update_pods(&mut self, change: Option<Change<Pod>>) -> Vec<Arc<str>> {
        let is_executor = matches!(&change, Some(Change::Applied(pod) | Change::Deleted(pod)) if !pod.is_driver);
        let mut apps = self.store.update_pods(change);
        apps.retain(|name| !(is_executor && self.work.is_gathering(name)));
        apps
    }

    /// Decides from the store alone, so that an app with nothing to do costs no task and no request.
    fn consider(&mut self, name: &Arc<str>, is_due: bool) {
        if !self.work.touch(name, |written| self.store.has_seen(written)) {
            return;
        }
        let Some((app, observed)) = self.store.get(name) else { return self.work.rest(name, None) };
        if let Some(problem) = &app.unreadable {
            warn!(app = %name, %problem, "leaving alone an app whose status cannot be read");
        }
        match decide(&app, &observed, &self.context.settings(), Timestamp::now()) {
            Step::Rest(until) => self.work.rest(name, until.map(from_now)),
            Step::CreateDriver(_) => self.work.queue(name, Lane::Start),
            Step::WriteStatus(_, Urgency::Soon) if !is_due => self.work.gather(name),
            Step::WriteStatus(_, Urgency::InALull) | Step::Expose(_, Urgency::InALull) => {
                self.work.queue(name, Lane::Later)
            }
            _ => self.work.queue(name, Lane::Update),
        }
    }

    fn start_reconciles(&mut self) {
        while self.running.len() < self.context.settings().concurrency.per_namespace.get() {
            let Some((name, lane)) = self.next_in_line() else { return };
            let Some((app, observed)) = self.store.get(&name) else {
                self.work.rest(&name, None);
                continue;
            };
            let reconcile = Reconcile::new(self.context.clone(), self.namespace.clone(), app, observed);
            let (span, turn) = (info_span!("app", app = %name), self.context.turn());
            // Other namespaces may hold every turn, behind a hung webhook, and one reconcile goes ahead anyway.
            let patience = if self.running.is_empty() { TURN_PATIENCE } else { Duration::MAX };
            let task = async move {
                let _turn = tokio::time::timeout(patience, turn).await;
                // Should one app ever cause a panic, it fails alone.
                (name, AssertUnwindSafe(Box::pin(reconcile.run(lane == Lane::Later))).catch_unwind().await.ok())
            };
            self.running.spawn(task.instrument(span));
        }
    }

    /// What has waited for a lull goes one at a time, so that it hardly delays the next start.
    fn next_in_line(&mut self) -> Option<(Arc<str>, Lane)> {
        let has_waited =
            self.context.lull.is_now() || self.work.patience_ends().is_some_and(|time| time <= Instant::now());
        let later = (has_waited && self.running.is_empty()).then_some(Lane::Later);
        [Lane::Update, Lane::Start].into_iter().chain(later).find_map(|lane| Some((self.work.take(lane)?, lane)))
    }

    fn settle(&mut self, name: Arc<str>, reconciled: Option<Reconciled>) -> Vec<Arc<str>> {
        let Some(Reconciled { written, outcome }) = reconciled else {
            error!(app = %name, "the reconcile panicked, which is a bug in Hearth");
            self.work.retry(&name, Versions::default(), true);
            return Vec::new();
        };
        match outcome {
            Ok(hold) => {
                return self.work.finish(&name, written, hold.map(from_now)).then_some(name).into_iter().collect();
            }
            Err(error) if error.is_conflict() || error.has_code(404) => {
                debug!(app = %name, %error, "acted on an old version")
            }
            Err(error) => warn!(app = %name, %error, "will try again"),
        }
        self.work.retry(&name, written, self.store.has_seen(written));
        Vec::new()
    }
}

fn from_now(time: Timestamp) -> Duration {
    time.duration_since(Timestamp::now()).try_into().unwrap_or_default()
}
