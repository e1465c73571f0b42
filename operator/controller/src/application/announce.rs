//! The Events that a change of status calls for, under the reasons that Kubeflow's operator uses.

use hearth_crds::application::{SparkApplicationStatus, State};

use super::decide::DRIVER_NOT_FOUND;
use crate::events::Notice;

pub fn changes(old: &SparkApplicationStatus, new: &SparkApplicationStatus) -> Vec<Notice> {
    let driver = new.driver_info.pod_name.as_deref().unwrap_or_default();
    let error = new.error_message().unwrap_or_default();
    let mut notices = Vec::new();

    if new.submission_attempts > old.submission_attempts {
        notices.push(match new.driver_info.pod_name {
            Some(_) => Notice::normal("SparkApplicationSubmitted", format!("Created the driver {driver}")),
            None => Notice::warning("SparkApplicationSubmissionFailed", error),
        });
    }
    if old.termination_time.is_none() && new.termination_time.is_some() && !driver.is_empty() {
        notices.push(match error {
            "" => Notice::normal("SparkDriverCompleted", format!("The driver {driver} succeeded")),
            DRIVER_NOT_FOUND => Notice::warning("SparkDriverNotFound", format!("The driver {driver} is gone")),
            _ => Notice::warning("SparkDriverFailed", error),
        });
    }
    if new.state() != old.state() {
        notices.extend(match new.state() {
            State::Running => Some(Notice::normal("SparkDriverRunning", format!("The driver {driver} is running"))),
            State::Unknown => Some(Notice::warning("SparkDriverUnknown", format!("The node of {driver} is silent"))),
            State::Completed => Some(Notice::normal("SparkApplicationCompleted", "The job succeeded")),
            State::Failed => Some(Notice::warning("SparkApplicationFailed", error)),
            State::PendingRerun => Some(Notice::warning("SparkApplicationPendingRerun", "The job will run again")),
            State::Suspending => Some(Notice::warning("SparkApplicationSuspending", "Removing the job's pods")),
            State::Suspended => Some(Notice::warning("SparkApplicationSuspended", "The job has no pods")),
            State::Resuming => Some(Notice::warning("SparkApplicationResuming", "The job will start afresh")),
            _ => None,
        });
    }
    notices
}
