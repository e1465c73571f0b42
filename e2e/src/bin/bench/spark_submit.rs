//! The reference that Hearth replaces: a JVM for each app.

use std::{env, time::Instant};

use hearth_e2e::Cluster;

use crate::{row, spread};

pub async fn measure(cluster: &Cluster) {
    let (namespace, cache) = (cluster.namespace("submit").await, env::var("CACHE").unwrap());
    cluster.admin.kubectl(&format!("create serviceaccount spark -n {namespace}")).await;
    let (spark, address) = (format!("{cache}/pyspark-4.0.4/pyspark"), env::var("NODE_IP").unwrap());
    let command = format!(
        "env JAVA_HOME={cache}/spark-runtime/lib/jvm SPARK_HOME={spark} bash {spark}/bin/spark-submit
         --master k8s://https://{address}:6443 --deploy-mode cluster --class org.apache.spark.examples.SparkPi
         --conf spark.kubernetes.namespace={namespace} --conf spark.kubernetes.container.image=spark
         --conf spark.kubernetes.authenticate.driver.serviceAccountName=spark
         --conf spark.kubernetes.submission.waitAppCompletion=false local:///job.jar"
    );
    let mut times = Vec::new();
    for _ in 0..5 {
        let start = Instant::now();
        cluster.admin.run(&command).await;
        times.push(start.elapsed());
    }
    row("Real `spark-submit` 4.0.4, one app", &spread(times));
}
