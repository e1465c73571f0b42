use hearth_plan::{App, Finding, Settings, connect::Server};
use serde_json::{Value, json};

use crate::{Objects, assert_says, spark};

fn server(changes: &Value) -> Result<Server, Finding> {
    let mut spec = json!({"sparkVersion": "4.0.4", "image": "spark:4", "server": {}, "executor": {}});
    json_patch::merge(&mut spec, changes);
    Server::resolve(
        App { name: "sql", namespace: "etl", labels: &Default::default(), spec: &spec },
        &Settings::default(),
    )
}

#[test]
fn a_server_asks_for_what_it_uses_and_is_probed_on_its_port() {
    let server = server(
        &json!({"server": {"cores": 2, "memory": "2g"}, "sparkConf": {"spark.connect.grpc.binding.port": "15010"}}),
    )
    .unwrap();
    let objects = Objects::of(&server.plan);
    let container = spark(&objects.driver);
    assert_eq!(objects.driver["metadata"]["name"], "sql-server");
    assert_eq!(container["resources"]["requests"], json!({"cpu": "2", "memory": "2432Mi"}));
    assert_eq!(container["readinessProbe"]["tcpSocket"]["port"], 15010);
    let service = json!(server.service("uid", 1));
    assert_eq!(
        service["spec"]["ports"][3],
        json!({"name": "spark-connect-server", "port": 15010, "appProtocol": "grpc"})
    );
    for (key, value) in service["spec"]["selector"].as_object().unwrap() {
        assert_eq!(objects.driver["metadata"]["labels"][key], *value);
    }
}

#[test]
fn a_template_gives_the_server_its_image_and_its_size() {
    let container = json!({"name": "spark-kubernetes-driver", "image": "own:1", "resources": {"requests": {"cpu": "500m", "memory": "2Gi"}}});
    let objects =
        Objects::of(&server(&json!({"server": {"template": {"spec": {"containers": [container]}}}})).unwrap().plan);
    assert_eq!(spark(&objects.driver)["image"], "own:1");
    assert_eq!(spark(&objects.driver)["resources"]["requests"], json!({"cpu": "500m", "memory": "2048Mi"}));
}

#[test]
fn a_mistake_is_named_as_the_author_wrote_it() {
    for (changes, expected) in [
        (json!({"server": {"memory": "lots"}}), "spec.server.memory: "),
        (json!({"image": null}), "set spec.image or the image in spec.server.template"),
        (json!({"executor": {"instances": 0}}), "spec.executor.instances: Spark does not start with 0"),
        (json!({"server": {"service": {"metadata": {"name": "A"}}}}), "spec.server.service.metadata.name: "),
        (json!({"server": {"template": {"spec": {"containers": 1}}}}), "spec.server.template"),
    ] {
        assert_says(&server(&changes).unwrap_err().to_string(), expected);
    }
}
