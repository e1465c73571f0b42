//! Who hears of a change in an app's status, once it is stored.

use hearth_crds::application::SparkApplicationStatus;
use jiff::Timestamp;

use super::{App, announce};
use crate::{events::Events, metrics::Metrics};

/// A listener must not block, and cannot fail a reconcile.
pub trait Listener {
    /// `app` still has the status that `new` has replaced.
    fn changed(&self, namespace: &str, app: &App, new: &SparkApplicationStatus);
}

impl Listener for Events {
    fn changed(&self, namespace: &str, app: &App, new: &SparkApplicationStatus) {
        announce::changes(&app.status, new)
            .into_iter()
            .for_each(|notice| self.publish(app.reference(namespace), notice));
    }
}

impl Listener for Metrics {
    fn changed(&self, _: &str, app: &App, new: &SparkApplicationStatus) {
        self.jobs.count_change(app, new);
        if new.state() != app.status.state() {
            self.count_transition(new.state());
        }
        let queued_since = app.status.hearth.as_ref().and_then(|own| own.queued.as_ref()?.since.as_ref());
        if let Some(since) = queued_since.filter(|_| new.reservation().is_some()) {
            self.queue_wait.observe(Timestamp::now().duration_since(since.0).as_secs_f64());
        }
    }
}
