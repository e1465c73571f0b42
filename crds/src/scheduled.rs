//! `ScheduledSparkApplication`: a SparkApplication on a timetable.

use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use kube::CustomResource;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_with::skip_serializing_none;

use crate::application::SparkApplicationSpec;

/// What to run, and when.
#[skip_serializing_none]
#[derive(CustomResource, Clone, Debug, PartialEq, Deserialize, Serialize, JsonSchema)]
#[kube(
    group = "sparkoperator.k8s.io",
    version = "v1beta2",
    kind = "ScheduledSparkApplication",
    namespaced,
    shortname = "scheduledsparkapp",
    status = "ScheduledSparkApplicationStatus",
    doc = "A SparkApplication on a timetable. This release of Hearth stores it, and does not run it.",
    printcolumn = r#"{"name": "Schedule", "type": "string", "jsonPath": ".spec.schedule"}"#,
    printcolumn = r#"{"name": "TimeZone", "type": "string", "jsonPath": ".spec.timeZone"}"#,
    printcolumn = r#"{"name": "Suspend", "type": "string", "jsonPath": ".spec.suspend"}"#,
    printcolumn = r#"{"name": "Last Run", "type": "date", "jsonPath": ".status.lastRun"}"#,
    printcolumn = r#"{"name": "Last Run Name", "type": "string", "jsonPath": ".status.lastRunName"}"#,
    printcolumn = r#"{"name": "Age", "type": "date", "jsonPath": ".metadata.creationTimestamp"}"#
)]
#[serde(rename_all = "camelCase")]
pub struct ScheduledSparkApplicationSpec {
    /// Five cron fields, a name such as @daily, or @every and a duration.
    pub schedule: String,
    /// The IANA name of the schedule's zone. A CRON_TZ= or TZ= prefix of the schedule wins over it.
    pub time_zone: Option<String>,
    /// The spec of each run.
    pub template: SparkApplicationSpec,
    /// While true, no run is started. Those that are under way go on.
    pub suspend: Option<bool>,
    /// What a tick does while the last run is unfinished: Allow (the default), Forbid or Replace.
    pub concurrency_policy: Option<String>,
    /// How many completed runs to keep. Defaults to 1.
    pub successful_run_history_limit: Option<i32>,
    /// How many failed runs to keep. Defaults to 1.
    pub failed_run_history_limit: Option<i32>,
}

/// What has been run, and what is next.
#[skip_serializing_none]
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
pub struct ScheduledSparkApplicationStatus {
    /// When the last run was started.
    pub last_run: Option<Time>,
    /// When the next run is due.
    pub next_run: Option<Time>,
    /// The SparkApplication of the last run.
    pub last_run_name: Option<String>,
    /// The completed runs that are kept.
    pub past_successful_run_names: Vec<String>,
    /// The failed runs that are kept.
    pub past_failed_run_names: Vec<String>,
    /// Scheduled, or FailedValidation.
    pub schedule_state: Option<String>,
    /// Why validation failed.
    pub reason: Option<String>,
}
