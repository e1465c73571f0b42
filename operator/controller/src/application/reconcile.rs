//! Carries out what `decide` says, step by step, until the app is at rest.

use std::sync::Arc;

use hearth_crds::{application::SparkApplicationStatus, names::START_GATE};
use hearth_plan::Plan;
use jiff::Timestamp;
use k8s_openapi::NamespaceResourceScope;
use kube::{
    Api, Resource,
    api::{DeleteParams, Patch, PatchParams, Preconditions},
};
use serde_json::{Map, Value, json};
use tracing::info;

use super::{
    decide::{Step, Urgency, decide},
    listener::Listener,
    observed::Observed,
    pod::Pod,
    raw_pod::{RawPod, STOP_NOW},
    store::{Versions, version},
    stored::{App, RawApp},
};
use crate::{
    api::{Result, call, call_if_present},
    context::Context,
    events::Notice,
};

/// A rerun from end to end takes about a dozen steps. Past this, other apps get their turn first.
const MOST_STEPS: usize = 24;

pub struct Reconcile {
    pub(super) context: Arc<Context>,
    pub(super) namespace: Arc<str>,
    pub(super) app: Arc<App>,
    pub(super) observed: Observed,
    /// The plan of `app`, once a step has needed it.
    pub(super) plan: Option<Arc<Plan>>,
    written: Versions,
}

pub struct Reconciled {
    pub written: Versions,
    /// The time is set if the app rests for a reason that the store does not show.
    pub outcome: Result<Option<Timestamp>>,
}

impl Reconcile {
    pub fn new(context: Arc<Context>, namespace: Arc<str>, app: Arc<App>, observed: Observed) -> Self {
        Self { context, namespace, app, observed, plan: None, written: Versions::default() }
    }

    /// With `has_waited`, even what could wait for a lull is done now.
    pub async fn run(mut self, has_waited: bool) -> Reconciled {
        let outcome = self.take_steps(has_waited).await;
        Reconciled { written: self.written, outcome }
    }

    async fn take_steps(&mut self, has_waited: bool) -> Result<Option<Timestamp>> {
        let settings = self.context.settings();
        for _ in 0..MOST_STEPS {
            let may_wait = !has_waited && !self.context.lull.is_now() && !self.observed.goes_beyond_cache();
            match decide(&self.app, &self.observed, &settings, Timestamp::now()) {
                Step::Rest(until) => return Ok(until.filter(|_| self.observed.goes_beyond_cache())),
                Step::Expose(_, Urgency::InALull) | Step::WriteStatus(_, Urgency::InALull) if may_wait => break,
                Step::Confirm { pod } => self.confirm(&pod).await?,
                Step::CreateDriver(run) => self.create_driver(&run).await?,
                Step::Equip(run, driver) => self.equip(&run, &driver).await?,
                Step::WriteStatus(status, _) => self.write_status(&status).await?,
                Step::LiftGate(driver) => self.lift_gate(&driver).await?,
                Step::Expose(run, _) => self.expose(&run).await,
                Step::ReadLog(driver) => self.read_log(&driver).await,
                Step::ReadWarning(pod) => self.read_warning(&pod).await,
                Step::Release(attachments) => self.release(&attachments).await?,
                Step::StopPod(pod) => self.patch_pod(&pod, json!({"activeDeadlineSeconds": STOP_NOW})).await?,
                Step::DeletePod(pod) => self.delete_pod(&pod).await?,
                Step::DeleteApp => return self.delete_app().await.map(|()| None),
            }
        }
        Ok(None)
    }

    pub(super) fn api<K: Resource<DynamicType = (), Scope = NamespaceResourceScope>>(&self) -> Api<K> {
        Api::namespaced(self.context.client.clone(), &self.namespace)
    }

    pub(super) fn announce(&self, notice: Notice) {
        self.context.events.publish(self.app.reference(&self.namespace), notice);
    }

    pub(super) fn wrote(&mut self, pod: RawPod) {
        let pod = Pod::from(pod);
        self.written.pod = Some(version(&pod.resource_version));
        self.observed.update(&pod.name.clone(), Some(pod));
    }

    /// The pod is read first, so that the status is at least as new as the pod that it is compared with.
    async fn confirm(&mut self, name: &str) -> Result<()> {
        let pod = call_if_present(self.api::<RawPod>().get(name)).await?;
        let app = App::from(call(self.api::<RawApp>().get(&self.app.name)).await?);
        if app.resource_version == self.app.resource_version {
            self.observed.is_confirmed = true;
        } else {
            self.written.app = Some(version(&app.resource_version));
            self.observed.keep_only_pods();
            (self.app, self.plan) = (Arc::new(app), None);
        }
        self.observed.update(name, pod.map(Pod::from));
        Ok(())
    }

    /// The one place where a status is written. It sends only what changed, so a newer release's fields stay.
    async fn write_status(&mut self, status: &SparkApplicationStatus) -> Result<()> {
        let mut change = merge_patch(&json!(self.app.status), json!(status));
        // The schema requires it, and it is not stored yet when both statuses have it empty.
        change.entry("driverInfo").or_insert(json!({}));
        let patch = Patch::Merge(json!({"metadata": {"resourceVersion": self.app.resource_version}, "status": change}));
        let stored = call(self.api::<RawApp>().patch_status(&self.app.name, &PatchParams::default(), &patch)).await?;

        if status.state() != self.app.status.state() {
            info!(state = %status.state(), error = status.error_message(), "changed state");
        }
        let listeners: [&dyn Listener; 2] = [&self.context.events, &*self.context.metrics];
        for listener in listeners {
            listener.changed(&self.app.reference(&self.namespace), &self.app.status, status);
        }
        self.observed.note_written(&self.app.status, status);
        self.app = Arc::new(stored.into());
        self.written.app = Some(version(&self.app.resource_version));
        Ok(())
    }

    /// Others' gates stay.
    async fn lift_gate(&mut self, driver: &Pod) -> Result<()> {
        self.patch_pod(driver, json!({"schedulingGates": [{"name": START_GATE, "$patch": "delete"}]})).await
    }

    /// A UID cannot change, so with the UID in it the patch fails on any other pod of that name.
    async fn patch_pod(&mut self, pod: &Pod, spec: Value) -> Result<()> {
        let patch = Patch::Strategic(Value::from_iter([("metadata", json!({"uid": pod.uid})), ("spec", spec)]));
        let patched = call(self.api::<RawPod>().patch(&pod.name, &PatchParams::default(), &patch)).await?;
        self.wrote(patched);
        Ok(())
    }

    async fn delete_pod(&mut self, pod: &Pod) -> Result<()> {
        // A gated pod is a stray only as it was seen: another leader may have let it run since.
        let only_if = only_if(&pod.uid, pod.is_gated.then_some(&pod.resource_version));
        let answer = call_if_present(self.api::<RawPod>().delete(&pod.name, &only_if)).await?;
        match answer.and_then(|pod_or_status| pod_or_status.either(Some, |_| None)) {
            Some(going) => self.wrote(going),
            None => self.observed.update(&pod.name, None),
        }
        Ok(())
    }

    /// The version is a precondition because an edit, such as a longer time to live, may have come first.
    async fn delete_app(&mut self) -> Result<()> {
        let only_if = only_if(&self.app.uid, Some(&self.app.resource_version));
        call_if_present(self.api::<RawApp>().delete(&self.app.name, &only_if)).await?;
        self.written.app = Some(version(&self.app.resource_version) + 1);
        info!("deleted, as its time to live is over");
        Ok(())
    }
}

pub(super) fn only_if(uid: &str, resource_version: Option<&String>) -> DeleteParams {
    DeleteParams::default()
        .preconditions(Preconditions { uid: Some(uid.into()), resource_version: resource_version.cloned() })
}

/// The JSON merge patch that turns the object `old` into the object `new`.
fn merge_patch(old: &Value, new: Value) -> Map<String, Value> {
    let Value::Object(new) = new else { return Map::new() };
    let removed = old.as_object().into_iter().flatten().filter(|(name, _)| !new.contains_key(*name));
    let mut patch: Map<_, _> = removed.map(|(name, _)| (name.clone(), Value::Null)).collect();
    for (name, value) in new.into_iter().filter(|(name, value)| old.get(name) != Some(value)) {
        let value = if value.is_object() { merge_patch(&old[&name], value).into() } else { value };
        patch.insert(name, value);
    }
    patch
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_patch_holds_only_what_changed() {
        let old = json!({"same": 1, "gone": 2, "inner": {"same": 1, "gone": 2}, "list": [1]});
        let new = json!({"same": 1, "inner": {"same": 1, "new": {"a": 3}}, "list": [1, 2]});
        let expected = json!({"gone": null, "inner": {"gone": null, "new": {"a": 3}}, "list": [1, 2]});
        assert_eq!(Value::from(merge_patch(&old, new)), expected);
    }
}
