//! Giving the next run its driver.

use hearth_crds::application::State;
use hearth_plan::Run;

use super::{
    Case, Step,
    draft::increment,
    verdict::{Cause, Failure},
};
use crate::application::{observed::Setback, pod::Pod};

pub const BLOCKED_RETRY_SECONDS: i64 = 3;

impl Case<'_> {
    pub(super) fn starting(self) -> Step {
        let run = self.next_run();
        match &self.observed.setback {
            Some(Setback::Refused(problem)) => {
                let failure = Failure {
                    cause: Cause::SubmissionFailed,
                    message: format!("failed to submit spark application: {problem}"),
                };
                return self.end(self.draft().attempt(run.number, Some(run.submission_id())), Err(failure));
            }
            Some(Setback::Blocked(message)) => {
                return self
                    .draft()
                    .waiting("DriverNotCreated", message)
                    .write_or(Step::Rest(Some(self.after(BLOCKED_RETRY_SECONDS))));
            }
            None => {}
        }
        let Some(other) = self.drivers().find(|pod| !self.is_candidate(pod)) else {
            return self.queueing().unwrap_or_else(|| match self.drivers().next() {
                None => Step::CreateDriver(run),
                Some(driver) if self.observed.prepared.is_some() => self.record(driver),
                Some(driver) => Step::Equip(run, driver.clone()),
            });
        };
        if other.is_deleted() {
            return Step::Rest(Some(self.after(BLOCKED_RETRY_SECONDS)));
        }
        // It has been let run, so it is from another operator, or from a status that was lost, or left from an old run.
        let is_handed_over = self.app.status.hearth.is_none() || self.app.status.state() == State::SubmissionFailed;
        let is_news = other.run.map_or(is_handed_over, |number| number >= run.number);
        self.once_confirmed(&other.name, || if is_news { self.record(other) } else { Step::DeletePod(other.clone()) })
    }

    /// Whether `pod` is a gated driver that fits the next run.
    pub(super) fn is_candidate(self, pod: &Pod) -> bool {
        pod.is_gated
            && !pod.is_deleted()
            && pod.run == Some(self.next_run().number)
            && pod.spec_hash.as_ref() == Some(&self.app.spec_hash)
    }

    fn next_run(self) -> Run {
        let last = self.app.status.hearth.as_ref().map_or(0, |own| own.run);
        self.run(last.saturating_add(1))
    }

    /// Makes `driver` the one pod that may run.
    fn record(self, driver: &Pod) -> Step {
        let run = driver.run.map_or(self.next_run(), |number| self.run(number));
        let mut draft = self.draft().attempt(run.number, driver.submission_id.clone());
        draft.own().driver_uid = Some(driver.uid.clone());
        let prepared = self.observed.prepared.unwrap_or_default();
        draft.own().awaits_exposure = prepared.has_exposure.then_some(true);
        draft.own().awaits_executors = prepared.has_executors.then_some(true);
        draft.status.driver_info.pod_name = Some(driver.name.clone());
        draft.status.spark_application_id = driver.run.map(|_| run.spark_app_id());
        increment(&mut draft.status.execution_attempts);
        self.reserve(&mut draft);
        draft.enter(State::Submitted).write()
    }
}
