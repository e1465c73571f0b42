//! How much of each limit is left, and who gets it.

use std::{fmt, sync::Arc};

use hearth_crds::{amount::Amount, application::PodCharge};
use serde::{Deserialize, Serialize};

use super::{Demand, Limit, Taken};
use crate::Role;

/// A namespace's limits, and the claims on them. Count its pods and reservations, and then offer it to the queue.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize)]
#[serde(transparent)]
pub struct Room(Vec<Line>);

/// The claims on one limit.
#[derive(Clone, Debug, PartialEq, Deserialize, Serialize)]
pub struct Line {
    /// The limit.
    pub limit: Arc<Limit>,
    /// What admitted apps have reserved and not yet taken.
    pub reserved: Amount,
    /// What the quota's status says is used, and what the pods that have been seen use. Either may lag behind.
    reported: Amount,
    counted: Amount,
    /// What is kept for apps that wait, so that later ones cannot starve them.
    promised: Amount,
    /// What no job's end will free, of what live pods use.
    lasting: Amount,
    /// What jobs have taken, and will give back.
    lent: Amount,
    /// An app that waits lacks this, and so has the first claim on it.
    is_contested: bool,
}

/// Why an app cannot start.
#[derive(Clone, Debug, PartialEq)]
pub struct Shortfall {
    /// The limit that stands in its way.
    pub limit: Arc<Limit>,
    /// What it needs of that.
    pub need: Amount,
    /// What is wrong.
    pub lack: Lack,
}

/// What is wrong.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Lack {
    /// A container of this role does not say how much it uses.
    Unset(Role),
    /// The whole limit is too small.
    TooLarge,
    /// Too little would be free if every job ended: this much, where that is told.
    OutOfReach(Option<Amount>),
    /// Only this much is free, and not kept for an app ahead of it.
    Full(Amount),
}

impl Line {
    /// What exists.
    pub fn used(&self) -> Amount {
        self.reported.max(self.counted)
    }

    /// What the next app could have.
    pub fn free(&self) -> Amount {
        self.limit.hard - (self.used() + self.reserved + self.promised)
    }

    fn within_reach(&self) -> Amount {
        self.limit.hard - if self.limit.is_of_live_pods() { self.lasting } else { self.reported - self.lent }
    }

    /// What keeps `demand` from this limit, if anything does.
    pub fn shortfall(&self, demand: Demand<'_>) -> Option<Shortfall> {
        let whole = self.limit.need(Demand { taken: Taken::default(), ..demand });
        let pods = [(Role::Driver, &demand.charge.driver), (Role::Executor, &demand.charge.executor)];
        let lack = if let Some((role, _)) = pods.iter().find(|(_, pod)| self.limit.is_unset_in(pod)) {
            Lack::Unset(*role)
        } else if whole > self.limit.hard && self.limit.quota.is_some() {
            Lack::TooLarge
        } else if self.limit.need(demand) <= self.free() {
            return None;
        } else if whole > self.within_reach() && self.limit.quota.is_some() {
            Lack::OutOfReach(Some(self.within_reach()))
        } else {
            Lack::Full(self.free())
        };
        Some(Shortfall { limit: self.limit.clone(), need: whole, lack })
    }
}

impl Room {
    /// Starts from each limit, with what its quota says is used.
    pub fn new(limits: impl IntoIterator<Item = (Limit, Amount)>) -> Self {
        let line = |(limit, reported)| Line {
            limit: Arc::new(limit),
            reported,
            reserved: Amount::ZERO,
            counted: Amount::ZERO,
            promised: Amount::ZERO,
            lasting: Amount::ZERO,
            lent: Amount::ZERO,
            is_contested: false,
        };
        Self(limits.into_iter().map(line).collect())
    }

    /// Each limit, with the claims on it.
    pub fn lines(&self) -> &[Line] {
        &self.0
    }

    /// Counts pods that are alive. Those that are not a job's are taken to stay.
    pub fn count(&mut self, pod: &PodCharge, times: u32, is_of_job: bool) {
        for line in &mut self.0 {
            let amount = line.limit.of_pod(pod) * times;
            line.counted += amount;
            line.lasting += amount * (!is_of_job).into();
        }
    }

    /// Counts an app that has been admitted, whether or not it still fits.
    pub fn reserve(&mut self, demand: Demand<'_>) {
        for line in &mut self.0 {
            let untaken = line.limit.need(demand);
            line.reserved += untaken;
            if demand.is_server {
                line.lasting += untaken;
            } else {
                line.lent += line.limit.need(Demand::whole(demand.charge)) - untaken + line.limit.surplus(demand);
            }
        }
    }

    /// The worst of what keeps `demand` from starting now.
    pub fn shortfall(&self, demand: Demand<'_>) -> Option<Shortfall> {
        Shortfall::worst(self.0.iter().filter_map(|line| line.shortfall(demand)))
    }

    /// Offers the room to the next app of the queue, which is admitted if it fits.
    ///
    /// The first app that lacks a resource is promised all that it needs, so a later app starts only with what it
    /// does not need. One that no job's end would let in is promised nothing, and so blocks nobody.
    pub fn offer(&mut self, demand: Demand<'_>) -> Result<(), Shortfall> {
        let Some(shortfall) = self.shortfall(demand) else {
            self.reserve(demand);
            return Ok(());
        };
        let lacks = |line: &Line| line.limit.need(demand) > line.free();
        if matches!(shortfall.lack, Lack::Full(_)) && !self.0.iter().any(|line| line.is_contested && lacks(line)) {
            for line in &mut self.0 {
                line.is_contested |= lacks(line);
                line.promised += line.limit.need(demand);
            }
        }
        Err(shortfall)
    }
}

impl Shortfall {
    /// The first of the worst kind.
    pub fn worst(all: impl Iterator<Item = Self>) -> Option<Self> {
        all.min_by_key(|it| match it.lack {
            Lack::Unset(_) => 0,
            Lack::TooLarge => 1,
            Lack::OutOfReach(_) => 2,
            Lack::Full(_) => 3,
        })
    }

    /// Whether only a change to the app or to the quota can mend it.
    pub fn is_hopeless(&self) -> bool {
        matches!(self.lack, Lack::Unset(_) | Lack::TooLarge)
    }
}

impl fmt::Display for Shortfall {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { limit, need, lack } = self;
        let Limit { resource, hard, .. } = &**limit;
        match lack {
            Lack::Full(_) if limit.quota.is_none() => write!(f, "{limit} lets {hard} apps run at once"),
            Lack::Full(free) => write!(f, "it needs {need} {resource}, and {limit} has {free} of {hard} free"),
            Lack::OutOfReach(most) => {
                let most = most.map_or("less".into(), |most| format!("only {most}"));
                let mend = if limit.is_of_live_pods() {
                    ""
                } else {
                    "; a finished app keeps some objects until it is deleted"
                };
                write!(
                    f,
                    "it needs {need} {resource}, and {limit} would have {most} of {hard} free if every job ended{mend}"
                )
            }
            Lack::TooLarge => write!(
                f,
                "it needs {need} {resource}, and the limit of {limit} is {hard}; ask for fewer or smaller executors, or have the quota raised"
            ),
            Lack::Unset(role) => {
                let field =
                    if resource == "limits.cpu" { format!("spec.{role}.coreLimit and ") } else { String::new() };
                write!(
                    f,
                    "{limit} counts {resource}, which a container of the {role} does not set; set {field}the resources of each sidecar and init container, or add a LimitRange"
                )
            }
        }
    }
}
