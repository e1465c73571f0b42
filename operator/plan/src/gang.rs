//! Gang schedulers, which place a job's pods together or not at all.

use std::collections::BTreeMap;

use hearth_crds::{TextMap, application::SparkApplicationSpec};
use k8s_openapi::{
    api::core::v1::{Affinity, Toleration},
    apimachinery::pkg::api::resource::Quantity,
};
use serde::Serialize;
use serde_json::{Value, json};
use serde_with::skip_serializing_none;

use crate::{
    Finding, Plan, Role,
    conf::{Conf, K8S},
    decode::drop_nulls,
    pod::Draft,
    requests,
};

const FIELD: &str = "spec.batchScheduler";
const VOLCANO_GROUP: &str = "scheduling.k8s.io/group-name";
/// The API of scheduler-plugins. Any scheduler may be built with those, so its absence is no error.
pub const PLUGINS_API: &str = "scheduling.x-k8s.io/v1alpha1";

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Gang {
    Volcano,
    YuniKorn,
    Plugins,
}

#[skip_serializing_none]
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct TaskGroup {
    name: String,
    min_member: u32,
    min_resource: BTreeMap<String, Quantity>,
    node_selector: Option<TextMap>,
    tolerations: Option<Vec<Toleration>>,
    affinity: Option<Affinity>,
    labels: Option<TextMap>,
}

impl Gang {
    /// Tells both roles which gang they are in. There is none to form if the author has put them in one.
    pub fn join(conf: &mut Conf, app: &str, spec: &SparkApplicationSpec, warnings: &mut Vec<Finding>) -> Option<Self> {
        let gang = spec.batch_scheduler.as_deref().map(|name| match name {
            "volcano" => Self::Volcano,
            "yunikorn" => Self::YuniKorn,
            _ => Self::Plugins,
        });
        let gang = gang.filter(|gang| *gang != Self::Volcano || !spec.driver.annotations.contains_key(VOLCANO_GROUP));
        let options = spec.batch_scheduler_options.clone().unwrap_or_default();
        for (is_set, name, is_read) in [
            (options.queue.is_some(), "queue", matches!(gang, Some(Self::Volcano | Self::YuniKorn))),
            (options.priority_class_name.is_some(), "priorityClassName", gang == Some(Self::Volcano)),
            (!options.resources.is_empty(), "resources", gang == Some(Self::Volcano)),
        ] {
            if is_set && !is_read {
                warnings.push(Finding::new(
                    format!("spec.batchSchedulerOptions.{name}"),
                    "has no effect with this spec.batchScheduler",
                ));
            }
        }
        for role in Role::BOTH {
            let prefix = format!("{K8S}.{role}");
            match gang? {
                Self::Volcano => {
                    conf.set(format!("{prefix}.annotation.{VOLCANO_GROUP}"), Self::Volcano.group_name(app), FIELD)
                }
                Self::Plugins => conf.set(
                    format!("{prefix}.label.scheduling.x-k8s.io/pod-group"),
                    Self::Plugins.group_name(app),
                    FIELD,
                ),
                Self::YuniKorn => {
                    conf.set(
                        format!("{prefix}.annotation.yunikorn.apache.org/task-group-name"),
                        format!("spark-{role}"),
                        FIELD,
                    );
                    conf.set_some(
                        format!("{prefix}.label.queue"),
                        options.queue.as_ref(),
                        "spec.batchSchedulerOptions.queue",
                    );
                }
            }
        }
        gang
    }

    fn group_name(self, app: &str) -> String {
        if self == Self::Volcano { format!("spark-{app}-pg") } else { crate::names::suffixed(app, "pg") }
    }

    /// The PodGroup's API, name and spec. Only the driver exists at first, so one member asks for the room of all.
    pub fn pod_group(self, plan: &Plan, driver: &Draft, executor: &Draft) -> Option<(&'static str, String, Value)> {
        let room = requests::of_gang([(driver, 1), (executor, plan.initial_executors)]);
        let options = plan.spec.batch_scheduler_options.clone().unwrap_or_default();
        let (api, mut spec) = match self {
            Self::YuniKorn => return None,
            Self::Plugins => (PLUGINS_API, json!({"minMember": 1, "minResources": room})),
            Self::Volcano => {
                let room = if options.resources.is_empty() { room } else { options.resources };
                let spec = json!({"minMember": 1, "minResources": room, "queue": options.queue, "priorityClassName": options.priority_class_name});
                ("scheduling.volcano.sh/v1beta1", spec)
            }
        };
        drop_nulls(&mut spec);
        Some((api, self.group_name(&plan.name), spec))
    }

    /// The annotation from which YuniKorn makes placeholder pods, which must fit wherever the real ones do.
    pub fn task_groups(self, plan: &Plan, driver: &Draft, executor: &Draft) -> Option<(String, String)> {
        let members = [(Role::Driver, driver, 1), (Role::Executor, executor, plan.initial_executors)];
        let groups = members.into_iter().filter(|(.., count)| *count > 0).map(|(role, pod, count)| {
            let mut nodes = pod.spec.node_selector.clone().unwrap_or_default();
            nodes.extend(plan.conf.texts_under(&format!("{K8S}.node.selector.")));
            nodes.extend(plan.conf.texts_under(&format!("{K8S}.{role}.node.selector.")));
            TaskGroup {
                name: format!("spark-{role}"),
                min_member: count,
                min_resource: requests::of_gang([(pod, 1)]),
                node_selector: Some(nodes).filter(|it| !it.is_empty()),
                tolerations: pod.spec.tolerations.clone(),
                affinity: pod.spec.affinity.clone(),
                labels: Some(role.spec(&plan.spec).labels.clone()).filter(|it| !it.is_empty()),
            }
        });
        let groups: Vec<_> = (self == Self::YuniKorn).then_some(groups)?.collect();
        Some(("yunikorn.apache.org/task-groups".into(), serde_json::to_string(&groups).ok()?))
    }
}
