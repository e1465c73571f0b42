//! The pod template from which the driver builds executors.

use hearth_crds::{
    TextMap,
    names::{annotation, label},
};
use serde_json::json;

use super::{Launch, fields};
use crate::{
    Role,
    after_spark::{AfterSpark, PlacedEnv},
    pod::{Draft, extend},
    version::SparkVersion,
};

/// Builds the template, and adds the properties without which Spark would overwrite parts of it.
pub fn template(launch: Launch<'_>, properties: &mut TextMap) -> Draft {
    let plan = launch.plan;
    let mut pod = plan.executor.template.clone();
    // Kueue finds an app's pods by this reference. Spark adds the driver as the controller.
    pod.metadata.owner_references = Some(vec![launch.app()]);
    fields::size(&mut pod.spark, &plan.executor);
    fields::Fields::of(plan, Role::Executor).apply(&mut pod);
    let env = PlacedEnv::of(plan).unwrap_or_default();
    extend(&mut pod.spark.env, env.in_template);
    properties.extend(env.as_properties);
    if let Some((after, _)) = AfterSpark::of(plan) {
        pod.label([(label::MUTATED.into(), "true".into())].into());
        extend(&mut pod.metadata.annotations, [(annotation::AFTER_SPARK.into(), json!(after).to_string())]);
    }

    let mut keep = |key: &str, value: Option<String>| properties.extend(value.map(|value| (key.into(), value)));
    if plan.version >= SparkVersion(4, 1) {
        let grace = pod.spec.termination_grace_period_seconds;
        keep("spark.kubernetes.executor.terminationGracePeriodSeconds", grace.map(|seconds| format!("{seconds}s")));
    }
    if plan.version >= SparkVersion(4, 3) {
        let allowed =
            pod.spark.security_context.as_ref().and_then(|it| it.allow_privilege_escalation.or(it.privileged));
        keep("spark.kubernetes.executor.securityContext.allowPrivilegeEscalation", allowed.map(|on| on.to_string()));
    }
    if let Some(account) = pod.spec.service_account_name.as_ref().filter(|name| !name.is_empty()) {
        properties.entry("spark.kubernetes.authenticate.executor.serviceAccountName".into()).or_insert(account.clone());
    }
    pod
}
