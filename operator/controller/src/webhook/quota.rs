//! Refuses at admission what the quota has no room for. The queue has the last word on whatever is let in.

use hearth_crds::{application::State, connect::SparkConnect};
use hearth_plan::{Kind, Plan, quota::Demand};
use kube::ResourceExt;

use super::{Call, application::Subject};
use crate::queue::{Arrival, Summary};

impl Call<'_> {
    /// To the quota, an app that was suspended is a new arrival.
    pub(super) fn resumes(&self, subject: Subject<'_>) -> bool {
        subject.kind == Kind::Application
            && self.request.old_object.as_ref().is_some_and(|old| old.data["spec"]["suspend"] == true)
    }

    pub(super) async fn check_quota(&self, subject: Subject<'_>, plan: &Plan) -> Result<(), String> {
        let Subject { kind, namespace, object } = subject;
        let summary = self.context.summaries.borrow().get(namespace).cloned();
        // The answer tells of the quota, which a caller that is not the API server may have no right to read.
        let Some(summary) = summary.filter(|_| self.is_from_api_server && object.data["spec"]["suspend"] != true)
        else {
            return Ok(());
        };
        let Summary { defaults, .. } = &*summary;
        let before = match self.request.old_object.as_ref().filter(|_| !self.resumes(subject)) {
            None => None,
            Some(old) => match self.plan(Subject { object: old, ..subject }).await {
                Some(Ok(plan)) => Some(plan.charge(defaults)),
                // It may be shrinking.
                _ => return Ok(()),
            },
        };
        let status = &object.data["status"];
        let is_server =
            kind == Kind::Connect || object.owner_references().iter().any(|it| it.kind == SparkConnect::KIND);
        let has_ended = serde_json::from_value(status["applicationState"]["state"].clone()).is_ok_and(State::is_final);
        let charge = plan.charge(defaults);
        let arrival = Arrival {
            demand: Demand { is_server, ..Demand::whole(&charge) },
            before: before.as_ref(),
            holds_room: !has_ended && status["hearth"]["queued"].is_null(),
            starts_now: kind != Kind::Schedule,
        };
        summary
            .admit(self.context.settings().quota_of(namespace), arrival)
            .map_err(|refusal| kind.in_own_terms(&refusal))
    }
}
