//! What the controller should change, given what it sees. It is pure.

use hearth_crds::{
    grant,
    names::{OPERATOR, label},
    tenant::{CA_KEY, GRANTS_KEY, GRANTS_MAP, TOKEN_KEY},
};
use k8s_openapi::api::core::v1::ConfigMap;
use kube::{Resource, ResourceExt, core::ObjectMeta};
use serde::Serialize;

use crate::{
    objects::Object,
    webhooks::{FailurePolicy, Webhooks, configuration_name},
    world::{ByPlace, World},
};

pub enum Change {
    /// Writes an object, unless somebody else has written it differently.
    Offer(Object),
    /// Writes an object's fields, whoever wrote them before.
    Impose(Object),
    /// Creates an object, or with a resource version replaces it whole.
    Put(Object),
    /// Deletes an object as it was seen.
    Delete(Object),
    /// The same for a grant, if a live read agrees that its tenant's home is gone.
    DeleteOrphan { grant: Object, home: String },
    /// The same for a chart's grant of its own home, once the operator's account has gone with the release.
    DeleteUninstalled(Object),
}

impl Change {
    pub fn object(&self) -> &Object {
        let (Self::Offer(object)
        | Self::Impose(object)
        | Self::Put(object)
        | Self::Delete(object)
        | Self::DeleteUninstalled(object)
        | Self::DeleteOrphan { grant: object, .. }) = self;
        object
    }
}

pub fn changes(world: &World, failure_policy: FailurePolicy) -> Vec<Change> {
    let grants = world.namespaces.keys().filter(|name| world.is_alive(name)).flat_map(|name| keep_grant(world, name));
    let webhooks = webhooks(world, failure_policy);
    let validating = keep_all(&world.validating, webhooks.iter().map(Webhooks::validating));
    let mutating = keep_all(&world.mutating, webhooks.iter().map(Webhooks::mutating));
    validating.into_iter().chain(mutating).chain(grants).chain(publish(world)).collect()
}

fn keep_grant(world: &World, namespace: &str) -> Vec<Change> {
    let wanted = world.labelled(namespace).filter(|home| world.is_alive(home));
    let binding = world.bindings.get(namespace).map(AsRef::as_ref);
    let holder = world.holder(namespace);
    if let (Some(binding), Some(home)) = (binding, holder) {
        // Whoever next got a namespace of the home's name would inherit the grant.
        if !world.is_alive(home) {
            return vec![Change::DeleteOrphan { grant: Object::of(binding), home: home.into() }];
        }
        let is_charts = binding.labels().get("app.kubernetes.io/name").is_some_and(|name| name == OPERATOR);
        if is_charts && home == namespace && !world.services.contains_key(home) {
            return vec![Change::DeleteUninstalled(Object::of(binding))];
        }
        if grant::is_by_label(binding) && wanted != holder {
            return vec![Change::Delete(Object::of(binding))];
        }
    }
    let Some(home) = wanted.filter(|_| binding.is_none() || holder == wanted) else { return Vec::new() };
    let mut new = grant::binding(namespace, home);
    new.labels_mut().insert(label::TENANT.into(), home.into());
    let missing = [
        (!world.driver_accounts.contains_key(namespace)).then(|| Object::of(&grant::driver_account(namespace))),
        (!world.driver_bindings.contains_key(namespace)).then(|| Object::of(&grant::driver_binding(namespace))),
        binding.is_none().then(|| Object::of(&new)),
    ];
    missing.into_iter().flatten().map(Change::Offer).collect()
}

/// The webhooks of each tenant that has them switched on, and has a namespace.
pub fn webhooks(world: &World, failure_policy: FailurePolicy) -> Vec<Webhooks<'_>> {
    let mut grants = world.grants();
    let of = |home| {
        // It goes into a URL's path, and the tenant can write anything.
        let token = world
            .reported(home, TOKEN_KEY)
            .filter(|token| token.len() == 64 && token.chars().all(|c| c.is_ascii_hexdigit()));
        Some(Webhooks {
            home,
            namespaces: grants.remove(home)?,
            authorities: world.reported(home, CA_KEY)?,
            token,
            failure_policy,
        })
    };
    world.tenants().filter_map(of).collect()
}

/// Makes the installer's objects of one kind exactly the wanted ones.
fn keep_all<K>(live: &ByPlace<K>, wanted: impl Iterator<Item = K>) -> Vec<Change>
where
    K: Resource<DynamicType = ()> + Serialize + Clone + PartialEq,
{
    let mut unwanted = live.clone();
    let mut changes = Vec::new();
    for mut object in wanted {
        let stored = unwanted.remove(&object.name_any());
        if let Some(stored) = &stored {
            let labels = std::mem::take(object.labels_mut());
            object.meta_mut().clone_from(stored.meta());
            object.labels_mut().extend(labels);
        }
        if stored.as_deref() != Some(&object) {
            changes.push(Change::Put(Object::of(&object)));
        }
    }
    // Somebody else's configuration may carry the label too.
    unwanted.retain(|name, object| {
        object.labels().get(label::TENANT).is_some_and(|home| *name == configuration_name(home))
    });
    changes.extend(unwanted.values().map(|object| Change::Delete(Object::of(&**object))));
    changes
}

/// Tells each tenant which namespaces it has been granted, since it may not list them itself.
fn publish(world: &World) -> Vec<Change> {
    let (grants, mut unwanted) = (world.grants(), world.published.clone());
    let mut changes = Vec::new();
    for home in world.tenants() {
        let list: String = grants.get(home).into_iter().flatten().flat_map(|namespace| [namespace, "\n"]).collect();
        if unwanted
            .remove(home)
            .is_none_or(|map| map.data.as_ref().and_then(|data| data.get(GRANTS_KEY)) != Some(&list))
        {
            let labels = Some([(label::TENANT.into(), home.into())].into());
            let metadata = ObjectMeta {
                name: Some(GRANTS_MAP.into()),
                namespace: Some(home.into()),
                labels,
                ..Default::default()
            };
            let map = ConfigMap { metadata, data: Some([(GRANTS_KEY.into(), list)].into()), ..Default::default() };
            changes.push(Change::Impose(Object::of(&map)));
        }
    }
    unwanted.retain(|_, map| map.labels().contains_key(label::TENANT));
    changes.extend(unwanted.values().map(|map| Change::Delete(Object::of(&**map))));
    changes
}
