//! Calls a replica's validating webhook as the API server does, so that the time is the replica's alone.

use std::time::{Duration, Instant};

use hearth_crds::tenant::{CA_KEY, STATUS_MAP, TOKEN_KEY, webhook};
use hearth_e2e::{Process, Tenant, app};
use k8s_openapi::api::core::v1::ConfigMap;
use kube::{Client, Config, api::PostParams, core::Request};
use serde_json::{Value, json};

const CALLS: usize = 1000;

pub async fn answers(tenant: &Tenant, replica: &Process, is_allowed: bool) -> Vec<Duration> {
    let status = tenant.cluster.api::<ConfigMap>(&tenant.home).get(STATUS_MAP).await.unwrap().data.unwrap();
    let mut config = Config::new(format!("https://127.0.0.1:{}", replica.port("webhooks").await).parse().unwrap());
    config.tls_server_name = Some(format!("hearth.{}.svc", tenant.home));
    config.root_cert = Some(vec![pem::parse(&status[CA_KEY]).unwrap().into_contents()]);
    let (client, route) =
        (Client::try_from(config).unwrap(), Request::new(format!("/{}/{}", webhook::VALIDATE, status[TOKEN_KEY])));

    let (group, version) = ("sparkoperator.k8s.io", "v1beta2");
    let review = json!({"apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview", "request": {
        "uid": "1", "name": "pi", "namespace": tenant.home, "operation": "CREATE", "userInfo": {}, "dryRun": false,
        "kind": {"group": group, "version": version, "kind": "SparkApplication"},
        "resource": {"group": group, "version": version, "resource": "sparkapplications"},
        "object": app("pi", json!({})),
    }});
    let mut times = Vec::new();
    for _ in 0..CALLS {
        let (request, start) =
            (route.create(&PostParams::default(), review.to_string().into()).unwrap(), Instant::now());
        let answer: Value = client.request(request).await.unwrap();
        times.push(start.elapsed());
        assert_eq!(answer["response"]["allowed"], is_allowed, "{answer}");
    }
    times
}
