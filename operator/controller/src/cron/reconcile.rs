//! Carries out what `decide` says about a schedule, until it is at rest.

use std::sync::Arc;

use hearth_crds::scheduled::{ScheduledSparkApplication, ScheduledSparkApplicationStatus};
use hearth_plan::{Kind, schedule::run_name};
use jiff::Timestamp;
use tracing::info;

use super::{Case, Step};
use crate::{
    api::{self, Result, call, call_if_present, only_if},
    application::{App, RawApp},
    context::Context,
    events::Notice,
    inputs,
    serving::{Reconciled, Versions, version},
    stored::{Raw, bounded, difference, reference, write_status},
};

/// Past this, others get their turn first.
const MOST_STEPS: usize = 12;

struct Reconcile {
    context: Arc<Context>,
    namespace: Arc<str>,
    case: Case,
    written: Versions,
}

pub async fn reconcile(context: Arc<Context>, namespace: Arc<str>, case: Case) -> Reconciled {
    let mut reconcile = Reconcile { context, namespace, case, written: Versions::default() };
    let outcome = reconcile.take_steps().await;
    Reconciled::new(reconcile.written, outcome)
}

impl Reconcile {
    async fn take_steps(&mut self) -> Result<Option<Timestamp>> {
        for _ in 0..MOST_STEPS {
            let goes_beyond_cache = self.case.hindrance.is_some() || matches!(self.case.check, Some(Err(_)));
            match self.case.decide(Timestamp::now()) {
                Step::Rest(until) => return Ok(until.filter(|_| goes_beyond_cache)),
                Step::Check => self.check().await?,
                Step::Start(tick) => self.start(tick).await?,
                Step::Delete(run) => self.delete(&run).await?,
                Step::WriteStatus(status, skipped) => self.write_status(&status, skipped).await?,
            }
        }
        Ok(None)
    }

    async fn check(&mut self) -> Result<()> {
        let (stored, settings) = (&self.case.schedule.stored, self.context.settings().for_apps(&self.namespace));
        let spec = stored.spec();
        let inputs = inputs::fetch(&self.context.client, &self.namespace, Kind::Schedule.job(&spec)).await?;
        self.case.check =
            Some(Kind::Schedule.resolve(stored.for_plan(&self.namespace, &spec), &settings, &inputs).map(drop));
        Ok(())
    }

    async fn start(&mut self, tick: Timestamp) -> Result<()> {
        let schedule = self.case.schedule.clone();
        let (stored, name) = (&schedule.stored, run_name(&schedule.stored.name, tick));
        let run = |rules: &hearth_plan::schedule::Schedule| {
            rules.run(stored.for_plan(&self.namespace, &stored.spec()), &stored.uid, &name, tick)
        };
        let manifest = match schedule.rules.as_ref().map_err(Clone::clone).and_then(run) {
            Ok(manifest) => manifest,
            Err(finding) => {
                self.case.check = Some(Err(finding));
                return Ok(());
            }
        };
        let run: App = match api::create::<RawApp>(&self.context.client, &self.namespace, &manifest).await {
            Ok(run) => {
                info!(run = name, "created a run");
                self.announce(Notice::normal("RunCreated", format!("Created {name} for {tick}")));
                run.into()
            }
            Err(error) if error.is_conflict() => {
                call(self.context.api::<RawApp>(&self.namespace).get(&name)).await?.into()
            }
            Err(error) => {
                let Some(objection) = error.objection() else { return Err(error) };
                self.case.hindrance = Some(bounded(&format!("the run {name} could not be created: {objection}")));
                return Ok(());
            }
        };
        if run.is_owned_by(&stored.uid) {
            self.written.app = Some(version(&run.resource_version));
            self.case.runs.push(Arc::new(run));
        } else {
            self.case.hindrance = Some(format!("the app {name} exists and is not a run of this schedule; delete it"));
        }
        Ok(())
    }

    async fn delete(&mut self, run: &App) -> Result<()> {
        // A finished run that has been edited since it was seen is no longer history.
        let as_seen = only_if(&run.uid, run.status.state().is_final().then_some(&run.resource_version));
        call_if_present(self.context.api::<RawApp>(&self.namespace).delete(&run.name, &as_seen)).await?;
        self.case.runs.retain(|other| other.uid != run.uid);
        if !run.status.state().is_final() {
            self.announce(Notice::warning("RunReplaced", format!("Deleted {}, which had not finished", run.name)));
        }
        self.written.app = self.written.app.max(Some(version(&run.resource_version) + 1));
        Ok(())
    }

    async fn write_status(
        &mut self,
        status: &ScheduledSparkApplicationStatus,
        skipped: Option<Timestamp>,
    ) -> Result<()> {
        let old = &self.case.schedule.stored;
        let api = self.context.api::<Raw<ScheduledSparkApplication>>(&self.namespace);
        let new = write_status(&api, &old.name, &old.resource_version, difference(&old.status, status)).await?;
        if let Some(tick) = skipped {
            self.context.metrics.missed_ticks.inc();
            self.announce(Notice::warning("RunMissed", format!("Skipped {tick}, which is past its starting deadline")));
        }
        self.case.schedule = Arc::new(new.into());
        self.written.schedule = Some(version(&self.case.schedule.stored.resource_version));
        Ok(())
    }

    fn announce(&self, notice: Notice) {
        let stored = &self.case.schedule.stored;
        self.context
            .events
            .publish(reference::<ScheduledSparkApplication>(&self.namespace, &stored.name, &stored.uid), notice);
    }
}
