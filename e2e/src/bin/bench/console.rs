//! The console in real Chromium, with many apps and with a large log.

use std::time::{Duration, Instant};

use hearth_e2e::{Apps, Browser, Cluster, Person, app, eventually, fetch};
use http::Request;
use k8s_openapi::jiff::Timestamp;
use kube::api::{Patch, PatchParams};
use serde_json::{Value, json};

use crate::{
    load::{in_parallel, manifests},
    row, spread, usage,
};

const APPS: usize = 10_000;
/// It waits for a file, and then prints a million lines of 100 bytes as fast as it can.
const PRINTER: &str = "import os, time
print('ready', flush=True)
while not os.path.exists('/tmp/go'): time.sleep(0.1)
for n in range(1_000_000): print(f'line {n:07} ' + 'x' * 86)
print('the end', flush=True)
time.sleep(600)";

pub async fn measure(cluster: &Cluster) {
    let namespace = cluster.namespace("console").await;
    let (apps, viewer) = (cluster.apps(&namespace), cluster.person("edit", &[&namespace]).await);
    in_parallel(manifests("job", APPS), |manifest| store(&apps, manifest, "COMPLETED")).await;
    let ((console, link), browser) = (viewer.console(&format!("-n {namespace}")).await, Browser::start().await);
    let start = Instant::now();
    browser.open(&link).await;
    browser.shows(".tiles", &format!("Completed {APPS}")).await;
    row("With 10,000 apps, the first page of a new console", &format!("{:.1} s", start.elapsed().as_secs_f64()));

    let (mut loads, mut changes) = (Vec::new(), Vec::new());
    for _ in 0..20 {
        browser.open(&link).await;
        let painted = "const paint = await new Promise(done => new PerformanceObserver(all => done(all.getEntries()[0])).observe({type: 'paint', buffered: true}));
            return Math.max(paint.startTime, performance.getEntriesByType('navigation')[0].duration)";
        loads.push(milliseconds(&browser.run(painted).await));
    }
    row("That page once warm, loaded and painted", &spread(loads));
    for index in 0..20 {
        // The changes fall on different moments of the page's cycle.
        tokio::time::sleep(Duration::from_millis(index * 37)).await;
        let (name, start) = (format!("new-{index}-app"), Instant::now());
        apps.create(app(&name, json!({}))).await;
        browser.run(&until(&format!("document.querySelector('tbody').textContent.includes('{name}')"))).await;
        changes.push(start.elapsed());
    }
    row("From an app's creation until an open page has it", &spread(changes));
    large_log(&apps, &viewer, &browser, &namespace, &link).await;
    row("The console's resident memory after all that", &format!("{:.1} MiB", usage::resident_mib(&console)));
}

async fn large_log(apps: &Apps, viewer: &Person, browser: &Browser, namespace: &str, link: &str) {
    let container = json!({"name": "spark-kubernetes-driver", "image": "docker.io/apache/spark:4.0.4", "command": ["python3", "-c", PRINTER]});
    let pod = json!({"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "large-driver"}, "spec": {"containers": [container]}});
    viewer.apply(namespace, &pod).await;
    store(apps, app("large", json!({})), "RUNNING").await;
    browser.open(&format!("{link}jobs/{namespace}/large/logs")).await;
    browser.shows("#log", "ready").await;
    // A timer that fires late shows how long the tab could not have answered a click.
    browser.run("window.longest = 0; let last = performance.now(); setInterval(() => { longest = Math.max(longest, performance.now() - last); last = performance.now() }, 10)").await;
    let has_line =
        |words: &str| until(&format!("document.querySelector('#log').lastChild?.textContent.startsWith('{words}')"));

    let start = Instant::now();
    viewer.kubectl(&format!("exec large-driver -n {namespace} -- touch /tmp/go")).await;
    browser.run(&has_line("the end")).await;
    let (followed, start) = (start.elapsed(), Instant::now());
    browser.press("/0999998").await;
    browser.run(&has_line("1000000 line 0999998")).await;
    let (searched, pause) = (start.elapsed(), milliseconds(&browser.run("return longest").await));
    row(
        "A log of 100 MB, followed while it is written, and then searched",
        &format!(
            "{:.1} s and {:.1} s; the tab's longest pause {} ms",
            followed.as_secs_f64(),
            searched.as_secs_f64(),
            pause.as_millis()
        ),
    );
    let start = Instant::now();
    viewer.kubectl(&format!("logs large-driver -n {namespace}")).await;
    row("`kubectl logs` reading that log", &format!("{:.1} s", start.elapsed().as_secs_f64()));
    let address = browser.run("return document.querySelector('#download').href").await;
    let download =
        async || fetch(Request::get(address.as_str().unwrap()).body(String::new()).unwrap()).await.body().len();
    eventually("the whole log", download, |size| *size == 100_000_000 + "ready\nthe end\n".len()).await;
}

async fn store(apps: &Apps, manifest: Value, state: &str) {
    let (name, now) =
        (apps.create(manifest).await.metadata.name.unwrap(), Timestamp::now().strftime("%FT%TZ").to_string());
    let status = json!({"status": {
        "applicationState": {"state": state},
        "driverInfo": {"podName": format!("{name}-driver")},
        "lastSubmissionAttemptTime": now,
        "terminationTime": (state == "COMPLETED").then_some(&now),
        "hearth": {"run": 1},
    }});
    apps.api.patch_status(&name, &PatchParams::default(), &Patch::Merge(status)).await.unwrap();
}

fn until(condition: &str) -> String {
    format!("while (!({condition})) await new Promise(done => setTimeout(done, 10))")
}

fn milliseconds(number: &Value) -> Duration {
    Duration::from_secs_f64(number.as_f64().unwrap() / 1000.0)
}
