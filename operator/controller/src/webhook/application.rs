//! Defaulting and validating a SparkApplication.

use std::time::Duration;

use hearth_crds::{application::SparkApplication, names::VERSION};
use hearth_plan::{App, Inputs, config_maps_needed, defaulted, resolve, spec_hash};
use kube::{ResourceExt, core::DynamicObject};
use serde_json::{Value, json};

use super::{Allowed, Call, Verdict};
use crate::inputs;

/// Well within the time that the API server waits for an answer.
const INPUTS_DEADLINE: Duration = Duration::from_secs(2);

impl Call<'_> {
    pub(super) async fn default_app(&self) -> Allowed {
        let Some((app, namespace)) = self.app() else { return Allowed::default() };
        let spec = &app.data["spec"];
        let settings = self.context.settings().for_apps(namespace);
        let defaulted = self.inputs(namespace, spec).await.and_then(|inputs| defaulted(spec, &settings, &inputs));
        defaulted.map(|after| Allowed::changing(&json!({"spec": spec}), &json!({"spec": after}))).unwrap_or_default()
    }

    pub(super) async fn validate_app(&self) -> Verdict {
        let Some((app, namespace)) = self.app() else {
            let warning = format!(
                "nothing will run this: the tenant's operator, Hearth {VERSION}, does not run a {}",
                self.request.kind.kind
            );
            return Ok(Allowed { patch: None, warnings: vec![warning] });
        };
        let (settings, spec, home) = (self.context.settings(), &app.data["spec"], &self.context.home);
        let mut warnings = Vec::new();
        if !settings.listed(home).includes(namespace) {
            warnings.push(format!("nothing will run this app yet: {namespace} is granted to the tenant {home}, which does not list it; that tenant can run: kubectl hearth namespaces add {namespace} -n {home}"));
        }
        // An app that today's policy would refuse can still be suspended, labelled or given a time to live.
        if self.request.old_object.as_ref().is_none_or(|old| spec_hash(&old.data["spec"]) != spec_hash(spec)) {
            if let Some(inputs) = self.inputs(namespace, spec).await {
                let app = App { name: &app.name_any(), namespace, labels: app.labels(), spec };
                let plan =
                    resolve(app, &settings.for_apps(namespace), &inputs).map_err(|refusal| refusal.to_string())?;
                warnings.extend(plan.warnings.iter().map(ToString::to_string));
            } else {
                warnings.push("the app's ConfigMaps could not be read, so it is checked only when it starts".into());
            }
        }
        Ok(Allowed { patch: None, warnings })
    }

    /// Objects of the other kinds, and of any that a newer installer sends, are let in as they are.
    fn app(&self) -> Option<(&DynamicObject, &str)> {
        let request = &self.request;
        (request.kind.kind == SparkApplication::KIND)
            .then_some((request.object.as_ref()?, request.namespace.as_deref()?))
    }

    /// A refusal can quote a ConfigMap, so none is read for a caller that may have no right to it.
    async fn inputs(&self, namespace: &str, spec: &Value) -> Option<Inputs> {
        if !self.is_from_api_server && !config_maps_needed(spec).is_empty() {
            return None;
        }
        tokio::time::timeout(INPUTS_DEADLINE, inputs::fetch(&self.context.client, namespace, spec)).await.ok()?.ok()
    }
}
