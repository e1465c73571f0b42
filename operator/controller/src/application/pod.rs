//! The parts of a pod that `decide` reads. Nothing else of it is kept.

use std::sync::Arc;

use hearth_crds::{
    application::SparkApplication,
    names::{START_GATE, annotation, label},
};
use hearth_plan::Role;
use k8s_openapi::api::core::v1::{self as core, PodSchedulingGate};
use kube::{Resource, core::ObjectMeta};
use serde::Deserialize;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Pod {
    pub name: String,
    pub uid: String,
    pub resource_version: String,
    /// The name of the app that its labels give.
    pub app: Arc<str>,
    /// The UID of the app that owns it.
    pub owner: Option<String>,
    pub submission_id: Option<String>,
    pub is_driver: bool,
    pub is_deleted: bool,
    /// Absent on a pod that another operator started.
    pub run: Option<i64>,
    pub spec_hash: Option<String>,
    pub is_gated: bool,
    pub phase: Phase,
    /// How the Spark container ended, which it may have while sidecars keep the pod running.
    pub exit: Option<Exit>,
    /// What the kubelet says of the pod as a whole, such as that it was evicted.
    pub message: Option<String>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize)]
pub enum Phase {
    #[default]
    Pending,
    Running,
    Succeeded,
    Failed,
    #[serde(other)]
    Unknown,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct Exit {
    pub exit_code: i32,
    pub reason: String,
}

/// A pod as it comes from the API server, less what nobody reads.
#[derive(Resource, Clone, Debug, Deserialize)]
#[resource(inherit = core::Pod)]
pub struct RawPod {
    metadata: ObjectMeta,
    #[serde(default)]
    spec: Spec,
    #[serde(default)]
    status: Status,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(rename_all = "camelCase", default)]
struct Spec {
    containers: Vec<Container>,
    scheduling_gates: Vec<PodSchedulingGate>,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default)]
struct Container {
    name: String,
    args: Vec<String>,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(rename_all = "camelCase", default)]
struct Status {
    phase: Phase,
    message: Option<String>,
    container_statuses: Vec<ContainerStatus>,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default)]
struct ContainerStatus {
    name: String,
    state: ContainerState,
}

#[derive(Clone, Debug, Default, Deserialize)]
struct ContainerState {
    terminated: Option<Exit>,
}

impl From<RawPod> for Pod {
    fn from(RawPod { metadata, spec, status }: RawPod) -> Self {
        let mut labels = metadata.labels.unwrap_or_default();
        let is_driver = labels.get(label::SPARK_ROLE).is_some_and(|role| role == "driver");
        let spark = spec.spark_container(if is_driver { Role::Driver } else { Role::Executor });
        let spark_status = status.container_statuses.into_iter().find(|status| Some(&*status.name) == spark);
        let mut owners = metadata.owner_references.into_iter().flatten();
        Self {
            name: metadata.name.unwrap_or_default(),
            uid: metadata.uid.unwrap_or_default(),
            resource_version: metadata.resource_version.unwrap_or_default(),
            app: labels.remove(label::APP_NAME).unwrap_or_default().into(),
            owner: owners.find(|owner| owner.kind == SparkApplication::KIND).map(|owner| owner.uid),
            submission_id: labels.remove(label::SUBMISSION_ID),
            is_driver,
            is_deleted: metadata.deletion_timestamp.is_some(),
            run: labels.get(label::RUN).and_then(|number| number.parse().ok()),
            spec_hash: metadata.annotations.and_then(|mut all| all.remove(annotation::SPEC_HASH)),
            is_gated: spec.scheduling_gates.iter().any(|gate| gate.name == START_GATE),
            phase: status.phase,
            exit: spark_status.and_then(|status| status.state.terminated),
            message: status.message,
        }
    }
}

impl Spec {
    /// A template may give Spark's container any name, but its arguments always hold its role.
    fn spark_container(&self, role: Role) -> Option<&str> {
        let by_name = self.containers.iter().find(|container| container.name == role.container());
        let by_role = || self.containers.iter().find(|container| container.args.contains(&role.to_string()));
        Some(&by_name.or_else(by_role)?.name)
    }
}
