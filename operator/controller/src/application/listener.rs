//! Who hears of a change in an app's status, once it is stored.

use hearth_crds::application::SparkApplicationStatus;
use k8s_openapi::api::core::v1::ObjectReference;

use super::announce;
use crate::{events::Events, metrics::Metrics};

/// A listener must not block, and cannot fail a reconcile.
pub trait Listener {
    fn changed(&self, app: &ObjectReference, old: &SparkApplicationStatus, new: &SparkApplicationStatus);
}

impl Listener for Events {
    fn changed(&self, app: &ObjectReference, old: &SparkApplicationStatus, new: &SparkApplicationStatus) {
        announce::changes(old, new).into_iter().for_each(|notice| self.publish(app.clone(), notice));
    }
}

impl Listener for Metrics {
    fn changed(&self, _: &ObjectReference, old: &SparkApplicationStatus, new: &SparkApplicationStatus) {
        if new.state() != old.state() {
            self.count_transition(new.state());
        }
    }
}
