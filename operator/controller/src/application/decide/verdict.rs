//! How a pod's work ended, and why. The Spark container decides, whatever its sidecars do.

use jiff::Timestamp;

use super::later;
use crate::application::pod::{Phase, Pod};

/// Clients match this, as they do the two other messages that start with "driver".
pub const DRIVER_NOT_FOUND: &str = "driver pod not found";
/// A node that has not stopped a deleted pod this long after its grace period is not going to.
pub const SILENT_NODE_SECONDS: i64 = 60;

#[derive(Clone, Debug, PartialEq)]
pub struct Failure {
    pub cause: Cause,
    pub message: String,
}

/// Its name is the reason of the condition `Failed`, and the outcome in the history.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Cause {
    SubmissionFailed,
    Error,
    OutOfMemory,
    Deleted,
    RunDeadline,
    Evicted,
    Preempted,
    NodeLost,
    DriverStartDeadline,
    ExecutorStartDeadline,
}

impl Cause {
    /// The causes that are the cluster's doing, and not the job's.
    const OF_INFRASTRUCTURE: [Self; 5] =
        [Self::Evicted, Self::Preempted, Self::NodeLost, Self::DriverStartDeadline, Self::ExecutorStartDeadline];

    pub fn name(self) -> String {
        format!("{self:?}")
    }

    pub fn is_infrastructure(name: &str) -> bool {
        Self::OF_INFRASTRUCTURE.iter().any(|cause| cause.name() == name)
    }
}

pub fn succeeded(pod: &Pod) -> bool {
    pod.exit.as_ref().map_or(pod.phase == Phase::Succeeded, |exit| exit.code == 0)
}

/// `None` while the pod may yet do its work.
pub fn outcome(pod: &Pod, now: Timestamp) -> Option<Result<(), Failure>> {
    if succeeded(pod) {
        return Some(Ok(()));
    }
    let is_abandoned = pod.deleted_by.is_some_and(|time| later(time, SILENT_NODE_SECONDS) <= now);
    let start = match &pod.exit {
        Some(exit) => format!("driver container failed with ExitCode: {}, Reason: {}", exit.code, exit.reason),
        None if pod.has_ended() && pod.is_deleted() => DRIVER_NOT_FOUND.into(),
        None if pod.has_ended() => "driver container status missing".into(),
        None if is_abandoned => {
            return Some(Err(Failure {
                cause: Cause::NodeLost,
                message: format!("{DRIVER_NOT_FOUND}: its node has stopped answering"),
            }));
        }
        None => return None,
    };
    Some(Err(explain(start, pod)))
}

/// The end of a driver that is gone, given its last state if the watch showed one.
pub fn of_departed(last_seen: Option<&Pod>, now: Timestamp) -> Result<(), Failure> {
    let Some(pod) = last_seen else { return Err(Failure { cause: Cause::Deleted, message: DRIVER_NOT_FOUND.into() }) };
    let pod = Pod { deleted_by: Some(now), ..pod.clone() };
    outcome(&pod, now).unwrap_or_else(|| Err(explain(DRIVER_NOT_FOUND.into(), &pod)))
}

fn explain(start: String, pod: &Pod) -> Failure {
    let killed = pod.exit.as_ref().filter(|exit| exit.reason == "OOMKilled");
    let (cause, why) = if let Some(exit) = killed {
        let limit = exit.memory_limit.as_deref().unwrap_or("memory");
        (
            Cause::OutOfMemory,
            format!("it used more than its limit of {limit}; raise spec.driver.memoryOverhead, or spec.driver.memory"),
        )
    } else if let Some(disruption) = &pod.disruption {
        let (cause, what) = match disruption.reason.as_str() {
            "PreemptionByScheduler" | "Preempting" => (Cause::Preempted, "it was preempted"),
            "DeletionByTaintManager" | "DeletionByPodGC" | "NodeLost" | "Terminated" | "NodeShutdown" => {
                (Cause::NodeLost, "its node was lost")
            }
            "DeadlineExceeded" => (Cause::RunDeadline, "it was stopped"),
            _ => (Cause::Evicted, "it was evicted"),
        };
        (cause, format!("{what}: {}", disruption.message))
    } else if pod.is_deleted() && pod.exit.as_ref().is_none_or(|exit| exit.code > 128) {
        (Cause::Deleted, "it was deleted".into())
    } else if let Some(obstacle) = pod.obstacle.as_ref().filter(|it| it.reason == "InitContainerFailed") {
        (Cause::Error, obstacle.message.clone())
    } else {
        return Failure { cause: Cause::Error, message: start };
    };
    Failure { cause, message: format!("{start}: {why}") }
}
