use std::{collections::BTreeSet, sync::Arc};

use hearth_crds::application::{Attachment, DriverInfo};

use super::pod::Pod;

/// What is known about an app's pods: the cache, and on top of it whatever this reconcile has read and written.
#[derive(Clone, Debug, Default)]
#[expect(clippy::struct_excessive_bools, reason = "each is a separate finding")]
pub struct Observed {
    /// Every pod that is labelled with the app's name. Some may belong to an earlier app of that name.
    pub pods: Vec<Arc<Pod>>,
    /// The app and its driver were read live, and not from a cache that may lag.
    pub is_confirmed: bool,
    /// The objects that the next run's driver needs all exist.
    pub is_equipped: bool,
    /// Why the next run could not be prepared.
    pub setback: Option<Setback>,
    /// What has been created for the app, and is not in its status yet.
    pub attachments: BTreeSet<Attachment>,
    /// The attachments in the status have been deleted.
    pub is_released: bool,
    /// The next run has ports to open.
    pub needs_exposure: bool,
    /// Where the UI is, once the ports have been opened.
    pub ui: Option<DriverInfo>,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Setback {
    /// The app or the cluster has to change. It costs the app an attempt.
    Refused(String),
    /// It passes by itself, and costs nothing.
    Blocked(String),
}

impl Observed {
    /// Forgets what held only for an earlier version of the app, or for an earlier run.
    pub fn keep_only_pods(&mut self) {
        *self = Self { pods: std::mem::take(&mut self.pods), ..Self::default() };
    }

    /// Records what has become of the pod called `name`.
    pub fn update(&mut self, name: &str, pod: Option<Pod>) {
        self.pods.retain(|known| known.name != name);
        self.pods.extend(pod.map(Arc::new));
    }
}
