//! The objects that run the installer's controller.

use anyhow::{Context, Result};
use clap::ValueEnum;
use hearth_crds::names::{IMAGE, INSTALLER};
use k8s_openapi::api::{
    apps::v1::Deployment,
    core::v1::{Namespace, ServiceAccount},
    rbac::v1::ClusterRoleBinding,
};
use kube::{Api, Client, Resource, core::ObjectMeta};
use serde::{Serialize, de::DeserializeOwned};
use serde_json::{Value, json};

use crate::{
    objects::{Object, foundation, metadata},
    roles,
    webhooks::FailurePolicy,
};

pub const NAMESPACE: &str = "hearth-system";
const POLICY_FLAG: &str = "--failure-policy=";

#[derive(clap::Args)]
#[group(id = "controller_options")]
pub struct Options {
    /// The image of the controller
    #[arg(long, default_value = IMAGE)]
    pub image: String,
    /// A Secret in hearth-system with credentials for that image's registry
    #[arg(long)]
    pub image_pull_secret: Option<String>,
    /// What becomes of an app while its tenant's webhooks do not answer [default: as installed, or else Ignore]
    #[arg(long, ignore_case = true)]
    pub failure_policy: Option<FailurePolicy>,
}

impl Options {
    /// Keeps the failure policy in force, so that an upgrade does not loosen it unasked.
    pub async fn or_as_installed(self, client: &Client) -> Result<Self> {
        let installed = Api::<Deployment>::namespaced(client.clone(), NAMESPACE).get_opt(INSTALLER).await;
        let installed = installed.context("cannot read the controller's Deployment; this needs a cluster admin")?;
        let pod = installed.and_then(|deployment| deployment.spec.template.spec);
        let mut words =
            pod.into_iter().flat_map(|pod| pod.containers).filter_map(|container| container.command).flatten();
        let policy = words.find_map(|word| FailurePolicy::from_str(word.strip_prefix(POLICY_FLAG)?, true).ok());
        Ok(Self { failure_policy: self.failure_policy.or(policy), ..self })
    }
}

/// All that `install` writes, in the order of writing.
pub fn everything(options: &Options) -> Vec<Object> {
    let namespace = Object::of(&Namespace { metadata: metadata(NAMESPACE), ..Default::default() });
    let secrets: Vec<_> = options.image_pull_secret.iter().map(|name| json!({"name": name})).collect();
    let policy = options.failure_policy.unwrap_or_default().name();
    [foundation(), vec![namespace], controller(NAMESPACE, &options.image, policy, &json!(secrets))].concat()
}

/// The parameters are plain text so that the chart can put its own expressions in their place.
pub fn controller(namespace: &str, image: &str, failure_policy: &str, pull_secrets: &Value) -> Vec<Object> {
    let here = ObjectMeta { namespace: Some(namespace.into()), ..metadata(INSTALLER) };
    let binding = json!({
        "metadata": metadata(INSTALLER),
        "roleRef": {"apiGroup": "rbac.authorization.k8s.io", "kind": "ClusterRole", "name": INSTALLER},
        "subjects": [{"kind": "ServiceAccount", "name": INSTALLER, "namespace": namespace}],
    });
    let labels = json!({"app.kubernetes.io/name": INSTALLER});
    let container = json!({
        "name": "controller",
        "image": image,
        "command": [INSTALLER, "run", format!("{POLICY_FLAG}{failure_policy}")],
        "ports": [{"name": "http", "containerPort": 8080}],
        "readinessProbe": {"httpGet": {"path": "/readyz", "port": "http"}, "periodSeconds": 2},
        "livenessProbe": {"httpGet": {"path": "/healthz", "port": "http"}, "timeoutSeconds": 5},
        "resources": {"requests": {"cpu": "10m", "memory": "32Mi"}, "limits": {"memory": "256Mi"}},
        "terminationMessagePolicy": "FallbackToLogsOnError",
        "securityContext": {"allowPrivilegeEscalation": false, "readOnlyRootFilesystem": true, "capabilities": {"drop": ["ALL"]}},
    });
    let pod = json!({
        "serviceAccountName": INSTALLER,
        "imagePullSecrets": pull_secrets,
        "enableServiceLinks": false,
        "securityContext": {"runAsNonRoot": true, "seccompProfile": {"type": "RuntimeDefault"}},
        "containers": [container],
    });
    let spec = json!({
        "replicas": 1,
        // Tenants do not need the controller to be up, and two with different options would undo each other's work.
        "strategy": {"type": "Recreate"},
        "selector": {"matchLabels": labels},
        "template": {"metadata": {"labels": labels}, "spec": pod},
    });
    vec![
        typed::<ServiceAccount>(json!({"metadata": here})),
        Object::of(&roles::installer()),
        typed::<ClusterRoleBinding>(binding),
        typed::<Deployment>(json!({"metadata": here, "spec": spec})),
    ]
}

fn typed<K: Resource<DynamicType = ()> + Serialize + DeserializeOwned>(json: Value) -> Object {
    Object::of(&serde_json::from_value::<K>(json).expect("the object is written above"))
}
