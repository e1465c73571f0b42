//! The reference that Hearth replaces: a JVM for each app.

use std::{env, time::Instant};

use hearth_e2e::{Cluster, spark_command};

use crate::{row, spread};

pub async fn measure(cluster: &Cluster) {
    let namespace = cluster.namespace("submit").await;
    cluster.admin.kubectl(&format!("create serviceaccount spark -n {namespace}")).await;
    let (submit, address) = (spark_command("4.0.4", "spark-submit"), env::var("NODE_IP").unwrap());
    let command = format!(
        "{submit} --master k8s://https://{address}:6443 --deploy-mode cluster --class org.apache.spark.examples.SparkPi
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
