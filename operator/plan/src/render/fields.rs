//! The typed fields of a role, laid over its pod. One code path serves both roles.

use hearth_crds::application::RoleSpec;
use k8s_openapi::api::core::v1::{Container, VolumeMount};

use super::mounts::config_map;
use crate::{
    Plan, Role, RolePlan,
    names::config_map_volume,
    pod::{Draft, extend},
};

/// Applies every field but `env`, whose place among Spark's own variables differs by role.
pub fn apply(pod: &mut Draft, plan: &Plan, role: Role) {
    let fields = role.spec(&plan.spec);
    size(&mut pod.spark, plan.role(role));
    container(pod, fields);
    placement(pod, fields);
    replace(&mut pod.spec.scheduler_name, plan.spec.batch_scheduler.as_ref().or(fields.scheduler_name.as_ref()));
    isolation(pod, fields);

    let known =
        |container: &&Container| pod.containers().any(|it| it.name == container.name && it.image == container.image);
    let new = |containers: &[Container]| containers.iter().filter(|it| !known(it)).cloned().collect::<Vec<_>>();
    let (sidecars, init_containers) = (new(&fields.sidecars), new(&fields.init_containers));
    pod.sidecars.extend(sidecars);
    extend(&mut pod.spec.init_containers, init_containers);
    volumes(pod, plan, role);
}

fn size(container: &mut Container, RolePlan { image, size, .. }: &RolePlan) {
    container.image = Some(image.clone());
    let resources = container.resources.get_or_insert_default();
    let memory_limit = size.memory_limit.clone().unwrap_or(size.memory.quantity());
    extend(&mut resources.requests, [("cpu".into(), size.cpu.clone()), ("memory".into(), size.memory.quantity())]);
    extend(&mut resources.limits, [("memory".into(), memory_limit)]);
    extend(&mut resources.limits, size.cpu_limit.clone().map(|limit| ("cpu".into(), limit)));
    extend(&mut resources.limits, size.devices.clone());
}

fn container(pod: &mut Draft, fields: &RoleSpec) {
    extend(&mut pod.spark.env_from, fields.env_from.clone());
    replace(&mut pod.spark.security_context, fields.security_context.as_ref());
    replace(&mut pod.spark.lifecycle, fields.lifecycle.as_ref());
    for port in &fields.ports {
        pod.port(&port.name, port.container_port, &port.protocol);
    }
}

fn placement(Draft { spec, .. }: &mut Draft, fields: &RoleSpec) {
    extend(&mut spec.node_selector, fields.node_selector.clone());
    extend(&mut spec.tolerations, fields.tolerations.clone());
    replace(&mut spec.affinity, fields.affinity.as_ref());
    if let Some(class) = fields.priority_class_name.as_ref().filter(|class| !class.is_empty()) {
        // The API server works these two out from the class, and refuses values that differ.
        (spec.priority_class_name, spec.priority, spec.preemption_policy) = (Some(class.clone()), None, None);
    }
}

fn isolation(Draft { spec, .. }: &mut Draft, fields: &RoleSpec) {
    replace(&mut spec.security_context, fields.pod_security_context.as_ref());
    replace(&mut spec.termination_grace_period_seconds, fields.termination_grace_period_seconds.as_ref());
    replace(&mut spec.dns_config, fields.dns_config.as_ref());
    extend(&mut spec.host_aliases, fields.host_aliases.clone());
    if fields.share_process_namespace == Some(true) {
        spec.share_process_namespace = Some(true);
    }
    if fields.host_network == Some(true) {
        (spec.host_network, spec.dns_policy) = (Some(true), Some("ClusterFirstWithHostNet".into()));
    }
}

fn volumes(pod: &mut Draft, plan: &Plan, role: Role) {
    let app = &plan.spec;
    if let Some(name) = &app.hadoop_config_map {
        pod.mount(config_map("hadoop-configmap-volume", name), "/etc/hadoop/conf").read_only = Some(true);
        pod.env("HADOOP_CONF_DIR", "/etc/hadoop/conf");
    }
    // Spark reads these files from its own folder. They are here too because Java options often name this path.
    if let Some(name) = &app.spark_config_map {
        pod.mount(config_map("spark-configmap-volume", name), "/etc/spark/conf").read_only = Some(true);
    }
    for map in &role.spec(app).config_maps {
        pod.mount(config_map(&config_map_volume(&map.name), &map.name), &map.path).read_only = Some(true);
    }
    let mounts: Vec<_> = mounts(pod, plan, role).cloned().collect();
    extend(&mut pod.spark.volume_mounts, mounts);

    for volume in &app.volumes {
        let mounted =
            pod.containers().flat_map(|it| it.volume_mounts.iter().flatten()).any(|it| it.name == volume.name);
        if mounted && !is_property(plan, role, &volume.name) {
            pod.volume(volume.clone());
        }
    }
}

/// The role's `volumeMounts` that have a volume, and that are not already declared as properties.
pub fn mounts<'a>(pod: &'a Draft, plan: &'a Plan, role: Role) -> impl Iterator<Item = &'a VolumeMount> {
    role.spec(&plan.spec).volume_mounts.iter().filter(move |mount| {
        let declared = &plan.role(role).volumes;
        let exists = pod.has_volume(&mount.name)
            || is_property(plan, role, &mount.name)
            || plan.spec.volumes.iter().any(|volume| volume.name == mount.name);
        exists && !declared.iter().any(|it| it.mount.name == mount.name && it.mount.mount_path == mount.mount_path)
    })
}

fn is_property(plan: &Plan, role: Role, volume: &str) -> bool {
    plan.role(role).volumes.iter().any(|declared| declared.volume.name == volume)
}

fn replace<T: Clone>(target: &mut Option<T>, field: Option<&T>) {
    if field.is_some() {
        *target = field.cloned();
    }
}
