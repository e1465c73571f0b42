//! What the queue knows of one app, and tells `decide`.

use std::sync::Arc;

use hearth_crds::application::{Charge, Queued};
use hearth_plan::quota::{ContainerDefaults, Shortfall};
use internment::ArcIntern;
use jiff::Timestamp;

use crate::{
    application::{App, Standing},
    stored::as_stored,
};

#[derive(Clone, Debug, Default)]
pub enum Admission {
    /// The namespace has no queue.
    #[default]
    Open,
    Governed(Arc<ContainerDefaults>, Option<Ticket>),
}

#[derive(Clone, Debug)]
pub struct Ticket {
    pub turn: Turn,
    pub queued: Queued,
    /// Apps that are alike share one, which keeps a pass over thousands of them within the processor's cache.
    pub charge: Option<ArcIntern<Charge>>,
    pub verdict: Verdict,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Verdict {
    Undecided,
    Waiting {
        place: Option<u32>,
        shortfall: Shortfall,
    },
    /// It may start, unless a later pass says otherwise first.
    Granted,
    /// It may have started, so it keeps its room whatever happens.
    Committed,
}

/// One run of one spec. A ticket is good for no other.
#[derive(Clone, Debug)]
pub struct Turn {
    uid: String,
    run: i64,
    spec_hash: String,
}

/// What a reconcile has found an app to cost.
pub struct Sizing {
    pub turn: Turn,
    pub defaults: Arc<ContainerDefaults>,
    pub charge: ArcIntern<Charge>,
}

impl Sizing {
    pub fn new(app: &App, defaults: Arc<ContainerDefaults>, charge: Charge) -> Self {
        Self { turn: Turn::of(app), defaults, charge: ArcIntern::new(charge) }
    }
}

impl Admission {
    /// The ticket for the run that `app` is at, with its charge, once that is known.
    pub fn sized(&self, app: &App) -> Option<(&Ticket, &Charge)> {
        let Self::Governed(_, Some(ticket)) = self else { return None };
        Some((ticket, ticket.charge.as_deref()?)).filter(|_| ticket.turn.is_of(app))
    }
}

impl Ticket {
    /// A later run joins at the back, or an app that always restarts would always be the oldest.
    pub(super) fn new(app: &App, now: Timestamp) -> Self {
        let turn = Turn::of(app);
        let queued = app.status.hearth.as_ref().and_then(|own| own.queued.clone()).unwrap_or_else(|| Queued {
            since: Some(as_stored(if turn.run == 1 { app.created } else { now })),
            ticket: app.resource_version.parse().unwrap_or(0),
            place: None,
        });
        Self { turn, queued, charge: None, verdict: Verdict::Undecided }
    }

    pub(super) fn forget_size(&mut self) {
        self.charge = None;
        if !matches!(self.verdict, Verdict::Waiting { .. }) {
            self.verdict = Verdict::Undecided;
        }
    }
}

impl Turn {
    fn of(app: &App) -> Self {
        Self { uid: app.uid.clone(), run: run_of(app).unwrap_or(0), spec_hash: app.spec_hash.clone() }
    }

    pub(super) fn is_of(&self, app: &App) -> bool {
        run_of(app) == Some(self.run) && self.uid == app.uid && self.spec_hash == app.spec_hash
    }
}

/// The run that needs a ticket: the next, or the one under way until its status has its charge.
fn run_of(app: &App) -> Option<i64> {
    let last = app.status.hearth.as_ref().map_or(0, |own| own.run);
    match app.standing() {
        Standing::Starting | Standing::Retrying => Some(last.saturating_add(1)),
        Standing::Running if app.status.reservation().is_none() => Some(last),
        Standing::Running | Standing::Idle => None,
    }
}
