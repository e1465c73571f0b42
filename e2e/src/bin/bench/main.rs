//! `make bench`: the release build beside a bare client, on one real API server.

#![expect(clippy::unwrap_used, clippy::cast_precision_loss)]

mod bare;
mod drivers;
mod usage;

use std::time::{Duration, Instant};

use clap::Parser;
use futures::{StreamExt, stream};
use hearth_e2e::{Apps, Cluster, Tenant, app, merged};
use serde_json::{Value, json};

use self::drivers::Drivers;

/// How many requests the load, and the bare client, have under way at once.
const PARALLEL: usize = 16;

#[derive(Parser)]
struct Options {
    /// How many apps a burst has
    #[arg(long, env = "APPS", default_value_t = 2000)]
    apps: usize,
}

#[tokio::main]
async fn main() {
    let count = Options::parse().apps;
    let cluster = Cluster::connect().await;
    let per_minute = |time: Duration| count as f64 * 60.0 / time.as_secs_f64();

    eprintln!("A burst of {count} apps through the bare client");
    let limit = per_minute(bare::burst(&cluster, count).await);

    eprintln!("One app at a time through Hearth");
    let (tenant, operator) = Tenant::serving("").await;
    tenant.route_webhooks(&operator).await;
    let idle_memory = usage::resident_mib(&operator);
    let mut drivers = Drivers::watch(&tenant.apps()).await;
    let one_app = one_at_a_time(&tenant.apps(), &mut drivers).await;

    eprintln!("Namespaces added to the list");
    let namespace_added = add_namespaces(&tenant).await;

    let namespace_granted = grant_namespaces(&tenant).await;

    eprintln!("Failovers");
    let (mut after_stop, mut after_crash) = (Vec::new(), Vec::new());
    for _ in 0..3 {
        after_stop.push(fail_over("TERM").await);
        after_crash.push(fail_over("KILL").await);
    }

    eprintln!("A burst of {count} apps through Hearth");
    let cpu_before = usage::cpu(&operator);
    let rate = per_minute(burst(&tenant.apps(), &mut drivers, count).await);
    let cpu = usage::cpu(&operator).saturating_sub(cpu_before);

    println!("| Measure | Result |\n|---|---|");
    println!("| Bare client, a burst of {count} (the limit) | {limit:.0} apps a minute |");
    println!(
        "| Hearth, a burst of {count}, webhooks on | {rate:.0} apps a minute, {:.0}% of the limit |",
        100.0 * rate / limit
    );
    println!("| Operator CPU for each app of the burst | {:.1} ms |", 1000.0 * cpu.as_secs_f64() / count as f64);
    println!("| One app on an idle operator | {} |", spread(one_app));
    println!("| A granted namespace, from its listing to a waiting app's driver | {} |", spread(namespace_added));
    println!("| A listed namespace, from its grant to the same | {} |", spread(namespace_granted));
    println!("| From a clean stop of the leader to the standby's first driver | {} |", spread(after_stop));
    println!("| The same from a crash, with a lease of 15 s | {} |", spread(after_crash));
    println!("| Resident memory, idle, one namespace | {idle_memory:.1} MiB |");
    println!("| Resident memory after the burst | {:.1} MiB |", usage::resident_mib(&operator));
}

fn manifests(prefix: &str, count: usize) -> impl Iterator<Item = Value> {
    let example = app("example", json!({}));
    (0..count).map(move |index| merged(example.clone(), &json!({"metadata": {"name": format!("{prefix}-{index}")}})))
}

async fn burst(apps: &Apps, drivers: &mut Drivers, count: usize) -> Duration {
    let start = Instant::now();
    let load = stream::iter(manifests("burst", count))
        .for_each_concurrent(PARALLEL, async |manifest| drop(apps.create(manifest).await));
    tokio::join!(load, drivers.more_may_run(count));
    start.elapsed()
}

async fn one_at_a_time(apps: &Apps, drivers: &mut Drivers) -> Vec<Duration> {
    let mut times = Vec::new();
    for manifest in manifests("single", 100) {
        let start = Instant::now();
        tokio::join!(apps.create(manifest), drivers.more_may_run(1));
        times.push(start.elapsed());
        // Long enough for the operator to have done what it puts off, so that it is idle again.
        tokio::time::sleep(Duration::from_millis(400)).await;
    }
    times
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
    let (tenant, mut leader) = Tenant::serving("").await;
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

fn spread(mut times: Vec<Duration>) -> String {
    times.sort();
    let at = |percent: usize| times[(times.len() * percent).div_ceil(100) - 1].as_millis();
    format!("median {} ms, p99 {} ms, of {}", at(50), at(99), times.len())
}
