use std::collections::{BTreeMap, BTreeSet};

use k8s_openapi::apimachinery::pkg::apis::meta::v1::{Condition, Time};
use kube::{
    ResourceExt,
    core::{DynamicObject, TypeMeta},
};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_with::skip_serializing_none;

use crate::{
    TextMap,
    names::{is_dns_label, is_object_name},
};

/// What has become of the job.
#[skip_serializing_none]
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct SparkApplicationStatus {
    /// The state of the job as a whole.
    pub application_state: Option<ApplicationState>,
    /// Where the driver and its UI are.
    pub driver_info: DriverInfo,
    /// The executors of this run, by pod name: PENDING, RUNNING, COMPLETED, FAILED or UNKNOWN.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    #[schemars(with = "TextMap")]
    pub executor_state: BTreeMap<String, ExecutorState>,
    /// Spark's id for this run, which its pods carry in the label spark-app-selector.
    pub spark_application_id: Option<String>,
    /// The operator's id for this run, which its pods carry in the label sparkoperator.k8s.io/submission-id.
    #[serde(rename = "submissionID")]
    pub submission_id: Option<String>,
    /// How many times the operator has tried to create the driver since the spec was last edited.
    pub submission_attempts: Option<i32>,
    /// How many drivers have been started since the spec was last edited.
    pub execution_attempts: Option<i32>,
    /// When the operator last tried to create the driver.
    pub last_submission_attempt_time: Option<Time>,
    /// When the last run ended.
    pub termination_time: Option<Time>,
    /// Complete, Failed and Suspended, as on a Job.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(extend("x-kubernetes-list-type" = "map", "x-kubernetes-list-map-keys" = ["type"]))]
    pub conditions: Vec<Condition>,
    /// The generation of the spec that this status is about.
    pub observed_generation: Option<i64>,
    /// Hearth's own record of the job.
    pub hearth: Option<HearthStatus>,
}

/// The state of the job as a whole.
#[skip_serializing_none]
#[derive(Clone, Debug, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct ApplicationState {
    /// SUBMITTED, RUNNING, then COMPLETED or FAILED. Between runs: SUBMISSION_FAILED, SUCCEEDING, FAILING, INVALIDATING, PENDING_RERUN, SUSPENDING, SUSPENDED or RESUMING. UNKNOWN while the driver's node is silent.
    #[schemars(with = "String")]
    pub state: State,
    /// What went wrong.
    pub error_message: Option<String>,
}

/// The public states. Clients switch on these, so there will never be another.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Deserialize, Serialize)]
#[serde(rename_all = "SCREAMING_SNAKE_CASE")]
#[expect(missing_docs)]
pub enum State {
    #[default]
    #[serde(rename = "")]
    New,
    Submitted,
    Running,
    Completed,
    Failed,
    SubmissionFailed,
    PendingRerun,
    Invalidating,
    Succeeding,
    Failing,
    Suspending,
    Suspended,
    Resuming,
    #[serde(other)]
    Unknown,
}

/// The state of one executor.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Deserialize, Serialize)]
#[serde(rename_all = "SCREAMING_SNAKE_CASE")]
#[expect(missing_docs)]
pub enum ExecutorState {
    Pending,
    Running,
    Completed,
    Failed,
    #[serde(other)]
    Unknown,
}

/// Where the driver and its UI are.
#[skip_serializing_none]
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
pub struct DriverInfo {
    /// The driver pod.
    #[serde(rename = "podName")]
    pub pod_name: Option<String>,
    /// The Service in front of the Spark UI.
    #[serde(rename = "webUIServiceName")]
    pub web_ui_service_name: Option<String>,
    /// That Service's port.
    #[serde(rename = "webUIPort")]
    pub web_ui_port: Option<i32>,
    /// That Service's cluster IP and port.
    #[serde(rename = "webUIAddress")]
    pub web_ui_address: Option<String>,
    /// The Ingress in front of that Service.
    #[serde(rename = "webUIIngressName")]
    pub web_ui_ingress_name: Option<String>,
    /// That Ingress's URL.
    #[serde(rename = "webUIIngressAddress")]
    pub web_ui_ingress_address: Option<String>,
}

/// Hearth's own record of the job.
#[skip_serializing_none]
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
pub struct HearthStatus {
    /// The number of the latest run. It is never reset, and a run starts at most once.
    pub run: i64,
    /// The UID of the one pod that may be this run's driver.
    pub driver_uid: Option<String>,
    /// A hash of the spec of this run, by which an edit is seen.
    pub spec_hash: Option<String>,
    /// How many runs in a row have failed, which sets the wait before the next.
    pub failures_in_a_row: Option<i32>,
    /// True until the driver's Services and Ingresses have been created.
    pub awaits_exposure: Option<bool>,
    /// Objects that the operator deletes when this run ends.
    #[serde(skip_serializing_if = "BTreeSet::is_empty")]
    #[schemars(with = "Vec<Attachment>")]
    pub attachments: BTreeSet<Attachment>,
}

/// An object in the application's namespace.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Attachment {
    /// Its group and version.
    pub api_version: String,
    /// Its kind.
    pub kind: String,
    /// Its name.
    pub name: String,
}

impl Attachment {
    /// A reference to `object`.
    pub fn of(object: &DynamicObject) -> Self {
        let TypeMeta { api_version, kind } = object.types.clone().unwrap_or_default();
        Self { api_version, kind, name: object.name_any() }
    }

    /// Whether each part is a plain name, and so can go into a URL.
    pub fn is_addressable(&self) -> bool {
        let mut parts = self.api_version.splitn(2, '/').chain([self.name.as_str()]);
        parts.all(is_object_name) && is_dns_label(&self.kind.to_lowercase())
    }
}

impl SparkApplicationStatus {
    /// The public state, which is `New` until an operator has written one.
    pub fn state(&self) -> State {
        self.application_state.as_ref().map(|application| application.state).unwrap_or_default()
    }

    /// What went wrong, if anything did.
    pub fn error_message(&self) -> Option<&str> {
        self.application_state.as_ref()?.error_message.as_deref()
    }
}

impl State {
    /// Whether only an edit of the spec can start the job again.
    pub fn is_final(self) -> bool {
        matches!(self, Self::Completed | Self::Failed)
    }
}
