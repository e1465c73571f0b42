//! How soon a listing, a grant and a failover count.

use std::time::{Duration, Instant};

use hearth_e2e::{Tenant, app};
use serde_json::json;

use crate::{drivers::Drivers, load::manifests, row, spread};

pub async fn measure() {
    let (tenant, _operator) = Tenant::serving("").await;
    row("A granted namespace, from its listing to a waiting app's driver", &spread(add_namespaces(&tenant).await));
    row("A listed namespace, from its grant to the same", &spread(grant_namespaces(&tenant).await));
    let (mut after_stop, mut after_crash) = (Vec::new(), Vec::new());
    for _ in 0..3 {
        after_stop.push(fail_over("TERM").await);
        after_crash.push(fail_over("KILL").await);
    }
    row("From a clean stop of the leader to the standby's first driver", &spread(after_stop));
    row("The same from a crash, with a lease of 15 s", &spread(after_crash));
}

async fn add_namespaces(tenant: &Tenant) -> Vec<Duration> {
    let mut times = Vec::new();
    for manifest in manifests("waiting", 20) {
        let namespace = tenant.granted_namespace().await;
        let apps = tenant.cluster.apps(&namespace);
        apps.create(manifest).await;
        let mut drivers = Drivers::watch(&apps).await;
        let (settings, start) = (json!({"namespaces": [tenant.home, namespace]}), Instant::now());
        tokio::join!(tenant.configure(&settings), drivers.more_may_run(1));
        times.push(start.elapsed());
    }
    times
}

async fn grant_namespaces(tenant: &Tenant) -> Vec<Duration> {
    let mut namespaces = Vec::new();
    for manifest in manifests("waiting", 5) {
        namespaces.push(tenant.namespace().await);
        tenant.cluster.apps(namespaces.last().unwrap()).create(manifest).await;
    }
    tenant.reconfigure(&json!({"namespaces": ([&namespaces[..], std::slice::from_ref(&tenant.home)].concat())})).await;
    // Long enough for the wait between the operator's tries to reach its cap.
    tokio::time::sleep(Duration::from_secs(10)).await;
    let mut times = Vec::new();
    for namespace in &namespaces {
        let (mut drivers, start) = (Drivers::watch(&tenant.cluster.apps(namespace)).await, Instant::now());
        tokio::join!(tenant.grant(namespace), drivers.more_may_run(1));
        times.push(start.elapsed());
    }
    times
}

async fn fail_over(signal: &str) -> Duration {
    let (tenant, mut leader) = Tenant::serving("--set leaderElection.leaseSeconds=15").await;
    let standby = tenant.operator().await;
    standby.port("probes").await;
    let (apps, mut drivers) = (tenant.apps(), Drivers::watch(&tenant.apps()).await);
    let start = Instant::now();
    leader.signal(signal).await;
    leader.exit().await;
    let manifest = app("next", json!({}));
    tokio::join!(apps.create(manifest), drivers.more_may_run(1));
    start.elapsed()
}
