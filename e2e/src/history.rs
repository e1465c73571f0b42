use std::path::PathBuf;

use hearth_crds::{
    history::{ACCESS_KEY, ACCESS_MAP, HISTORY, Summary},
    names::OPERATOR,
};
use serde_json::{Value, json};

use crate::{Person, Process, Tenant, eventually, merged, state};

/// A tenant's history as a process, for a cluster with no node. The API server's proxy reaches it.
pub struct History {
    pub process: Process,
    pub folder: PathBuf,
    account: Person,
    /// The command that starts it again on the same port.
    command: String,
}

impl History {
    pub fn folder(tenant: &Tenant) -> PathBuf {
        state(&format!("history-{}", tenant.home))
    }

    /// `wrapper` goes before the program, and `flags` after it.
    pub async fn start(tenant: &Tenant, wrapper: &str, flags: &str) -> Self {
        let (home, folder) = (&tenant.home, Self::folder(tenant));
        let account = Person::account(home, OPERATOR).await;
        let command = format!("{wrapper} hearth-history run -n {home} --data {} {flags} --http-port", folder.display());
        let process = Process::start(&account, &format!("{command} 0"));
        let port = process.port("probes").await;

        // The proxy accepts only an endpoint that is a pod, so one is made up with this machine's address.
        let (admin, address) = (&tenant.cluster.admin, std::env::var("NODE_IP").unwrap());
        let object =
            |kind, name, rest| merged(json!({"apiVersion": "v1", "kind": kind, "metadata": {"name": name}}), &rest);
        let spec = json!({"serviceAccountName": OPERATOR, "containers": [{"name": "history", "image": "none"}]});
        admin.apply(home, &object("Pod", "history", json!({"spec": spec}))).await;
        tenant.apps().report_pod("history", json!({"podIP": address})).await;
        admin.kubectl(&format!(r#"patch service {HISTORY} -n {home} -p {{"spec":{{"selector":null}}}}"#)).await;
        let target = json!({"ip": address, "targetRef": {"kind": "Pod", "namespace": home, "name": "history"}});
        let subsets = json!({"subsets": [{"addresses": [target], "ports": [{"name": "http", "port": port}]}]});
        admin.apply(home, &object("Endpoints", HISTORY, subsets)).await;
        let probe = format!("kubectl get --raw /api/v1/namespaces/{home}/services/{HISTORY}:http/proxy/healthz");
        tenant.admin.succeeds(&probe, "").await;
        Self { process, folder, account, command: format!("{command} {port}") }
    }

    /// Starts it again after it has been killed.
    pub fn start_again(&mut self) {
        self.process = Process::start(&self.account, &self.command);
    }
}

impl Tenant {
    /// Waits until history has published a key for `namespace`, and returns it.
    pub async fn history_key(&self, namespace: &str) -> String {
        let (map, pointer) = (format!("configmap/{ACCESS_MAP}"), format!("/data/{ACCESS_KEY}"));
        let key = eventually("a key", async || self.cluster.read(namespace, &map, &pointer).await, Value::is_string);
        key.await.as_str().unwrap().into()
    }
}

impl Person {
    /// Waits until `kubectl hearth history` with these arguments lists `count` runs and has no warning.
    pub async fn history(&self, arguments: &str, count: usize) -> Vec<Summary> {
        let look = async || {
            let text = self.attempt(&format!("kubectl-hearth history {arguments} -o json"), "").await?;
            let mut list = serde_json::from_str::<Value>(&text).map_err(|_| text)?;
            Ok::<Vec<Summary>, String>(serde_json::from_value(list["items"].take()).unwrap())
        };
        let has_all = |runs: &Result<Vec<_>, _>| runs.as_ref().is_ok_and(|runs| runs.len() == count);
        crate::within(120, &format!("{count} runs in history"), look, has_all).await.unwrap()
    }
}
