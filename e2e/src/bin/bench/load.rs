//! The load, which uses only the public API.

use std::time::{Duration, Instant};

use futures::{StreamExt, stream};
use hearth_e2e::{Apps, app, merged};
use serde_json::{Value, json};

use crate::{drivers::Drivers, row, spread};

/// How many requests the load, and the bare client, have under way at once.
const PARALLEL: usize = 16;
/// Long enough for an operator to have done what it puts off, so that it is idle again.
const PAUSE: Duration = Duration::from_millis(400);

pub async fn measure_any(namespace: &str, count: usize) {
    let apps = Apps::new(kube::Client::try_default().await.unwrap(), namespace);
    let mut drivers = Drivers::watch(&apps).await;
    row("One app on an idle operator", &spread(one_at_a_time(&apps, &mut drivers).await));
    let rate = per_minute(count, burst(&apps, &mut drivers, count).await);
    row(&format!("A burst of {count} apps"), &format!("{rate:.0} apps a minute"));
}

pub fn manifests(prefix: &str, count: usize) -> impl Iterator<Item = Value> {
    let example = app("example", json!({}));
    (0..count).map(move |index| merged(example.clone(), &json!({"metadata": {"name": format!("{prefix}-{index}")}})))
}

pub async fn in_parallel<T, F: Future>(items: impl IntoIterator<Item = T>, each: impl Fn(T) -> F) {
    stream::iter(items).map(each).buffer_unordered(PARALLEL).count().await;
}

pub async fn burst(apps: &Apps, drivers: &mut Drivers, count: usize) -> Duration {
    let start = Instant::now();
    tokio::join!(in_parallel(manifests("burst", count), |manifest| apps.create(manifest)), drivers.more_may_run(count));
    start.elapsed()
}

pub async fn one(drivers: &mut Drivers, create: impl Future) -> Duration {
    let start = Instant::now();
    tokio::join!(create, drivers.more_may_run(1));
    let time = start.elapsed();
    tokio::time::sleep(PAUSE).await;
    time
}

pub async fn one_at_a_time(apps: &Apps, drivers: &mut Drivers) -> Vec<Duration> {
    let mut times = Vec::new();
    for manifest in manifests("single", 100) {
        times.push(one(drivers, apps.create(manifest)).await);
    }
    times
}

pub fn per_minute(count: usize, time: Duration) -> f64 {
    count as f64 * 60.0 / time.as_secs_f64()
}
