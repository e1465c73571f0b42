//! Waiting for room under a quota.

use hearth_crds::application::{Charge, Queued};
use hearth_plan::quota::{Lack, Shortfall};

use super::{Case, Standing, Step, Urgency, draft::Draft};
use crate::queue::{Admission, Ticket, Verdict};

impl Case<'_> {
    /// Nobody overtakes an app whose size is not known, so that is worked out before all else.
    pub(super) fn sizing(self) -> Option<Step> {
        let standing = self.app.standing();
        let claims =
            standing == Standing::Starting || standing == Standing::Running && self.app.status.reservation().is_none();
        (claims && self.is_unsized() && self.observed.setback.is_none()).then_some(Step::Size)
    }

    fn is_unsized(self) -> bool {
        matches!(self.observed.admission, Admission::Governed(..)) && self.observed.admission.sized(self.app).is_none()
    }

    /// What to do in place of starting, unless the app may start.
    pub(super) fn queueing(self) -> Option<Step> {
        let Some((ticket, charge)) = self.observed.admission.sized(self.app) else {
            return self.is_unsized().then_some(Step::Size);
        };
        match (&ticket.verdict, self.drivers().next()) {
            (Verdict::Granted | Verdict::Committed, _) => None,
            (Verdict::Undecided, _) => Some(Step::Rest(None)),
            // The room has gone since this gated driver was created, and what it holds may let another app run.
            (Verdict::Waiting { .. }, Some(driver)) => {
                Some(self.once_confirmed(&driver.name, || Step::DeletePod(driver.clone())))
            }
            (Verdict::Waiting { place, shortfall }, None) => Some(self.wait_in_line(ticket, charge, *place, shortfall)),
        }
    }

    /// Puts the run's reservation in its status.
    pub(super) fn reserve(self, draft: &mut Draft<'_>) {
        if let Some((_, charge)) = self.observed.admission.sized(self.app) {
            draft.reserve(charge);
        }
    }

    fn wait_in_line(self, ticket: &Ticket, charge: &Charge, place: Option<u32>, shortfall: &Shortfall) -> Step {
        let Shortfall { limit, need, lack } = shortfall;
        let said = self.app.status.condition("QuotaReserved").map(|it| it.message.as_str());
        let (reason, message) = match (place, lack) {
            (Some(place), _) => ("Queued", format!("place {place} in the queue: {shortfall}")),
            // What it lacks first changes as jobs come and go, which must not rewrite thousands of apps.
            (None, Lack::Full(_)) => match said.filter(|said| said.starts_with(FAR_BACK) && self.is_charged(charge)) {
                Some(said) => ("Queued", said.into()),
                None => ("Queued", format!("{FAR_BACK}: it needs {need} {} of {limit}", limit.resource)),
            },
            (None, Lack::OutOfReach(_)) => ("Queued", format!("later apps go first: {shortfall}")),
            (None, Lack::TooLarge | Lack::Unset(_)) => ("ExceedsQuota", shortfall.to_string()),
        };
        let draft = self.draft().queue(Queued { place, ..ticket.queued.clone() }, charge, reason, &message);
        match draft.write() {
            Step::WriteStatus(status, _) => {
                Step::WriteStatus(status, if said.is_some() { Urgency::Soon } else { Urgency::AfterStarts })
            }
            rest => rest,
        }
    }

    fn is_charged(self, charge: &Charge) -> bool {
        self.app.status.hearth.as_ref().and_then(|own| own.charge.as_deref()) == Some(charge)
    }
}

const FAR_BACK: &str = "further back in the queue, which `kubectl hearth queue` shows";
