//! Many schedules, ten of which tick in each second.

use std::{
    pin::pin,
    time::{Duration, SystemTime},
};

use futures::TryStreamExt;
use hearth_crds::scheduled::ScheduledSparkApplication;
use hearth_e2e::{Tenant, example};
use kube::{
    Api, ResourceExt,
    api::{ApiResource, DynamicObject, PostParams},
    runtime::{WatchStreamExt, watcher},
};
use serde_json::json;

use crate::{milliseconds, row, spread, usage};

const SCHEDULES: usize = 1000;
const IDLE: Duration = Duration::from_secs(20);

pub async fn measure() {
    let (tenant, operator) = Tenant::serving("").await;
    tenant.route_webhooks(&operator).await;
    let resource = ApiResource::erase::<ScheduledSparkApplication>(&());
    let schedules = Api::<DynamicObject>::namespaced_with(tenant.cluster.client.clone(), &tenant.home, &resource);
    // Such a schedule ticks from its creation, so the pace of this loop is that of the ticks.
    let mut pace = tokio::time::interval(Duration::from_millis(100));
    for index in 0..SCHEDULES {
        pace.tick().await;
        let schedule = example("schedule", &format!("job{index}"), json!({"schedule": "@every 140s"}));
        schedules.create(&PostParams::default(), &serde_json::from_value(schedule).unwrap()).await.unwrap();
    }

    usage::comes_to_rest(&operator).await;
    let (cpu, requests) = (usage::cpu(&operator), usage::requests(&operator).await);
    tokio::time::sleep(IDLE).await;
    let (cpu, requests) = (usage::cpu(&operator).saturating_sub(cpu), usage::requests(&operator).await - requests);

    let mut runs = pin!(watcher(tenant.apps().api, watcher::Config::default()).applied_objects());
    let mut delays = std::collections::BTreeMap::new();
    while delays.len() < SCHEDULES {
        let name = runs.try_next().await.unwrap().unwrap().name_any();
        let tick = SystemTime::UNIX_EPOCH + Duration::from_secs(name.split_once('-').unwrap().1.parse().unwrap());
        delays.entry(name).or_insert_with(|| tick.elapsed().unwrap());
    }
    let latest = milliseconds(*delays.values().max().unwrap());
    row(
        "With 1,000 schedules, from a tick to its run",
        &format!("{}; at most {latest}", spread(delays.into_values().collect())),
    );
    row("The same operator in 20 s with no tick", &format!("{requests} requests, {} of CPU", milliseconds(cpu)));
}
