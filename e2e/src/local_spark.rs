//! Real Spark as a process on this machine, outside the cluster.

use std::{env, fs, path::Path};

use crate::{Person, Process};

/// The start of a command that runs one of Spark's scripts.
pub fn spark_command(version: &str, script: &str) -> String {
    let cache = env::var("CACHE").unwrap();
    let home = format!("{cache}/pyspark-{version}/pyspark");
    format!(
        "env JAVA_HOME={cache}/spark-runtime/lib/jvm SPARK_HOME={home} PYSPARK_PYTHON={cache}/spark-runtime/bin/python3
         SPARK_LOCAL_IP=127.0.0.1 SPARK_DAEMON_MEMORY=4g bash {home}/bin/{script}"
    )
}

/// Starts Spark's History Server on the event logs in `folder`.
pub fn spark_history_server(person: &Person, version: &str, folder: &Path, port: u16) -> Process {
    let (options, class) =
        (crate::state(&format!("history-server-{port}.conf")), "org.apache.spark.deploy.history.HistoryServer");
    fs::write(&options, format!("spark.history.fs.logDirectory {}\nspark.history.ui.port {port}", folder.display()))
        .unwrap();
    Process::start(
        person,
        &format!("{} {class} --properties-file {}", spark_command(version, "spark-class"), options.display()),
    )
}
