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
    decide::{Step, decide},
    pod::RawPod,
    reconcile::{Reconcile, Reconciled},
    store::Store,
    stored::RawApp,
    worklist::{Lane, Worklist},
};
use crate::{api, context::Context, watch};

/// How long reconciles in hand may take to finish when the namespace is released.
const DRAIN: Duration = Duration::from_secs(5);

pub struct NamespaceController {
    context: Arc<Context>,
    namespace: Arc<str>,
    store: Store,
    work: Worklist,
    running: JoinSet<(Arc<str>, Option<api::Result<Reconciled>>)>,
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
        loop {
            let was_synced = self.store.is_synced();
            let awaits_lull = was_synced && self.work.has(Lane::Later) && self.running.is_empty();
            let mut changed = tokio::select! {
                () = stop.cancelled() => break,
                Some(change) = apps.next() => self.store.update_apps(change.inspect_err(|error| report(Err(error))).ok()),
                Some(change) = pods.next() => self.store.update_pods(change.inspect_err(|error| report(Err(error))).ok()),
                Some(Ok((name, result))) = self.running.join_next() => self.settle(name, result),
                Some(name) = self.work.due() => vec![name],
                () = lull.wait(Instant::now() + DRAIN), if awaits_lull => Vec::new(),
            };
            if self.store.is_synced() {
                if !was_synced {
                    report(Ok(()));
                    changed.extend(self.store.names());
                }
                for name in changed {
                    self.consider(&name);
                }
                self.start_reconciles();
            }
        }
        drop((apps, pods));
        _ = tokio::time::timeout(DRAIN, self.running.join_all()).await;
    }

    /// Decides from the store alone, so that an app with nothing to do costs no task and no request.
    fn consider(&mut self, name: &Arc<str>) {
        if !self.work.is_open(name, |written| self.store.has_seen(written)) {
            return;
        }
        let Some((app, observed)) = self.store.get(name) else { return self.work.rest(name, None) };
        if let Some(problem) = &app.unreadable {
            warn!(app = %name, %problem, "leaving alone an app whose status cannot be read");
        }
        match decide(&app, &observed, Timestamp::now()) {
            Step::Rest(until) => self.work.rest(name, until.map(from_now)),
            Step::CreateDriver(_) => self.work.queue(name, Lane::Start),
            Step::Expose { may_wait: true, .. } => self.work.queue(name, Lane::Later),
            _ => self.work.queue(name, Lane::Update),
        }
    }

    fn start_reconciles(&mut self) {
        while self.running.len() < self.context.settings().concurrency.per_namespace.get() {
            // What has waited for a lull goes one at a time, so that it hardly delays the next start.
            let is_idle = self.running.is_empty() && self.context.lull.is_now();
            let mut lanes = [Lane::Update, Lane::Start].into_iter().chain(is_idle.then_some(Lane::Later));
            let Some(name) = lanes.find_map(|lane| self.work.take(lane)) else { return };
            let Some((app, observed)) = self.store.get(&name) else {
                self.work.rest(&name, None);
                continue;
            };
            let reconcile = Reconcile::new(self.context.clone(), self.namespace.clone(), app, observed);
            let (span, turn) = (info_span!("app", app = %name), self.context.turn());
            let task = async move {
                let _turn = turn.await;
                // Should one app ever cause a panic, it fails alone.
                (name, AssertUnwindSafe(Box::pin(reconcile.run())).catch_unwind().await.ok())
            };
            self.running.spawn(task.instrument(span));
        }
    }

    fn settle(&mut self, name: Arc<str>, result: Option<api::Result<Reconciled>>) -> Vec<Arc<str>> {
        match result {
            // The store does not know what held it up, and would have it tried again at once.
            Some(Ok(Reconciled { held_until: Some(time), .. })) => self.work.pause(&name, from_now(time)),
            Some(Ok(Reconciled { written, .. })) => {
                self.work.catch_up(&name, written);
                return vec![name];
            }
            Some(Err(error)) if error.is_conflict() || error.has_code(404) => {
                debug!(app = %name, %error, "acted on an old version");
                self.work.retry(&name);
            }
            Some(Err(error)) => {
                warn!(app = %name, %error, "will try again");
                self.work.retry(&name);
            }
            None => {
                error!(app = %name, "the reconcile panicked, which is a bug in Hearth");
                self.work.retry(&name);
            }
        }
        Vec::new()
    }
}

fn from_now(time: Timestamp) -> Duration {
    time.duration_since(Timestamp::now()).try_into().unwrap_or_default()
}
