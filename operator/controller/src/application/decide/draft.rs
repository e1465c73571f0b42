//! The next status of an app.

use hearth_crds::application::{ApplicationState, DriverInfo, HearthStatus, SparkApplicationStatus, State};
use jiff::Timestamp;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::{Condition, Time};

use super::Step;
use crate::application::stored::App;

/// The condition that is false, with the reason, while a driver cannot be created.
const DRIVER_CREATED: &str = "DriverCreated";
/// A message quotes what the author wrote, and that must not make the status too large to store.
const LONGEST_MESSAGE: usize = 2048;

pub struct Draft<'a> {
    app: &'a App,
    now: Time,
    pub status: SparkApplicationStatus,
}

impl<'a> Draft<'a> {
    pub fn of(app: &'a App, now: Timestamp) -> Self {
        // The API server keeps whole seconds, and a status must equal what is stored of it.
        let now = Time(Timestamp::from_second(now.as_second()).unwrap_or(now));
        let mut draft = Self { app, now, status: app.status.clone() };
        draft.status.observed_generation = Some(app.generation);
        draft.own().spec_hash = Some(app.spec_hash.clone());
        draft
    }

    pub fn own(&mut self) -> &mut HearthStatus {
        self.status.hearth.get_or_insert_default()
    }

    pub fn enter(self, state: State) -> Self {
        self.enter_because(state, None)
    }

    pub fn enter_because(mut self, state: State, error: Option<&str>) -> Self {
        self.status.application_state = Some(ApplicationState { state, error_message: error.map(bounded) });
        self.set_condition("Complete", (state == State::Completed).then_some(("True", "DriverSucceeded", "")));
        let reason = if self.status.driver_info.pod_name.is_some() { "DriverFailed" } else { "SubmissionFailed" };
        self.set_condition("Failed", (state == State::Failed).then_some(("True", reason, error.unwrap_or_default())));
        self.set_condition("Suspended", (state == State::Suspended).then_some(("True", "Suspended", "")));
        self.set_condition(DRIVER_CREATED, None);
        self
    }

    /// Says why there is no driver yet. A new app says SUBMITTED, since any other word ends Airflow's wait for a pod.
    pub fn blocked(mut self, message: &str) -> Self {
        if self.status.state() == State::New {
            self = self.enter(State::Submitted);
        }
        self.set_condition(DRIVER_CREATED, Some(("False", "Blocked", message)));
        self
    }

    /// Uses up a run, whether or not it got a driver.
    pub fn attempt(mut self, run: i64, submission_id: Option<String>) -> Self {
        self = self.forget_run();
        self.own().run = run;
        self.status.submission_id = submission_id;
        self.status.last_submission_attempt_time = Some(self.now.clone());
        increment(&mut self.status.submission_attempts);
        self
    }

    pub fn terminate(mut self) -> Self {
        self.status.termination_time.get_or_insert(self.now.clone());
        self
    }

    /// Drops what was about the last run's pods.
    pub fn forget_run(mut self) -> Self {
        self.status.driver_info = DriverInfo::default();
        self.status.executor_state.clear();
        self.status.spark_application_id = None;
        self.status.termination_time = None;
        self.own().driver_uid = None;
        self.own().awaits_exposure = None;
        self
    }

    /// An edited app has all its retries again.
    pub fn forget_attempts(mut self) -> Self {
        self.status.submission_attempts = None;
        self.status.execution_attempts = None;
        self.status.last_submission_attempt_time = None;
        self.status.termination_time = None;
        self.own().failures_in_a_row = None;
        self
    }

    pub fn write(self) -> Step {
        self.write_or(Step::Rest(None))
    }

    /// Writes the status if it has changed, and otherwise goes on to `step`.
    pub fn write_or(self, step: Step) -> Step {
        if self.status == self.app.status { step } else { Step::WriteStatus(Box::new(self.status)) }
    }

    fn set_condition(&mut self, kind: &str, value: Option<(&str, &str, &str)>) {
        let conditions = &mut self.status.conditions;
        let old = conditions.iter().position(|condition| condition.type_ == kind).map(|at| (at, conditions.remove(at)));
        let Some((status, reason, message)) = value else { return };
        let at = old.as_ref().map_or(conditions.len(), |(at, _)| *at);
        let since = old.filter(|(_, old)| old.status == status).map(|(_, old)| old.last_transition_time);
        let condition = Condition {
            type_: kind.into(),
            status: status.into(),
            reason: reason.into(),
            message: bounded(message),
            last_transition_time: since.unwrap_or(self.now.clone()),
            observed_generation: None,
        };
        conditions.insert(at, condition);
    }
}

pub fn increment(count: &mut Option<i32>) {
    *count = Some(count.unwrap_or(0).saturating_add(1));
}

/// Cuts from the middle, because the field is at the start and the mend at the end.
fn bounded(message: &str) -> String {
    if message.len() <= LONGEST_MESSAGE {
        return message.into();
    }
    let (head, tail) = (
        message.floor_char_boundary(LONGEST_MESSAGE / 2),
        message.ceil_char_boundary(message.len() - LONGEST_MESSAGE / 4),
    );
    format!("{} … {}", &message[..head], &message[tail..])
}
