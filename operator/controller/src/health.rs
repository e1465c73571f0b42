//! What the probes say.

use std::{
    sync::{Arc, Mutex, MutexGuard, PoisonError},
    time::Duration,
};

use ahash::AHashMap;
use tokio::time::Instant;

/// How often a sentinel is sent through each namespace's work.
pub const SENTINEL_PERIOD: Duration = Duration::from_secs(10);
/// A sentinel makes no request, so no outage delays it. One that is this late is stuck behind a bug.
const WEDGED_AFTER: Duration = Duration::from_mins(1);

#[derive(Default)]
pub struct Health(Mutex<Facts>);

#[derive(Default)]
struct Facts {
    /// When each served namespace last saw its sentinel come out.
    sentinels: AHashMap<Arc<str>, Instant>,
    admission: Admission,
}

/// Whether this replica can answer the API server.
#[derive(Clone, Copy, Default)]
pub enum Admission {
    #[default]
    NotYet,
    /// It has a certificate, which ends at this time.
    Until(Instant),
    SwitchedOff,
}

impl Health {
    pub fn note_sentinel(&self, namespace: &Arc<str>) {
        self.facts().sentinels.insert(namespace.clone(), Instant::now());
    }

    pub fn forget(&self, namespace: &str) {
        self.facts().sentinels.remove(namespace);
    }

    pub fn note_admission(&self, admission: Admission) {
        self.facts().admission = admission;
    }

    pub fn liveness(&self) -> Result<(), String> {
        match self.facts().sentinels.iter().find(|(_, seen)| seen.elapsed() > WEDGED_AFTER) {
            Some((namespace, seen)) => {
                Err(format!("nothing has passed through the work of {namespace} for {} s", seen.elapsed().as_secs()))
            }
            None => Ok(()),
        }
    }

    pub fn readiness(&self) -> Result<(), String> {
        match self.facts().admission {
            Admission::NotYet => Err("the webhooks have no certificate yet".into()),
            Admission::Until(end) if end <= Instant::now() => Err("the webhooks' certificate has expired".into()),
            Admission::Until(_) | Admission::SwitchedOff => Ok(()),
        }
    }

    fn facts(&self) -> MutexGuard<'_, Facts> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test(start_paused = true)]
    async fn a_replica_is_ready_only_while_it_has_a_certificate() {
        let health = Health::default();
        assert_eq!(health.readiness().unwrap_err(), "the webhooks have no certificate yet");
        health.note_admission(Admission::Until(Instant::now() + Duration::from_secs(5)));
        assert_eq!(health.readiness(), Ok(()));
        tokio::time::advance(Duration::from_secs(5)).await;
        assert_eq!(health.readiness().unwrap_err(), "the webhooks' certificate has expired");
    }
}
