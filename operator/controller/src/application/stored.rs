//! An app as the operator holds it.

use std::sync::Arc;

use hearth_crds::{
    TextMap,
    application::{SparkApplication, SparkApplicationStatus},
};
use k8s_openapi::api::core::v1::ObjectReference;
use kube::{Resource, core::ObjectMeta};
use serde::Deserialize;
use serde_json::{Value, value::RawValue};

use super::rules::Lifecycle;

/// An app as it comes from the API server. Nothing that an author wrote is decoded yet, so no app can fail a list.
#[derive(Resource, Clone, Debug, Deserialize)]
#[resource(inherit = SparkApplication)]
pub struct RawApp {
    pub metadata: ObjectMeta,
    spec: Option<Box<RawValue>>,
    status: Option<Box<RawValue>>,
}

#[derive(Clone, Debug, Default)]
pub struct App {
    pub name: Arc<str>,
    pub uid: String,
    pub resource_version: String,
    pub generation: i64,
    pub is_deleted: bool,
    pub labels: TextMap,
    /// Kept as text, which is a fraction of the size of the decoded spec, and is needed only to start a run.
    pub spec: Option<Box<RawValue>>,
    pub spec_hash: String,
    pub lifecycle: Lifecycle,
    pub status: SparkApplicationStatus,
    /// Why the status could not be read. Such an app is left alone, since it may have run.
    pub unreadable: Option<String>,
}

impl From<RawApp> for App {
    fn from(RawApp { metadata, spec, status }: RawApp) -> Self {
        let status = status.map(|status| serde_json::from_str::<SparkApplicationStatus>(status.get())).transpose();
        let mut app = Self {
            name: metadata.name.unwrap_or_default().into(),
            uid: metadata.uid.unwrap_or_default(),
            resource_version: metadata.resource_version.unwrap_or_default(),
            generation: metadata.generation.unwrap_or_default(),
            is_deleted: metadata.deletion_timestamp.is_some(),
            labels: metadata.labels.unwrap_or_default(),
            // If these do not decode, neither does the spec, and `resolve` names the field.
            lifecycle: spec.as_ref().and_then(|spec| serde_json::from_str(spec.get()).ok()).unwrap_or_default(),
            spec,
            spec_hash: String::new(),
            unreadable: status.as_ref().err().map(ToString::to_string),
            status: status.ok().flatten().unwrap_or_default(),
        };
        let recorded = app.status.hearth.as_ref().and_then(|own| own.spec_hash.clone());
        let current = recorded.filter(|_| app.status.observed_generation == Some(app.generation));
        app.spec_hash = current.unwrap_or_else(|| hearth_plan::spec_hash(&app.spec()));
        app
    }
}

impl App {
    pub fn spec(&self) -> Value {
        self.spec.as_ref().and_then(|spec| serde_json::from_str(spec.get()).ok()).unwrap_or_default()
    }

    pub fn reference(&self, namespace: &str) -> ObjectReference {
        ObjectReference {
            api_version: Some(SparkApplication::API_VERSION.into()),
            kind: Some(SparkApplication::KIND.into()),
            namespace: Some(namespace.into()),
            name: Some(self.name.to_string()),
            uid: Some(self.uid.clone()),
            ..Default::default()
        }
    }
}
