//! What the scenarios and the benchmark share. It runs inside the local cluster's network: see `local/cluster`.
//!
//! Whatever goes wrong here panics with what was seen, since that is a failed test.

#![expect(clippy::unwrap_used)]

mod apps;
mod audit;
mod facts;
mod person;
mod process;
mod recordings;
mod relay;
mod tenant;
mod wait;

use std::{
    env,
    path::PathBuf,
    sync::atomic::{AtomicU32, Ordering},
};

use k8s_openapi::NamespaceResourceScope;
use kube::{Api, Client, Resource};

pub use self::{
    apps::{Apps, app, merged},
    audit::{OperatorRequest, operator_requests},
    facts::{DELIBERATE, DELIBERATE_TOWARDS_KUBEFLOW, Facts, Objects, only_in},
    person::Person,
    process::Process,
    recordings::Recordings,
    relay::Relay,
    tenant::Tenant,
    wait::{eventually, within},
};

/// The cluster, as its admin sees it.
#[derive(Clone)]
pub struct Cluster {
    pub client: Client,
    pub admin: Person,
}

impl Cluster {
    pub async fn connect() -> Self {
        let admin = Person::admin();
        Self { client: admin.client().await, admin }
    }

    pub fn api<K: Resource<DynamicType = (), Scope = NamespaceResourceScope>>(&self, namespace: &str) -> Api<K> {
        Api::namespaced(self.client.clone(), namespace)
    }

    /// Creates a namespace with a name that no other test has.
    pub async fn namespace(&self, purpose: &str) -> String {
        let name = unique(purpose);
        self.admin.kubectl(&format!("create namespace {name}")).await;
        name
    }

    /// Somebody who holds one stock role in these namespaces, and nothing else.
    pub async fn person(&self, role: &str, namespaces: &[&str]) -> Person {
        let person = Person::named(&unique(role));
        for namespace in namespaces {
            self.admit(&person, role, namespace).await;
        }
        person
    }

    pub async fn admit(&self, person: &Person, role: &str, namespace: &str) {
        let name = &person.name;
        self.admin
            .kubectl(&format!("create rolebinding {name} -n {namespace} --user {name} --clusterrole {role}"))
            .await;
    }

    pub fn apps(&self, namespace: &str) -> Apps {
        Apps::new(self.client.clone(), namespace)
    }
}

fn unique(prefix: &str) -> String {
    static COUNT: AtomicU32 = AtomicU32::new(0);
    format!("{prefix}-{:x}-{}", std::process::id(), COUNT.fetch_add(1, Ordering::Relaxed))
}

/// A path in the checkout.
pub fn repo(path: &str) -> PathBuf {
    PathBuf::from(env!("CARGO_MANIFEST_DIR")).join("..").join(path)
}

/// A path in the local cluster's state folder.
pub fn state(path: &str) -> PathBuf {
    // Tests create and delete freely, so they never go by a KUBECONFIG that may be somebody's real cluster.
    PathBuf::from(env::var("STATE").expect("this runs inside the local cluster: use `make test` or `make bench`"))
        .join(path)
}
