//! Feeds a namespace's watches to its recorder, saves the runs to the spool, and hands on those that have finished.

use std::{collections::HashSet, fmt::Debug, sync::Arc, time::Duration};

use futures::{StreamExt, stream::BoxStream};
use hearth_core::{
    model::{App, RawApp, spark_pods},
    status::{as_stored, later},
};
use jiff::Timestamp;
use k8s_openapi::NamespaceResourceScope;
use kube::{
    Api, Resource,
    runtime::{
        WatchStreamExt,
        watcher::{self, Config, Event, watcher},
    },
};
use serde::de::DeserializeOwned;
use tokio::{
    sync::mpsc::UnboundedSender,
    task::block_in_place,
    time::{MissedTickBehavior, interval},
};
use tracing::warn;

use super::{logs::Collector, upload::Finished};
use crate::{
    archive::RunKey,
    context::Context,
    keys::Access,
    recorder::{Pod, Recorder, RunId, WatchedPod},
    retention::cutoff,
};

const TICK: Duration = Duration::from_secs(1);
/// A run that has not changed is still saved this often, to record that it was alive.
const HEARTBEAT_SECONDS: i64 = 60;

pub struct Recording {
    context: Arc<Context>,
    access: Arc<Access>,
    recorder: Recorder,
    collector: Collector,
    finished: UnboundedSender<Finished>,
    apps: Progress,
    pods: Progress,
    is_spool_failing: bool,
}

/// How far a watch has got.
#[derive(Default)]
struct Progress {
    /// The UIDs in the list that is being read.
    listed: HashSet<String>,
    is_synced: bool,
}

impl Recording {
    pub fn new(context: Arc<Context>, access: Arc<Access>, finished: UnboundedSender<Finished>) -> Self {
        let recorder = Recorder::new(&access.namespace, block_in_place(|| context.spool.load(&access.namespace_uid)));
        let (collector, (apps, pods)) = (Collector::new(context.clone(), access.clone()), Default::default());
        Self { context, access, recorder, collector, finished, apps, pods, is_spool_failing: false }
    }

    pub async fn run(mut self) {
        let mut apps = self.watch::<RawApp>(Config::default());
        let mut pods = self.watch(Config { label_selector: spark_pods().label_selector, ..Config::default() });
        let mut ticks = interval(TICK);
        ticks.set_missed_tick_behavior(MissedTickBehavior::Delay);
        loop {
            // Before both lists are complete, a run could be taken for finished only because its pods are not known.
            let has_work = self.apps.is_synced && self.pods.is_synced && !self.recorder.is_idle();
            tokio::select! {
                Some(event) = apps.next() => event.into_iter().for_each(|event| self.apply_app(event)),
                Some(event) = pods.next() => event.into_iter().for_each(|event| self.apply_pod(event)),
                _ = ticks.tick(), if has_work => self.tick(),
            }
        }
    }

    fn watch<K>(&self, config: Config) -> BoxStream<'static, watcher::Result<Event<K>>>
    where
        K: Resource<DynamicType = (), Scope = NamespaceResourceScope>
            + Clone
            + DeserializeOwned
            + Debug
            + Send
            + 'static,
    {
        let events = watcher(Api::namespaced(self.context.client.clone(), &self.access.namespace), config);
        events
            .default_backoff()
            .inspect(|event| _ = event.as_ref().inspect_err(|error| warn!(%error, "a watch has failed")))
            .boxed()
    }

    fn apply_app(&mut self, event: Event<RawApp>) {
        let is_deleted = matches!(event, Event::Delete(_));
        let app = match event {
            Event::Init => return self.apps = Progress::default(),
            Event::InitDone => return self.recorder.keep_apps(&self.apps.finish_list()),
            Event::InitApply(app) | Event::Apply(app) | Event::Delete(app) => App::from(app),
        };
        self.apps.note(&app.uid);
        let Self { context, access, .. } = &*self;
        let (context, namespace_uid) = (context.clone(), access.namespace_uid.clone());
        let is_archived = |RunId { app_uid, number }: &RunId, end| {
            let key = RunKey { namespace_uid: namespace_uid.clone(), app_uid: app_uid.clone(), run: *number };
            end < cutoff(context.settings()) || block_in_place(|| context.index.has_had(&key, end)).unwrap_or(false)
        };
        for id in self.recorder.apply_app(&app, !self.apps.is_synced, is_archived) {
            let Some(run) = self.recorder.run(&id) else { continue };
            run.pods().values().for_each(|pod| self.collector.follow(run, pod));
        }
        if is_deleted {
            self.recorder.delete_app(&app.uid, now());
        }
    }

    fn apply_pod(&mut self, event: Event<WatchedPod>) {
        let pod = match event {
            Event::Init => return self.pods = Progress::default(),
            Event::InitDone => return self.recorder.keep_pods(&self.pods.finish_list()),
            Event::InitApply(watched) | Event::Apply(watched) => watched.pod,
            Event::Delete(watched) => Pod { is_gone: true, ..watched.pod },
        };
        let uid = pod.uid.clone();
        self.pods.note(&uid);
        if let Some(run) = self.recorder.apply_pod(pod, now()).and_then(|id| self.recorder.run(&id)) {
            run.pods().get(&uid).inspect(|pod| self.collector.follow(run, pod));
        }
    }

    fn tick(&mut self) {
        let now = now();
        let mut failure = None;
        for run in self.recorder.runs() {
            self.collector.discard_needless(run);
            if run.has_changed || later(run.last_seen, HEARTBEAT_SECONDS) <= now {
                run.last_seen = now;
                let saved = block_in_place(|| self.context.spool.save(&self.access.namespace_uid, run));
                run.has_changed = saved.is_err();
                failure = failure.or(saved.err());
            }
        }
        if !std::mem::replace(&mut self.is_spool_failing, failure.is_some()) {
            failure.inspect(|error| warn!(%error, "cannot save runs, so a restart would lose some"));
        }
        for run in self.recorder.take_finished(now, |id| self.collector.is_reading(id)) {
            self.collector.forget(&run.id());
            _ = self.finished.send(Finished::new(run, &self.context.metrics));
        }
    }
}

impl Progress {
    fn note(&mut self, uid: &str) {
        if !self.is_synced {
            self.listed.insert(uid.into());
        }
    }

    fn finish_list(&mut self) -> HashSet<String> {
        self.is_synced = true;
        std::mem::take(&mut self.listed)
    }
}

/// In whole seconds, like the times that Kubernetes gives.
fn now() -> Timestamp {
    as_stored(Timestamp::now()).0
}
