//! A large event log beside Spark's History Server, and lists over many runs.

use std::{
    env, fs,
    path::PathBuf,
    time::{Duration, Instant},
};

use hearth_crds::history::{FORMAT_VERSION, Record, Summary};
use hearth_e2e::{History, Person, Tenant, spark_command, spark_history_server, state, within};
use k8s_openapi::jiff::{SignedDuration, Timestamp};
use serde_json::Value;

use crate::{row, spread, usage};

const SPARK: &str = "4.0.4";
const RUNS: i64 = 100_000;

pub async fn measure() {
    let (tenant, _operator) = Tenant::serving("--set history.enabled=true").await;
    report(&tenant.cluster.admin).await;
    lists(&tenant).await;
}

/// The folder of a real log of 1 GB. That takes minutes to write, so it is kept with the tools.
async fn large_log(person: &Person) -> PathBuf {
    let folder = PathBuf::from(env::var("CACHE").unwrap()).join("large-event-log");
    if !folder.exists() {
        let partial = folder.with_extension("partial");
        _ = fs::remove_dir_all(&partial);
        fs::create_dir(&partial).unwrap();
        let (submit, dir) = (spark_command(SPARK, "spark-submit"), partial.display());
        let job = format!(
            "{submit} --master local[2] --driver-memory 2g --conf spark.ui.enabled=false --conf spark.log.level=WARN
             --conf spark.eventLog.enabled=true --conf spark.eventLog.dir={dir} --conf spark.eventLog.compress=false
             --conf spark.eventLog.rolling.enabled=false --conf spark.sql.warehouse.dir={dir}-tables
             e2e/event-logs/job.py large {dir}"
        );
        person.run(&job).await;
        fs::rename(partial, &folder).unwrap();
    }
    folder
}

async fn report(person: &Person) {
    let folder = large_log(person).await;
    let log = fs::read_dir(&folder).unwrap().map(|it| it.unwrap().path()).find(|it| it.extension().is_none()).unwrap();
    let (peak, mut times, mut report) = (state("report-memory"), Vec::new(), Value::Null);
    for _ in 0..3 {
        let (command, start) = (format!("kubectl-hearth report {} -o json", log.display()), Instant::now());
        report =
            serde_json::from_str(&person.run(&format!("time -f %M -o {} {command}", peak.display())).await).unwrap();
        times.push(start.elapsed());
    }
    times.sort();
    let (ours, mib) = (times[1], fs::read_to_string(peak).unwrap().trim().parse::<f64>().unwrap() / 1024.0);

    let _server = spark_history_server(person, SPARK, &folder, 18080);
    let get =
        format!("busybox wget -qO- http://127.0.0.1:18080/api/v1/applications/{}", report["id"].as_str().unwrap());
    within(600, "the History Server", async || person.attempt(&get, "").await, Result::is_ok).await.unwrap();
    let start = Instant::now();
    person.run(&format!("{get}/executors")).await;
    let theirs = start.elapsed();
    let (gigabytes, tasks) = (log.metadata().unwrap().len() as f64 / 1e9, &report["tasks"]["succeeded"]);
    row(&format!("The report on a log of {gigabytes:.2} GB and {tasks} tasks"), &format!("{ours:.2?}, {mib:.1} MiB"));
    let ratio = theirs.div_duration_f64(ours);
    row("Spark's History Server loading that log", &format!("{theirs:.1?}, {ratio:.1} times as long"));
}

async fn lists(tenant: &Tenant) {
    let home = &tenant.home;
    let uid = tenant.cluster.read(home, &format!("namespace/{home}"), "/metadata/uid").await;
    for index in 0..RUNS {
        let end_time = Timestamp::now() - SignedDuration::from_secs(20 * index);
        let labels = [("team", index % 20), ("app.kubernetes.io/name", index % 500), ("cost-centre", index % 7)];
        let summary = Summary {
            namespace: home.clone(),
            app: format!("nightly-aggregation-{index}"),
            uid: format!("{index:036}"),
            run: 1,
            labels: labels.map(|(key, number)| (key.into(), format!("value-{number}"))).into(),
            start_time: end_time - SignedDuration::from_mins(10),
            end_time,
            outcome: if index % 10 == 0 { "Error" } else { "Succeeded" }.into(),
            core_hours: 1.5,
            gib_hours: 6.5,
            ..Summary::default()
        };
        let folder = History::folder(tenant).join(format!("archive/{}/{}.1", uid.as_str().unwrap(), summary.uid));
        let record = Record { format_version: FORMAT_VERSION, summary, ..Record::default() };
        fs::create_dir_all(&folder).unwrap();
        fs::write(folder.join("record.json"), serde_json::to_vec(&record).unwrap()).unwrap();
    }
    // The chart sets this variable too.
    let (start, history) = (Instant::now(), History::start(tenant, "", "").await);
    history.process.says("the index matches the archive").await;
    row("Building the index of 100,000 runs again", &format!("{:.1?}", start.elapsed()));
    for (what, arguments, expected) in [
        ("A list of the latest 50 of them", "", "nightly-aggregation-49 "),
        ("A list whose selector matches none", "-l team=none", "No finished run"),
        ("Their totals by label", "--by label=team", " 5000 "),
    ] {
        let mut times = Vec::<Duration>::new();
        for _ in 0..20 {
            let start = Instant::now();
            let said = tenant.admin.run(&format!("kubectl-hearth history -n {home} {arguments}")).await;
            times.push(start.elapsed());
            assert!(said.contains(expected), "{said}");
        }
        row(what, &spread(times));
    }
    row("History's resident memory, idle after that", &format!("{:.1} MiB", usage::resident_mib(&history.process)));
}
