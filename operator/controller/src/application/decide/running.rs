//! Following a run that has its driver.

use std::collections::BTreeMap;

use hearth_crds::application::{Attachment, DriverInfo, ExecutorState, State};

use super::{Case, Ending, Step, starting::BLOCKED_RETRY_SECONDS};
use crate::application::pod::{Phase, Pod};

/// Clients match this, as they do the start of each message in [`outcome`].
pub const DRIVER_NOT_FOUND: &str = "driver pod not found";
/// How many executors that are gone the status lists, beside all that exist.
const GONE_EXECUTORS_KEPT: usize = 200;
/// A driver that only a live read can find has lost its labels, and no watch will tell of its end.
const UNWATCHED_RETRY_SECONDS: i64 = 10;

impl Case<'_> {
    pub(super) fn running(self) -> Step {
        let mut draft = self.draft();
        draft.status.executor_state = self.executors();
        let Some(driver) = self.recorded_driver() else {
            let name = self.app.status.driver_info.pod_name.as_deref().unwrap_or_default();
            return self.once_confirmed(name, || self.end(draft, Ending::Failed, Some(DRIVER_NOT_FOUND)));
        };
        if draft.own().driver_uid.replace(driver.uid.clone()).is_none() {
            draft.own().attachments.extend(adopted_ui(&self.app.status.driver_info));
        }
        if let Some(ui) = self.observed.ui.clone() {
            draft.status.driver_info = DriverInfo { pod_name: Some(driver.name.clone()), ..ui };
            draft.own().awaits_exposure = None;
        }
        let state = match (outcome(driver), driver.phase) {
            (Some(Ok(())), _) => return self.end(draft, Ending::Succeeded, None),
            (Some(Err(message)), _) => return self.end(draft, Ending::Failed, Some(&message)),
            (None, Phase::Pending) => State::Submitted,
            (None, Phase::Running) => State::Running,
            (None, _) => State::Unknown,
        };
        let next = if driver.is_gated && !driver.is_deleted {
            Step::LiftGate(driver.clone())
        } else if self.observed.setback.is_some() {
            Step::Rest(Some(self.after(BLOCKED_RETRY_SECONDS)))
        } else if draft.own().awaits_exposure == Some(true) {
            Step::Expose { run: self.run(draft.own().run), may_wait: state != State::Running }
        } else {
            Step::Rest(self.observed.is_confirmed.then(|| self.after(UNWATCHED_RETRY_SECONDS)))
        };
        draft.enter(state).write_or(next)
    }

    fn executors(self) -> BTreeMap<String, ExecutorState> {
        let known = &self.app.status.executor_state;
        let pods = self
            .observed
            .pods
            .iter()
            .filter(|pod| !pod.is_driver && pod.submission_id == self.app.status.submission_id);
        let state_of = |pod: &Pod| match (outcome(pod), pod.phase) {
            (Some(Ok(())), _) => ExecutorState::Completed,
            // Spark stops an executor that it no longer needs by deleting it, which ends it with a signal.
            (Some(Err(_)), _) if pod.is_deleted => gone(known.get(&pod.name).copied()),
            (Some(Err(_)), _) => ExecutorState::Failed,
            (None, Phase::Pending) => ExecutorState::Pending,
            (None, Phase::Running) => ExecutorState::Running,
            (None, _) => ExecutorState::Unknown,
        };
        let mut states: BTreeMap<_, _> = pods.map(|pod| (pod.name.clone(), state_of(pod))).collect();

        // The names end in a number that counts up, so of two names the longer is the later.
        let mut past: Vec<_> = known.iter().filter(|(name, _)| !states.contains_key(*name)).collect();
        past.sort_by_key(|(name, _)| (name.len(), *name));
        states.extend(
            past.into_iter().rev().take(GONE_EXECUTORS_KEPT).map(|(name, last)| (name.clone(), gone(Some(*last)))),
        );
        states
    }
}

/// The objects of the UI that another operator has made.
fn adopted_ui(info: &DriverInfo) -> impl Iterator<Item = Attachment> {
    let objects =
        [("v1", "Service", &info.web_ui_service_name), ("networking.k8s.io/v1", "Ingress", &info.web_ui_ingress_name)];
    objects.into_iter().filter_map(|(api, kind, name)| {
        Some(Attachment { api_version: api.into(), kind: kind.into(), name: name.clone()? })
    })
}

fn gone(last_seen: Option<ExecutorState>) -> ExecutorState {
    last_seen
        .filter(|state| matches!(state, ExecutorState::Completed | ExecutorState::Failed))
        .unwrap_or(ExecutorState::Unknown)
}

/// How a pod's work ended, if it has. The Spark container decides, whatever its sidecars do.
pub fn outcome(pod: &Pod) -> Option<Result<(), String>> {
    let failure = match (&pod.exit, pod.phase) {
        (Some(exit), _) if exit.exit_code == 0 => return Some(Ok(())),
        (None, Phase::Succeeded) => return Some(Ok(())),
        (Some(exit), _) => {
            format!("driver container failed with ExitCode: {}, Reason: {}", exit.exit_code, exit.reason)
        }
        (None, Phase::Failed) => "driver container status missing".into(),
        (None, _) => return None,
    };
    let cause = pod.message.as_deref().or(pod.is_deleted.then_some("the pod was deleted"));
    Some(Err(cause.map_or(failure.clone(), |cause| format!("{failure} ({cause})"))))
}
