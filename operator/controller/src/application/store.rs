//! One namespace's apps and pods, as its watches last showed them.

use std::sync::Arc;

use ahash::AHashMap;

use super::{observed::Observed, pod::Pod, stored::App};
use crate::watch::Change;

const DEPARTED_KEPT: usize = 50;

#[derive(Default)]
pub struct Store {
    apps: AHashMap<Arc<str>, Arc<App>>,
    /// By the name of their app.
    pods: AHashMap<Arc<str>, Vec<Arc<Pod>>>,
    /// The app that each pod is filed under, since a label can be edited.
    filed_under: AHashMap<String, Arc<str>>,
    /// By the name of their app, oldest first.
    departed: AHashMap<Arc<str>, Vec<Arc<Pod>>>,
    /// Each is `None` until its watch has listed, and again while that watch is broken.
    seen: Versions,
}

/// How far the two watches have come, or must come to show a reconcile's own writes.
#[derive(Clone, Copy, Debug, Default)]
pub struct Versions {
    pub app: Option<u64>,
    pub pod: Option<u64>,
}

/// Resource versions are numbers that grow. One that is not counts as old, which costs only a repeated step.
pub fn version(resource_version: &str) -> u64 {
    resource_version.parse().unwrap_or(0)
}

impl Store {
    pub fn is_synced(&self) -> bool {
        self.seen.app.is_some() && self.seen.pod.is_some()
    }

    pub fn has_seen(&self, written: Versions) -> bool {
        self.seen.app >= written.app && self.seen.pod >= written.pod
    }

    pub fn names(&self) -> Vec<Arc<str>> {
        self.apps.keys().cloned().collect()
    }

    pub fn get(&self, name: &str) -> Option<(Arc<App>, Observed)> {
        let observed = Observed {
            pods: self.pods.get(name).cloned().unwrap_or_default(),
            departed: self.departed.get(name).cloned().unwrap_or_default(),
            ..Default::default()
        };
        Some((self.apps.get(name)?.clone(), observed))
    }

    /// Takes in a change, or `None` for a broken watch. Returns the apps that it bears on.
    pub fn update_apps(&mut self, change: Option<Change<App>>) -> Vec<Arc<str>> {
        match change {
            None => self.seen.app = None,
            Some(Change::Listed(apps)) => {
                self.seen.app = apps.iter().map(|app| version(&app.resource_version)).max().or(Some(0));
                let before = self.names();
                self.apps = apps.into_iter().map(|app| (app.name.clone(), Arc::new(app))).collect();
                self.departed.retain(|name, _| self.apps.contains_key(name));
                return [before, self.names()].concat();
            }
            Some(Change::Applied(app)) => {
                self.seen.app = Some(version(&app.resource_version));
                let name = app.name.clone();
                self.apps.insert(name.clone(), Arc::new(app));
                return vec![name];
            }
            Some(Change::Deleted(app)) => {
                self.seen.app = Some(version(&app.resource_version));
                self.apps.remove(&app.name);
                self.departed.remove(&app.name);
                return vec![app.name];
            }
        }
        Vec::new()
    }

    /// Takes in a change, or `None` for a broken watch. Returns the apps that it bears on.
    pub fn update_pods(&mut self, change: Option<Change<Pod>>) -> Vec<Arc<str>> {
        match change {
            None => {
                self.seen.pod = None;
                Vec::new()
            }
            Some(Change::Listed(pods)) => {
                self.seen.pod = pods.iter().map(|pod| version(&pod.resource_version)).max().or(Some(0));
                (self.pods, self.filed_under) = Default::default();
                pods.into_iter().for_each(|pod| _ = self.file(pod));
                self.names()
            }
            Some(Change::Applied(pod)) => {
                self.seen.pod = Some(version(&pod.resource_version));
                self.unfile(&pod.name).filter(|app| *app != pod.app).into_iter().chain([self.file(pod)]).collect()
            }
            Some(Change::Deleted(pod)) => {
                self.seen.pod = Some(version(&pod.resource_version));
                let app = self.unfile(&pod.name);
                // Spark deletes a failed executor at once, often before the status has been written.
                if (pod.is_driver || pod.has_crashed()) && self.apps.contains_key(&pod.app) {
                    let departed = self.departed.entry(pod.app.clone()).or_default();
                    departed.push(Arc::new(pod));
                    departed.drain(..departed.len().saturating_sub(DEPARTED_KEPT));
                }
                app.into_iter().collect()
            }
        }
    }

    fn file(&mut self, pod: Pod) -> Arc<str> {
        let app = pod.app.clone();
        self.filed_under.insert(pod.name.clone(), app.clone());
        self.pods.entry(app.clone()).or_default().push(Arc::new(pod));
        app
    }

    fn unfile(&mut self, name: &str) -> Option<Arc<str>> {
        let app = self.filed_under.remove(name)?;
        let pods = self.pods.get_mut(&app)?;
        pods.retain(|pod| pod.name != name);
        if pods.is_empty() {
            self.pods.remove(&app);
        }
        Some(app)
    }
}
