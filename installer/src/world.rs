//! What the installer sees of the tenants.

use std::{
    collections::{BTreeMap, BTreeSet},
    fmt::Debug,
    sync::Arc,
};

use futures::StreamExt;
use hearth_crds::{
    grant,
    names::{DRIVER_ACCOUNT, OPERATOR, TENANT, label},
    tenant::{GRANTS_MAP, STATUS_MAP},
};
use k8s_openapi::api::{
    admissionregistration::v1::{MutatingWebhookConfiguration, ValidatingWebhookConfiguration},
    core::v1::{ConfigMap, Namespace, Service, ServiceAccount},
    rbac::v1::RoleBinding,
};
use kube::{
    Api, Client, Resource, ResourceExt,
    runtime::{WatchStreamExt, reflector, watcher},
};
use serde::de::DeserializeOwned;
use tokio::sync::Notify;
use tracing::warn;

/// Objects of one fixed name by their namespace, or cluster-scoped ones by their name.
pub type ByPlace<K> = BTreeMap<String, Arc<K>>;

#[derive(Clone, Default)]
pub struct World {
    pub namespaces: ByPlace<Namespace>,
    pub services: ByPlace<Service>,
    pub statuses: ByPlace<ConfigMap>,
    pub published: ByPlace<ConfigMap>,
    pub bindings: ByPlace<RoleBinding>,
    pub driver_accounts: ByPlace<ServiceAccount>,
    pub driver_bindings: ByPlace<RoleBinding>,
    pub validating: ByPlace<ValidatingWebhookConfiguration>,
    pub mutating: ByPlace<MutatingWebhookConfiguration>,
}

impl World {
    /// Starts the watches, which ring `changed`. Once all have listed, returns a way to look at what they show.
    pub async fn watch(client: &Client, changed: &Arc<Notify>) -> impl Fn() -> Self + use<> {
        let named = |name: &str| watcher::Config::default().fields(&format!("metadata.name={name}"));

        let (
            namespaces,
            services,
            statuses,
            published,
            bindings,
            driver_accounts,
            driver_bindings,
            validating,
            mutating,
        ) = tokio::join!(
            mirror(client, watcher::Config::default(), changed),
            mirror(client, named(TENANT), changed),
            mirror(client, named(STATUS_MAP), changed),
            mirror(client, named(GRANTS_MAP), changed),
            mirror(client, named(OPERATOR), changed),
            mirror(client, named(DRIVER_ACCOUNT), changed),
            mirror(client, named(DRIVER_ACCOUNT), changed),
            mirror(client, watcher::Config::default(), changed),
            mirror(client, watcher::Config::default(), changed),
        );
        move || Self {
            namespaces: by_place(&namespaces),
            services: by_place(&services),
            statuses: by_place(&statuses),
            published: by_place(&published),
            bindings: by_place(&bindings),
            driver_accounts: by_place(&driver_accounts),
            driver_bindings: by_place(&driver_bindings),
            validating: by_place(&validating),
            mutating: by_place(&mutating),
        }
    }

    /// Whether the namespace exists, and is not being deleted.
    pub fn is_alive(&self, namespace: &str) -> bool {
        self.namespaces.get(namespace).is_some_and(|it| it.metadata.deletion_timestamp.is_none())
    }

    /// The homes of the tenants. Any other kind of Service could send admission requests out of the cluster.
    pub fn tenants(&self) -> impl Iterator<Item = &str> {
        let is_tenant = |service: &Service| {
            let spec = service.spec.as_ref();
            spec.is_some_and(|it| {
                it.type_.as_deref() == Some("ClusterIP") && it.selector.as_ref().is_some_and(|by| !by.is_empty())
            })
        };
        self.services
            .iter()
            .filter(move |(home, service)| is_tenant(service) && self.is_alive(home))
            .map(|(home, _)| home.as_str())
    }

    /// The tenant that `namespace` is granted to.
    pub fn holder(&self, namespace: &str) -> Option<&str> {
        grant::tenant(self.bindings.get(namespace)?)
    }

    /// The granted namespaces, by their tenant.
    pub fn grants(&self) -> BTreeMap<&str, BTreeSet<&str>> {
        let mut grants = BTreeMap::<_, BTreeSet<_>>::new();
        for (namespace, home) in self.bindings.keys().filter_map(|name| Some((name.as_str(), self.holder(name)?))) {
            grants.entry(home).or_default().insert(namespace);
        }
        grants
    }

    /// The tenant that the platform team has labelled `namespace` for.
    pub fn labelled(&self, namespace: &str) -> Option<&str> {
        self.namespaces.get(namespace)?.labels().get(label::TENANT).map(String::as_str)
    }

    /// A key of a tenant's `hearth-status`.
    pub fn reported(&self, home: &str, key: &str) -> Option<&str> {
        self.statuses.get(home)?.data.as_ref()?.get(key).map(String::as_str)
    }
}

async fn mirror<K>(client: &Client, selection: watcher::Config, changed: &Arc<Notify>) -> reflector::Store<K>
where
    K: Resource<DynamicType = ()> + Clone + Debug + DeserializeOwned + Send + Sync + 'static,
{
    let (store, writer) = reflector::store();
    let (events, changed) = (watcher(Api::<K>::all(client.clone()), selection), changed.clone());
    tokio::spawn(events.modify(|object| object.managed_fields_mut().clear()).reflect(writer).for_each(move |event| {
        changed.notify_one();
        pause_on_error(K::plural(&()).into_owned(), event.err())
    }));
    _ = store.wait_until_ready().await;
    store
}

/// A watcher tries again the moment that it is polled.
pub async fn pause_on_error(what: String, error: Option<watcher::Error>) {
    if let Some(error) = error {
        warn!(%error, "cannot watch {what}");
        tokio::time::sleep(crate::controller::RETRY).await;
    }
}

fn by_place<K: Resource<DynamicType = ()> + Clone>(store: &reflector::Store<K>) -> ByPlace<K> {
    store.state().into_iter().map(|object| (object.namespace().unwrap_or_else(|| object.name_any()), object)).collect()
}
