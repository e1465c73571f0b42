//! A pod as it comes from the API server, less what nobody reads.

use hearth_crds::{
    application::SparkApplication,
    names::{START_GATE, annotation, label},
};
use hearth_plan::Role;
use k8s_openapi::{
    api::core::v1::{self as core, PodSchedulingGate},
    apimachinery::pkg::apis::meta::v1::Time,
};
use kube::{Resource, core::ObjectMeta};
use serde::Deserialize;

use super::pod::{Exit, Phase, Pod, Remark};

/// The value of `activeDeadlineSeconds` that has a kubelet stop a pod now, and keep its logs.
pub const STOP_NOW: i64 = 1;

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
    active_deadline_seconds: Option<i64>,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default)]
struct Container {
    name: String,
    args: Vec<String>,
    resources: core::ResourceRequirements,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(rename_all = "camelCase", default)]
struct Status {
    phase: Phase,
    reason: String,
    message: String,
    conditions: Vec<Condition>,
    init_container_statuses: Vec<ContainerStatus>,
    container_statuses: Vec<ContainerStatus>,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(rename_all = "camelCase", default)]
struct Condition {
    r#type: String,
    status: String,
    reason: String,
    message: String,
    last_transition_time: Option<Time>,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default)]
struct ContainerStatus {
    name: String,
    state: core::ContainerState,
}

impl From<RawPod> for Pod {
    fn from(RawPod { metadata, spec, status }: RawPod) -> Self {
        let mut labels = metadata.labels.unwrap_or_default();
        let is_driver = labels.get(label::SPARK_ROLE).is_some_and(|role| role == "driver");
        let spark = spec.spark_container(if is_driver { Role::Driver } else { Role::Executor });
        let spark = spark
            .and_then(|it| Some((it, &status.container_statuses.iter().find(|status| status.name == it.name)?.state)));
        let mut owners = metadata.owner_references.into_iter().flatten();
        Self {
            name: metadata.name.unwrap_or_default(),
            uid: metadata.uid.unwrap_or_default(),
            resource_version: metadata.resource_version.unwrap_or_default(),
            app: labels.remove(label::APP_NAME).unwrap_or_default().into(),
            owner: owners.find(|owner| owner.kind == SparkApplication::KIND).map(|owner| owner.uid),
            submission_id: labels.remove(label::SUBMISSION_ID),
            is_driver,
            run: labels.get(label::RUN).and_then(|number| number.parse().ok()),
            executor_id: labels.get("spark-exec-id").and_then(|number| number.parse().ok()).unwrap_or(0),
            spec_hash: metadata.annotations.and_then(|mut all| all.remove(annotation::SPEC_HASH)),
            is_gated: spec.scheduling_gates.iter().any(|gate| gate.name == START_GATE),
            deleted_by: metadata.deletion_timestamp.map(|time| time.0),
            is_stopping: spec.active_deadline_seconds == Some(STOP_NOW),
            scheduled_at: status
                .condition("PodScheduled", "True")
                .and_then(|it| Some(it.last_transition_time.as_ref()?.0)),
            // A sidecar that cannot start keeps the pod Pending while Spark runs.
            phase: if status.phase == Phase::Pending && spark.is_some_and(|(_, state)| state.running.is_some()) {
                Phase::Running
            } else {
                status.phase
            },
            exit: spark.and_then(|(container, state)| exit(container, state)).map(Box::new),
            obstacle: spec.foreign_gate().or_else(|| status.obstacle()).map(Box::new),
            disruption: status.disruption().map(Box::new),
        }
    }
}

fn exit(container: &Container, state: &core::ContainerState) -> Option<Exit> {
    let ended = state.terminated.as_ref()?;
    Some(Exit {
        container: container.name.clone(),
        code: ended.exit_code,
        reason: ended.reason.clone().unwrap_or_default(),
        memory_limit: container.resources.limits.as_ref().and_then(|limits| Some(limits.get("memory")?.0.clone())),
    })
}

impl Spec {
    /// A template may give Spark's container any name, but its arguments always hold its role.
    fn spark_container(&self, role: Role) -> Option<&Container> {
        let by_name = self.containers.iter().find(|container| container.name == role.container());
        by_name.or_else(|| self.containers.iter().find(|container| container.args.contains(&role.to_string())))
    }

    fn foreign_gate(&self) -> Option<Remark> {
        let gate = self.scheduling_gates.iter().find(|gate| gate.name != START_GATE)?;
        Some(Remark::new("SchedulingGated", format!("the scheduling gate {} has not been lifted", gate.name)))
    }
}

impl Status {
    fn condition(&self, kind: &str, status: &str) -> Option<&Condition> {
        self.conditions.iter().find(|condition| condition.r#type == kind && condition.status == status)
    }

    fn obstacle(&self) -> Option<Remark> {
        if let Some(it) = self.condition("PodScheduled", "False").filter(|it| it.reason != "SchedulingGated") {
            return Some(Remark::new(&it.reason, &it.message));
        }
        let failed_init = self.init_container_statuses.iter().find_map(|ContainerStatus { name, state }| {
            let code = Some(state.terminated.as_ref()?.exit_code).filter(|code| *code != 0)?;
            Some(Remark::new("InitContainerFailed", format!("the init container {name} exited with {code}")))
        });
        let mut all = self.init_container_statuses.iter().chain(&self.container_statuses);
        failed_init.or_else(|| {
            all.find_map(|ContainerStatus { name, state }| {
                let waiting = state.waiting.as_ref()?;
                let reason =
                    waiting.reason.as_deref().filter(|it| !["ContainerCreating", "PodInitializing"].contains(it))?;
                Some(Remark::new(reason, format!("container {name}: {}", waiting.message.as_deref().unwrap_or(reason))))
            })
        })
    }

    fn disruption(&self) -> Option<Remark> {
        let of_condition = self.condition("DisruptionTarget", "True").map(|it| Remark::new(&it.reason, &it.message));
        (!self.reason.is_empty()).then(|| Remark::new(&self.reason, &self.message)).or(of_condition)
    }
}
