//! Defaulting an app, and validating an object of any of the three kinds.

use std::time::Duration;

use hearth_crds::names::VERSION;
use hearth_plan::{App, Finding, Inputs, Kind, Plan, config_maps_needed, defaulted, spec_hash};
use kube::{ResourceExt, core::DynamicObject};
use serde_json::{Value, json};

use super::{Allowed, Call, Verdict};
use crate::inputs;

/// Well within the time that the API server waits for an answer.
const INPUTS_DEADLINE: Duration = Duration::from_secs(2);

/// The object of a request.
#[derive(Clone, Copy)]
pub(super) struct Subject<'a> {
    pub kind: Kind,
    pub namespace: &'a str,
    pub object: &'a DynamicObject,
}

impl Call<'_> {
    /// The other kinds get their defaults in the apps that they create.
    pub(super) async fn default_app(&self) -> Allowed {
        let Some(app) = self.subject().filter(|it| it.kind == Kind::Application) else { return Allowed::default() };
        let spec = &app.object.data["spec"];
        let settings = self.context.settings().for_apps(app.namespace);
        let defaulted = self.inputs(app).await.and_then(|inputs| defaulted(spec, &settings, &inputs));
        defaulted.map(|after| Allowed::changing(&json!({"spec": spec}), &json!({"spec": after}))).unwrap_or_default()
    }

    pub(super) async fn validate(&self) -> Verdict {
        let Some(subject @ Subject { namespace, .. }) = self.subject() else {
            let warning = format!(
                "nothing will run this: the tenant's operator, Hearth {VERSION}, does not run a {}",
                self.request.kind.kind
            );
            return Ok(Allowed { patch: None, warnings: vec![warning] });
        };
        let (home, mut warnings) = (&self.context.home, Vec::new());
        if !self.context.settings().listed(home).includes(namespace) {
            warnings.push(format!("nothing will run this app yet: {namespace} is granted to the tenant {home}, which does not list it; that tenant can run: kubectl hearth namespaces add {namespace} -n {home}"));
        }
        // What today's policy would refuse can still be suspended, labelled or given a time to live.
        if self.request.old_object.as_ref().is_none_or(|old| subject.differs_from(old)) {
            match self.plan(subject).await {
                Some(plan) => {
                    let plan = plan.map_err(|refusal| refusal.to_string())?;
                    self.check_quota(subject, &plan).await?;
                    warnings.extend(plan.warnings.iter().map(ToString::to_string));
                }
                None => {
                    warnings.push("the app's ConfigMaps could not be read, so it is checked only when it starts".into())
                }
            }
        } else if self.resumes(subject)
            && let Some(Ok(plan)) = self.plan(subject).await
        {
            self.check_quota(subject, &plan).await?;
        }
        Ok(Allowed { patch: None, warnings })
    }

    /// `None` if its inputs cannot be had.
    pub(super) async fn plan(&self, subject: Subject<'_>) -> Option<Result<Plan, Finding>> {
        let Subject { kind, namespace, object } = subject;
        let app = App { name: &object.name_any(), namespace, labels: object.labels(), spec: &object.data["spec"] };
        let inputs = self.inputs(subject).await?;
        Some(kind.resolve(app, &self.context.settings().for_apps(namespace), &inputs))
    }

    /// Objects of a kind that only a newer installer knows are let in as they are.
    fn subject(&self) -> Option<Subject<'_>> {
        let request = &self.request;
        Some(Subject {
            kind: Kind::named(&request.kind.kind)?,
            namespace: request.namespace.as_deref()?,
            object: request.object.as_ref()?,
        })
    }

    /// A refusal can quote a ConfigMap, so none is read for a caller that may have no right to it.
    async fn inputs(&self, Subject { kind, namespace, object }: Subject<'_>) -> Option<Inputs> {
        let job = kind.job(&object.data["spec"]);
        if !self.is_from_api_server && !config_maps_needed(job).is_empty() {
            return None;
        }
        tokio::time::timeout(INPUTS_DEADLINE, inputs::fetch(&self.context.client, namespace, job)).await.ok()?.ok()
    }
}

impl Subject<'_> {
    fn differs_from(self, old: &DynamicObject) -> bool {
        let essence = |object: &DynamicObject| {
            let mut spec = object.data["spec"].clone();
            spec.as_object_mut().and_then(|fields| fields.remove("suspend"));
            if self.kind == Kind::Application { Value::from(spec_hash(&spec)) } else { spec }
        };
        essence(self.object) != essence(old)
    }
}
