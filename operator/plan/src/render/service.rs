use k8s_openapi::{
    api::core::v1::{Service, ServicePort, ServiceSpec},
    apimachinery::pkg::util::intstr::IntOrString,
};

use super::{Launch, driver};
use crate::{pod::extend, version::SparkVersion};

/// The Service that gives the driver the name under which executors reach it.
pub fn headless(launch: Launch<'_>) -> Service {
    let conf = &launch.plan.conf;
    let mut metadata = launch.metadata(launch.service_name());
    extend(&mut metadata.labels, conf.texts_under("spark.kubernetes.driver.service.label."));
    extend(&mut metadata.annotations, conf.texts_under("spark.kubernetes.driver.service.annotation."));

    let ports = launch.plan.ports.declared().map(|(name, port)| ServicePort {
        name: Some(name.into()),
        port,
        target_port: Some(IntOrString::Int(port)),
        app_protocol: (name == "spark-connect" && launch.plan.version >= SparkVersion(4, 3)).then(|| "grpc".into()),
        ..Default::default()
    });
    let mut spec = ServiceSpec {
        cluster_ip: Some("None".into()),
        selector: Some(driver::labels(launch)),
        ports: Some(ports.collect()),
        // Otherwise one unready sidecar hides the driver from DNS, and the executors die.
        publish_not_ready_addresses: Some(true),
        ip_family_policy: conf.text("spark.kubernetes.driver.service.ipFamilyPolicy").map(Into::into),
        ..Default::default()
    };
    // Spark's own default is IPv4, which an IPv6 cluster refuses. Left out, it is the cluster's family.
    extend(&mut spec.ip_families, conf.list("spark.kubernetes.driver.service.ipFamilies").map(String::from));
    Service { metadata, spec: Some(spec), status: None }
}
