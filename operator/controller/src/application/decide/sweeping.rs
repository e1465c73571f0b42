//! Clearing up after a run: its attachments, pods that linger, and a driver that is not to be kept.

use hearth_crds::application::{Retain, State};
use jiff::Timestamp;

use super::{Case, Ending, Phase, Step, later};
use crate::application::pod::{self, Pod};

/// Time for sidecars to flush their logs, for executors to notice, and for the kubelet to end the pod by itself.
const LINGER_SECONDS: i64 = 10;

impl Case<'_> {
    /// A finished app keeps its driver, for the log. Its Services go, since each adds variables to every new pod.
    pub(super) fn leftovers(self, phase: Phase) -> Option<Step> {
        let attachments = &self.app.status.hearth.as_ref()?.attachments;
        if attachments.is_empty()
            || matches!(phase, Phase::Starting | Phase::Running | Phase::Ended(Ending::NeverStarted))
        {
            return None;
        }
        Some(if self.observed.is_released {
            self.draft().write()
        } else {
            Step::Release(attachments.iter().cloned().collect())
        })
    }

    /// What to do about the pods of a run that has ended, in place of resting until `wake`.
    pub(super) fn sweep(self, wake: Option<Timestamp>) -> Step {
        let driver = self.recorded_driver().filter(|pod| !pod.is_deleted());
        let is_kept = match (self.rules.retain_driver, self.app.status.state()) {
            (Retain::Never, state) => !state.is_final(),
            (Retain::OnFailure, state) => state != State::Completed,
            (Retain::Always, _) => true,
        };
        if let Some(driver) = driver.filter(|_| !is_kept) {
            return Step::DeletePod(driver.clone());
        }
        let lingers = |pod: &Pod| !pod.has_ended() && !pod.is_deleted() && !pod.is_stopping;
        let Some(pod) = driver.into_iter().chain(self.executors()).find(|pod| lingers(pod)) else {
            return Step::Rest(wake);
        };
        let is_past_its_deadline = pod.is_driver && pod.exit.is_none();
        let due = self.app.status.termination_time.as_ref().map_or(self.now, |time| later(time.0, LINGER_SECONDS));
        match pod.phase {
            _ if self.now < due && !is_past_its_deadline => Step::Rest(Some(wake.map_or(due, |wake| wake.min(due)))),
            // It has no log to keep, and perhaps no kubelet to stop it, but it could still start.
            pod::Phase::Pending if pod.exit.is_none() => Step::DeletePod(pod.clone()),
            _ => Step::StopPod(pod.clone()),
        }
    }
}
