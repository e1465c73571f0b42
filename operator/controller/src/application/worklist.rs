//! Which app of a namespace is reconciled next. An app is never reconciled twice at once.

use std::{collections::VecDeque, sync::Arc, time::Duration};

use ahash::AHashMap;
use futures::StreamExt;
use tokio::time::Instant;
use tokio_util::time::{DelayQueue, delay_queue::Key};

use super::store::Versions;
use crate::api::back_off;

const LONGEST_RETRY: Duration = Duration::from_secs(30);
/// How long a watch may take to show a write before the app is looked at anyway.
const WATCH_PATIENCE: Duration = Duration::from_secs(5);
/// How long news of executors is gathered before it is written.
const GATHERING: Duration = Duration::from_millis(500);
/// How long the last lane waits for a lull. A steady stream of starts has none.
const LULL_PATIENCE: Duration = Duration::from_mins(1);
/// A timer cannot be set years ahead. One that fires early only has the app decided on again.
const LONGEST_SLEEP: Duration = Duration::from_hours(24);

/// Earlier lanes go first, so that a burst of new apps does not delay the news of running ones.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Lane {
    Update,
    Start,
    /// What waits for a lull between starts.
    Later,
}

#[derive(Default)]
pub struct Worklist {
    /// An app at rest with no timer has no entry.
    entries: AHashMap<Arc<str>, Entry>,
    lanes: [VecDeque<(Arc<str>, Instant)>; 3],
    timers: DelayQueue<Arc<str>>,
}

#[derive(Default)]
struct Entry {
    stage: Stage,
    timer: Option<Key>,
    failures: u32,
}

#[derive(Clone, Copy, Default)]
enum Stage {
    #[default]
    Resting,
    /// Its executors have changed, and it is looked at when its timer fires.
    Gathering,
    Queued(Lane),
    Running {
        has_changed: bool,
    },
    /// The watches have yet to show what the last reconcile wrote, so acting on them would repeat it.
    CatchingUp(Versions),
}

impl Worklist {
    /// Notes a change to an app, and says whether it is worth a look now.
    pub fn touch(&mut self, name: &str, has_seen: impl Fn(Versions) -> bool) -> bool {
        match self.entries.get_mut(name).map(|entry| &mut entry.stage) {
            Some(Stage::Running { has_changed }) => {
                *has_changed = true;
                false
            }
            Some(Stage::Queued(Lane::Update)) => false,
            Some(Stage::CatchingUp(written)) => has_seen(*written),
            Some(Stage::Resting | Stage::Gathering | Stage::Queued(_)) | None => true,
        }
    }

    pub fn is_gathering(&self, name: &str) -> bool {
        matches!(self.stage(name), Stage::Gathering)
    }

    pub fn gather(&mut self, name: &Arc<str>) {
        if !self.is_gathering(name) {
            self.set(name, Stage::Gathering, Some(GATHERING));
        }
    }

    pub fn queue(&mut self, name: &Arc<str>, lane: Lane) {
        if !matches!(self.stage(name), Stage::Queued(old) if old == lane) {
            self.set(name, Stage::Queued(lane), None);
            self.lanes[lane as usize].push_back((name.clone(), Instant::now()));
        }
    }

    /// When the last lane has waited long enough, if anything is in it.
    pub fn patience_ends(&self) -> Option<Instant> {
        self.lanes[Lane::Later as usize].front().map(|(_, since)| *since + LULL_PATIENCE)
    }

    /// Takes the first app of a lane.
    pub fn take(&mut self, lane: Lane) -> Option<Arc<str>> {
        // An app that has left a lane is not searched for in it, but skipped here.
        while let Some((name, _)) = self.lanes[lane as usize].pop_front() {
            if matches!(self.stage(&name), Stage::Queued(at) if at == lane) {
                self.set(&name, Stage::Running { has_changed: false }, None);
                return Some(name);
            }
        }
        None
    }

    pub fn rest(&mut self, name: &Arc<str>, wake_in: Option<Duration>) {
        self.set(name, Stage::Resting, wake_in).failures = 0;
        if wake_in.is_none() {
            self.entries.remove(name);
        }
    }

    /// Notes the end of a reconcile, and says whether to look at the app again before it changes or `hold` is over.
    pub fn finish(&mut self, name: &Arc<str>, written: Versions, hold: Option<Duration>) -> bool {
        let hold = hold.filter(|_| matches!(self.stage(name), Stage::Running { has_changed: false }));
        self.set(name, Stage::CatchingUp(written), hold.or(Some(WATCH_PATIENCE))).failures = 0;
        hold.is_none()
    }

    /// Notes a reconcile that failed, after these writes of which the watches have shown `is_seen`.
    pub fn retry(&mut self, name: &Arc<str>, written: Versions, is_seen: bool) {
        let failures = self.entries.get(name).map_or(0, |entry| entry.failures);
        let wait = back_off(failures, LONGEST_RETRY).max(if is_seen { Duration::ZERO } else { WATCH_PATIENCE });
        self.set(name, Stage::CatchingUp(written), Some(wait)).failures = failures.saturating_add(1);
    }

    /// The next app whose time has come, or `None` if no timer is set.
    pub async fn due(&mut self) -> Option<Arc<str>> {
        let name = self.timers.next().await?.into_inner();
        if let Some(entry) = self.entries.get_mut(&name) {
            (entry.stage, entry.timer) = (Stage::Resting, None);
        }
        Some(name)
    }

    fn stage(&self, name: &str) -> Stage {
        self.entries.get(name).map(|entry| entry.stage).unwrap_or_default()
    }

    fn set(&mut self, name: &Arc<str>, stage: Stage, wake_in: Option<Duration>) -> &mut Entry {
        let entry = self.entries.entry(name.clone()).or_default();
        entry.timer.take().inspect(|key| _ = self.timers.try_remove(key));
        entry.timer = wake_in.map(|wait| self.timers.insert(name.clone(), wait.min(LONGEST_SLEEP)));
        entry.stage = stage;
        entry
    }
}
