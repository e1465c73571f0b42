//! Everything that `install` writes.

use hearth_crds::names::{VERSION, label};
use kube::{
    Api, Client, Resource, ResourceExt,
    api::{ApiResource, DynamicObject, ObjectMeta},
};
use semver::Version;
use serde::Serialize;

use crate::roles;

/// An object of any kind, with what it takes to address it.
#[derive(Clone)]
pub struct Object {
    pub resource: ApiResource,
    pub body: DynamicObject,
}

impl Object {
    pub fn of<K: Resource<DynamicType = ()> + Serialize>(object: &K) -> Self {
        let body =
            serde_json::to_value(object).and_then(serde_json::from_value).expect("a Kubernetes type is an object");
        Self { resource: ApiResource::erase::<K>(&()), body }
    }

    pub fn api(&self, client: &Client) -> Api<DynamicObject> {
        match self.body.namespace() {
            Some(namespace) => Api::namespaced_with(client.clone(), &namespace, &self.resource),
            None => Api::all_with(client.clone(), &self.resource),
        }
    }

    pub fn name(&self) -> String {
        self.body.name_any()
    }
}

impl std::fmt::Display for Object {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{}/{}", self.resource.kind.to_lowercase(), self.name())
    }
}

/// What tenants depend on: the CRDs and the ClusterRoles.
pub fn foundation() -> Vec<Object> {
    let (definitions, roles) = (hearth_crds::definitions::all(), roles::shared());
    definitions.iter().map(Object::of).chain(roles.iter().map(Object::of)).collect()
}

pub fn metadata(name: &str) -> ObjectMeta {
    let labels = [(label::VERSION.into(), VERSION.into())];
    ObjectMeta { name: Some(name.into()), labels: Some(labels.into()), ..Default::default() }
}

/// The release that wrote `object`, if it is later than this one.
pub fn newer_release(object: &impl Resource) -> Option<&str> {
    object.labels().get(label::VERSION).map(String::as_str).filter(|release| is_newer(release))
}

pub fn is_newer(release: &str) -> bool {
    Version::parse(release).ok() > Version::parse(VERSION).ok()
}
