//! Serves one namespace. Its watches, store, queue and work are its own, and it shares only a cap on reconciles.
//!
//! ```text
//! watches ─▶ store ─▶ decide (pure) ─▶ worklist ─▶ reconcile ─▶ API server
//!              │        ▲
//!              └─▶ queue (pure)
//! ```

mod dispatch;
mod store;
mod subject;
mod table;
#[cfg(test)]
mod tests;
mod watches;
mod worklist;

use std::{sync::Arc, time::Duration};

use jiff::Timestamp;
use tokio::{
    task::JoinSet,
    time::{Instant, sleep_until},
};
use tokio_util::sync::CancellationToken;

#[cfg(test)]
pub use self::store::News;
pub use self::{
    dispatch::Reconciled,
    store::{Store, Versions},
    subject::Subject,
    table::version,
};
use self::{watches::Watches, worklist::Worklist};
use crate::{api, context::Context, queue::Queue};

/// How long reconciles in hand may take to finish when the namespace is released.
const DRAIN: Duration = Duration::from_secs(5);
/// The queue's passes take at most one part in so many of the time, which leaves the rest for other work.
const PASS_SHARE: u32 = 5;
/// How much time they can save up. The end of a job takes a few in a row, and those should not wait.
const PASS_CREDIT: Duration = Duration::from_secs(1);

pub struct NamespaceController {
    context: Arc<Context>,
    namespace: Arc<str>,
    store: Store,
    queue: Queue,
    /// Whether anything has happened since the queue's last pass.
    wants_pass: bool,
    work: Worklist,
    running: JoinSet<(Subject, Option<Reconciled>)>,
}

impl NamespaceController {
    pub fn new(context: Arc<Context>, namespace: Arc<str>) -> Self {
        let work = Worklist::new(context.metrics.work.clone());
        let (store, queue) = Default::default();
        Self { context, namespace, store, queue, wants_pass: false, work, running: JoinSet::new() }
    }

    /// Serves the namespace until `stop`. `report` hears when the watches are whole, and of each failure.
    pub async fn run(mut self, stop: CancellationToken, report: impl Fn(Result<(), &api::Error>)) {
        let mut watches = Watches::open(self.context.clone(), self.namespace.clone());
        let (mut settings, lull) = (self.context.in_force.clone(), self.context.lull.clone());
        let (mut next_pass, mut resynced, mut is_reported) = (Instant::now(), Instant::now(), false);
        self.note_sentinel();
        loop {
            let was_synced = self.store.is_synced();
            let patience_ends = self.work.patience_ends().filter(|_| was_synced && self.running.is_empty());
            let resync = Duration::from_secs(self.context.settings().resync_seconds.into());
            let may_pass = self.wants_pass && self.queue.is_on() && was_synced && self.store.others.is_synced();
            let mut is_due = false;
            let mut changed = tokio::select! {
                () = stop.cancelled() => break,
                (news, error) = watches.next() => {
                    if let Some(error) = error {
                        is_reported = false;
                        report(Err(&error));
                    }
                    self.take_in(news)
                }
                Some(Ok((subject, reconciled))) = self.running.join_next() => self.settle(subject, reconciled),
                Some(subject) = self.work.due() => {
                    is_due = true;
                    vec![subject]
                }
                () = sleep_until(next_pass), if may_pass => {
                    let start = Instant::now();
                    let changed = self.pass();
                    next_pass = next_pass.max(start - PASS_CREDIT) + start.elapsed() * PASS_SHARE;
                    changed
                }
                // A tenant's default may have moved any app's deadline, or its size.
                Ok(()) = settings.changed() => {
                    self.govern();
                    self.store.subjects()
                }
                () = sleep_until(resynced + resync), if !resync.is_zero() => {
                    resynced = Instant::now();
                    self.queue.doubt_sizes(&self.store);
                    self.store.subjects()
                }
                () = lull.wait(patience_ends.unwrap_or_else(Instant::now)), if patience_ends.is_some() => Vec::new(),
            };
            if self.store.is_synced() && !was_synced {
                changed.extend(self.store.subjects());
            }
            let is_whole = watches.fit(&mut self.store, self.queue.is_on());
            if is_whole && !is_reported {
                is_reported = true;
                report(Ok(()));
            }
            changed.iter().for_each(|subject| self.consider(subject, is_due));
            self.start_reconciles();
        }
        drop(watches);
        _ = tokio::time::timeout(DRAIN, async { while self.running.join_next().await.is_some() {} }).await;
    }

    fn take_in(&mut self, news: store::News) -> Vec<Subject> {
        let (is_of_limits, is_of_executor) = (news.is_of_limits(), news.is_of_executor());
        let jobs = &self.context.metrics.jobs;
        let mut changed = self.store.update(news, |app, sign| jobs.count_running(app, sign));
        // Deciding takes time for each executor, so it is not done again for each one of a wave.
        changed.retain(|subject| !(is_of_executor && self.work.is_gathering(subject)));
        self.wants_pass = true;
        if is_of_limits && self.govern() { self.store.subjects() } else { changed }
    }

    /// Returns whether every app has to be decided on again.
    fn govern(&mut self) -> bool {
        let settings = self.context.settings();
        let has_changed =
            self.queue.govern(&self.store, settings.quota_of(&self.namespace), settings.for_apps(&self.namespace));
        self.wants_pass = true;
        if !self.queue.is_on() {
            self.withdraw_summary();
        }
        has_changed
    }

    fn pass(&mut self) -> Vec<Subject> {
        self.wants_pass = false;
        let pass = self.queue.pass(&self.store, self.context.settings().quota_of(&self.namespace), Timestamp::now());
        self.context.metrics.note_queue(&self.namespace, Some(pass.summary.waiting), pass.oldest);
        let summary = Arc::new(pass.summary);
        self.context
            .summaries
            .send_if_modified(|all| all.insert(self.namespace.clone(), summary.clone()) != Some(summary));
        pass.changed.into_iter().map(Subject::App).collect()
    }

    fn withdraw_summary(&self) {
        self.context.metrics.note_queue(&self.namespace, None, None);
        self.context.summaries.send_if_modified(|all| all.remove(&self.namespace).is_some());
    }
}

impl Drop for NamespaceController {
    fn drop(&mut self) {
        self.withdraw_summary();
        self.context.health.forget(&self.namespace);
        self.store.apps.all().for_each(|app| self.context.metrics.jobs.count_running(app, -1));
    }
}
