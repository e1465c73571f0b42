//! Which app of a namespace is reconciled next. An app is never reconciled twice at once.

use std::{collections::VecDeque, sync::Arc, time::Duration};

use ahash::AHashMap;
use futures::StreamExt;
use tokio_util::time::{DelayQueue, delay_queue::Key};

use super::store::Versions;
use crate::api::back_off;

const LONGEST_RETRY: Duration = Duration::from_secs(30);
/// How long a watch may take to show a write before the app is looked at anyway.
const WATCH_PATIENCE: Duration = Duration::from_secs(5);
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
    lanes: [VecDeque<Arc<str>>; 3],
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
    Queued(Lane),
    Running,
    /// The watches have yet to show what the last reconcile wrote, so acting on them would repeat it.
    CatchingUp(Versions),
}

impl Worklist {
    /// Whether a change to this app is worth a look now.
    pub fn is_open(&self, name: &str, has_seen: impl Fn(Versions) -> bool) -> bool {
        match self.entries.get(name).map(|entry| entry.stage) {
            Some(Stage::Running | Stage::Queued(Lane::Update)) => false,
            Some(Stage::CatchingUp(written)) => has_seen(written),
            Some(Stage::Resting | Stage::Queued(_)) | None => true,
        }
    }

    pub fn queue(&mut self, name: &Arc<str>, lane: Lane) {
        if !matches!(self.entries.get(name), Some(Entry { stage: Stage::Queued(old), .. }) if *old == lane) {
            self.set(name, Stage::Queued(lane), None);
            self.lanes[lane as usize].push_back(name.clone());
        }
    }

    pub fn has(&self, lane: Lane) -> bool {
        !self.lanes[lane as usize].is_empty()
    }

    /// Takes the first app of a lane.
    pub fn take(&mut self, lane: Lane) -> Option<Arc<str>> {
        // An app that has left a lane is not searched for in it, but skipped here.
        while let Some(name) = self.lanes[lane as usize].pop_front() {
            if let Some(entry) =
                self.entries.get_mut(&name).filter(|it| matches!(it.stage, Stage::Queued(at) if at == lane))
            {
                entry.stage = Stage::Running;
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

    /// Notes the end of a reconcile that wrote these versions.
    pub fn catch_up(&mut self, name: &Arc<str>, written: Versions) {
        self.set(name, Stage::CatchingUp(written), Some(WATCH_PATIENCE)).failures = 0;
    }

    /// Leaves an app alone until `wait` is over or it changes.
    pub fn pause(&mut self, name: &Arc<str>, wait: Duration) {
        self.set(name, Stage::Resting, Some(wait));
    }

    pub fn retry(&mut self, name: &Arc<str>) {
        let failures = &mut self.entries.entry(name.clone()).or_default().failures;
        let wait = back_off(*failures, LONGEST_RETRY);
        *failures = failures.saturating_add(1);
        self.pause(name, wait);
    }

    /// The next app whose time has come, or `None` if no timer is set.
    pub async fn due(&mut self) -> Option<Arc<str>> {
        let name = self.timers.next().await?.into_inner();
        if let Some(entry) = self.entries.get_mut(&name) {
            (entry.stage, entry.timer) = (Stage::Resting, None);
        }
        Some(name)
    }

    fn set(&mut self, name: &Arc<str>, stage: Stage, wake_in: Option<Duration>) -> &mut Entry {
        let entry = self.entries.entry(name.clone()).or_default();
        entry.timer.take().inspect(|key| _ = self.timers.try_remove(key));
        entry.timer = wake_in.map(|wait| self.timers.insert(name.clone(), wait.min(LONGEST_SLEEP)));
        entry.stage = stage;
        entry
    }
}
