//! Compares what two launchers make of one app.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};
use serde_json::Value;

/// The objects of one run, as the API server stores them.
#[derive(Default, Deserialize, Serialize)]
pub struct Objects {
    pub driver: Value,
    #[serde(default, skip_serializing_if = "Value::is_null")]
    pub executor: Value,
    pub others: Vec<Value>,
}

/// One line for each value, as `path = value`, with generated ids masked.
pub type Facts = BTreeSet<String>;

/// Where Hearth differs on purpose, as parts of facts. The manual lists the same, and a test holds it to that.
pub const DELIBERATE: [&str; 13] = [
    "hearth.dev/",
    "ownerReferences",
    "sparkoperator.k8s.io/mutated-by-spark-operator",
    "volumes[pod-template-volume]",
    "volumes[spark-conf-volume-driver]",
    "publishNotReadyAddresses",
    "minResources",
    "env[SPARK_CONF_DIR]",
    "property spark.master ",
    "property spark.kubernetes.driver.podTemplateFile ",
    "sparkoperator.k8s.io/app-name",
    "sparkoperator.k8s.io/submission-id",
    "sparkoperator.k8s.io/launched-by-spark-operator",
];

/// The last three are Hearth's own towards spark-submit, and must equal Kubeflow's.
pub const DELIBERATE_TOWARDS_KUBEFLOW: &[&str] = DELIBERATE.split_at(10).0;

/// The facts that `one` has and `other` lacks, apart from the deliberate ones.
pub fn only_in(one: &Facts, other: &Facts, deliberate: &[&str]) -> Vec<String> {
    one.difference(other).filter(|fact| !deliberate.iter().any(|part| fact.contains(part))).cloned().collect()
}

impl Objects {
    pub fn facts(&self) -> Facts {
        let mut facts = Vec::new();
        flatten("driver", &self.driver, &mut facts);
        flatten("executor", &self.executor, &mut facts);
        let mut generated = vec![(text(&self.driver["metadata"]["namespace"]), "NAMESPACE")];
        for object in &self.others {
            let (kind, name) = (text(&object["kind"]), text(&object["metadata"]["name"]));
            if object["spec"]["clusterIP"] == "None" {
                generated.push((name, "DRIVER-SERVICE"));
            }
            match object["data"]["spark.properties"].as_str() {
                Some(file) if file.contains("spark.app.id") => properties(file, &mut facts),
                _ if name.ends_with("-conf-map") => {}
                _ if kind == "NetworkPolicy" => {
                    generated.push((name, "POLICY"));
                    flatten(kind, object, &mut facts);
                }
                _ => flatten(&format!("{kind} {name}"), object, &mut facts),
            }
        }
        let mask =
            |fact: String| generated.iter().rev().fold(fact, |fact, (name, word)| replace_word(&fact, name, word));
        facts.into_iter().map(mask).map(|fact| mask_ids(&fact)).collect()
    }
}

fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

fn properties(file: &str, facts: &mut Vec<String>) {
    let mut properties = hearth_plan::properties::read(file).unwrap();
    properties.entry("spark.app.submitTime".into()).and_modify(|time| *time = "TIME".into());
    facts.extend(properties.iter().map(|(key, value)| format!("property {key} = {value:?}")));
}

/// What the API server or the cluster chooses, and so is no launcher's doing.
const NOT_THE_LAUNCHERS: [&str; 12] = [
    "status",
    "uid",
    "resourceVersion",
    "generation",
    "creationTimestamp",
    "managedFields",
    "finalizers",
    "clusterIP",
    "clusterIPs",
    "nodePort",
    "nodeName",
    "hostname",
];

fn flatten(path: &str, value: &Value, facts: &mut Vec<String>) {
    match value {
        Value::Null => {}
        Value::Object(fields) if !fields.is_empty() => {
            let own =
                fields.iter().filter(|(name, value)| !NOT_THE_LAUNCHERS.contains(&name.as_str()) || *value == "None");
            own.for_each(|(name, field)| flatten(&format!("{path}.{name}"), field, facts));
        }
        Value::Array(items) if items.iter().all(Value::is_object) => list(path, items, facts),
        _ => facts.push(format!("{path} = {value}")),
    }
}

/// Items go by their names, and by their order among those of one name. Only the driver's containers have an order.
fn list(path: &str, items: &[Value], facts: &mut Vec<String>) {
    for (index, item) in items.iter().enumerate() {
        let name = text(&item["name"]);
        let earlier = items[..index].iter().filter(|other| other["name"] == item["name"]).count();
        match name {
            _ if name.starts_with("kube-api-access-")
                || ["SPARK_DRIVER_POD_IP", "spark-conf-volume-exec"].contains(&name) => {}
            _ if name.starts_with("SPARK_JAVA_OPT_") => {
                facts.push(format!("{path} has the Java option {}", item["value"]))
            }
            // Spark shuffles them.
            "SPARK_LOCAL_DIRS" => {
                facts.extend(text(&item["value"]).split(',').map(|dir| format!("{path} has the scratch folder {dir}")))
            }
            "" => facts.push(format!("{path} has {item}")),
            _ if path == "driver.spec.containers" => flatten(&format!("{path}[{index}]"), item, facts),
            _ => flatten(&format!("{path}[{name}]{}", "'".repeat(earlier)), item, facts),
        }
    }
}

/// The namespace `default` must not be found in `default-scheduler`.
fn replace_word(fact: &str, name: &str, word: &str) -> String {
    let parts = fact.split_inclusive(|c: char| !c.is_alphanumeric() && c != '-');
    let replace = |part: &str| match part.strip_prefix(name) {
        Some(rest) if !rest.starts_with(|c: char| c.is_alphanumeric() || c == '-') => format!("{word}{rest}"),
        _ => part.into(),
    };
    parts.map(replace).collect()
}

/// Masks UUIDs, and runs of 16 or more hexadecimal digits.
fn mask_ids(fact: &str) -> String {
    let is_uuid = |rest: &[u8]| {
        rest.len() >= 36
            && rest[..36]
                .iter()
                .enumerate()
                .all(|(at, c)| if [8, 13, 18, 23].contains(&at) { *c == b'-' } else { c.is_ascii_hexdigit() })
    };
    let (mut masked, mut rest) = (String::new(), fact);
    while let Some(c) = rest.chars().next() {
        let digits = rest.bytes().take_while(u8::is_ascii_hexdigit).count();
        let id = if is_uuid(rest.as_bytes()) { Some(36) } else { (digits >= 16).then_some(digits) };
        masked.push(if id.is_some() { '#' } else { c });
        rest = &rest[id.unwrap_or(c.len_utf8())..];
    }
    masked
}
