//! The limit: a client that creates each app and makes the operator's five writes for it, with no watch and no checks.

use std::time::{Duration, Instant};

use futures::{StreamExt, stream};
use hearth_crds::names::START_GATE;
use hearth_e2e::{Cluster, app};
use hearth_plan::{App, Inputs, Plan, Run, render, resolve};
use k8s_openapi::api::core::v1::{ConfigMap, Pod, Service};
use kube::{
    Resource, ResourceExt,
    api::{Patch, PatchParams, PostParams},
};
use serde_json::{Value, json};

use crate::{PARALLEL, drivers::Drivers, manifests};

pub async fn burst(cluster: &Cluster, count: usize) -> Duration {
    let namespace = cluster.namespace("bare").await;
    cluster.admin.kubectl(&format!("create serviceaccount spark-operator-spark -n {namespace}")).await;
    let spec = &app("example", json!({}))["spec"];
    let plan = resolve(
        App { name: "example", namespace: &namespace, labels: &Default::default(), spec },
        &Default::default(),
        &Inputs::default(),
    )
    .unwrap();
    let mut drivers = Drivers::watch(&cluster.apps(&namespace)).await;

    let begin = Instant::now();
    let load = stream::iter(manifests("burst", count))
        .for_each_concurrent(PARALLEL, |manifest| start(cluster, plan.clone(), manifest));
    tokio::join!(load, drivers.more_may_run(count));
    begin.elapsed()
}

async fn start(cluster: &Cluster, mut plan: Plan, manifest: Value) {
    let (post, patch, apps) = (PostParams::default(), PatchParams::default(), cluster.apps(&plan.namespace));
    let app = apps.create(manifest).await;
    (plan.name, plan.driver_pod) = (app.name_any(), format!("{}-driver", app.name_any()));
    let run = Run { app_uid: app.uid().unwrap(), ..Run::example() };
    let mut objects = render(&plan, &run);

    let driver = apps.pods.create(&post, &objects.driver.known).await.unwrap();
    objects.config_map.owner_references_mut().extend(driver.controller_owner_ref(&()));
    objects.service.owner_references_mut().extend(driver.controller_owner_ref(&()));
    let (maps, services) = (cluster.api::<ConfigMap>(&plan.namespace), cluster.api::<Service>(&plan.namespace));
    tokio::try_join!(maps.create(&post, &objects.config_map), services.create(&post, &objects.service)).unwrap();

    let status = json!({"status": {
        "applicationState": {"state": "SUBMITTED"},
        "driverInfo": {"podName": plan.driver_pod},
        "submissionID": run.submission_id(),
        "sparkApplicationId": run.spark_app_id(),
        "hearth": {"run": 1, "driverUid": driver.uid()},
    }});
    apps.api.patch_status(&plan.name, &patch, &Patch::Merge(status)).await.unwrap();
    let lift = json!({"spec": {"schedulingGates": [{"name": START_GATE, "$patch": "delete"}]}});
    let _: Pod = apps.pods.patch(&plan.driver_pod, &patch, &Patch::Strategic(lift)).await.unwrap();
}
