//! One limit of a quota, and what an app needs of it.

use std::fmt;

use hearth_crds::{
    amount::{Amount, Amounts},
    application::{Charge, PodCharge},
};
use k8s_openapi::api::core::v1::{ResourceQuota, ScopedResourceSelectorRequirement};
use serde::{Deserialize, Serialize};

use crate::requests::amounts;

/// One line of a ResourceQuota, or the tenant's cap on running apps.
#[derive(Clone, Debug, PartialEq, Deserialize, Serialize)]
pub struct Limit {
    /// The ResourceQuota's name. The tenant's cap has none.
    pub quota: Option<String>,
    /// As the quota spells it.
    pub resource: String,
    /// The most that may be used.
    pub hard: Amount,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    scopes: Vec<ScopedResourceSelectorRequirement>,
    /// As a [`Charge`] spells it.
    key: String,
}

/// An app's claim on the room.
#[derive(Clone, Copy, Debug)]
pub struct Demand<'a> {
    /// All that it needs.
    pub charge: &'a Charge,
    /// The part of that which exists already, and so is counted as used.
    pub taken: Taken,
    /// A Spark Connect server never gives its room back, and is not one of the running apps that a tenant caps.
    pub is_server: bool,
}

/// What exists of a run.
#[derive(Clone, Copy, Debug, Default)]
pub struct Taken {
    /// Its driver.
    pub driver: bool,
    /// The objects that come with the driver, a moment after it.
    pub equipment: bool,
    /// Its Services and Ingresses.
    pub exposure: bool,
    /// How many executors are alive.
    pub executors: u32,
}

impl<'a> Demand<'a> {
    /// That of a job of which nothing exists.
    pub fn whole(charge: &'a Charge) -> Self {
        Self { charge, taken: Taken::default(), is_server: false }
    }
}

impl Limit {
    /// Each limit of `quota`, with what Kubernetes counts as used of it.
    pub fn all_of(quota: &ResourceQuota) -> Vec<(Self, Amount)> {
        let (spec, status) = (quota.spec.clone().unwrap_or_default(), quota.status.clone().unwrap_or_default());
        let (in_force, used) = (amounts(status.hard.as_ref()), amounts(status.used.as_ref()));
        let exists =
            |scope_name| ScopedResourceSelectorRequirement { scope_name, operator: "Exists".into(), values: None };
        let mut scopes = spec.scope_selector.and_then(|selector| selector.match_expressions).unwrap_or_default();
        scopes.extend(spec.scopes.into_iter().flatten().map(exists));
        let limits = amounts(spec.hard.as_ref()).into_iter().map(|(resource, wanted)| {
            // After an edit, the API server enforces the old figure until a controller has copied the new one.
            let hard = in_force.get(&resource).map_or(wanted, |old| wanted.min(*old));
            let used = used.get(&resource).copied().unwrap_or_default();
            (
                Self {
                    quota: quota.metadata.name.clone(),
                    key: key(&resource),
                    resource,
                    hard,
                    scopes: scopes.clone(),
                },
                used,
            )
        });
        limits.collect()
    }

    /// The tenant's cap on the apps that run at once.
    pub fn of_running_apps(most: u32) -> Self {
        Self { quota: None, resource: "apps".into(), hard: Amount::ONE * most, scopes: Vec::new(), key: "apps".into() }
    }

    /// What the app has yet to take.
    pub fn need(&self, Demand { charge, taken, is_server }: Demand<'_>) -> Amount {
        if self.quota.is_none() {
            return Amount::ONE * (!is_server).into();
        }
        let executors = charge.executors.saturating_sub(taken.executors);
        self.of_pod(&charge.driver) * (!taken.driver).into()
            + self.of_objects(&charge.objects.driver) * (!taken.equipment).into()
            + self.of_executor(charge) * executors
            + self.of_objects(&charge.objects.exposure) * (!taken.exposure).into()
            + self.of_objects(&charge.objects.first_executor) * (taken.executors == 0).into()
    }

    /// What the app's executors beyond the minimum use.
    pub(super) fn surplus(&self, Demand { charge, taken, .. }: Demand<'_>) -> Amount {
        self.of_executor(charge) * taken.executors.saturating_sub(charge.executors)
    }

    /// Whether only pods that are alive use it, so that a watch of pods can count all of its use.
    pub(super) fn is_of_live_pods(&self) -> bool {
        let is_compute = self.key.starts_with("requests.") || self.key.starts_with("limits.");
        self.resource == "pods" || is_compute && self.key != "requests.storage"
    }

    pub(super) fn of_pod(&self, pod: &PodCharge) -> Amount {
        let amount = if self.key == "count/pods" { Some(Amount::ONE) } else { pod.resources.get(&self.key).copied() };
        amount.filter(|_| self.covers(pod)).unwrap_or_default()
    }

    /// A quota with scopes counts only pods.
    fn of_objects(&self, objects: &Amounts) -> Amount {
        objects.get(&self.key).copied().filter(|_| self.scopes.is_empty()).unwrap_or_default()
    }

    fn of_executor(&self, charge: &Charge) -> Amount {
        self.of_pod(&charge.executor) + self.of_objects(&charge.objects.each_executor)
    }

    /// Whether the quota refuses `pod` for not saying how much of this it uses.
    pub(super) fn is_unset_in(&self, pod: &PodCharge) -> bool {
        pod.unset.contains(&self.key) && self.covers(pod)
    }

    fn covers(&self, pod: &PodCharge) -> bool {
        self.scopes.iter().all(|ScopedResourceSelectorRequirement { scope_name, operator, values }| {
            let is_listed = || values.iter().flatten().any(|class| Some(class) == pod.priority_class.as_ref());
            match (scope_name.as_str(), operator.as_str()) {
                ("PriorityClass", "In") => is_listed(),
                ("PriorityClass", "NotIn") => !is_listed(),
                ("PriorityClass", exists) => pod.priority_class.is_some() == (exists == "Exists"),
                (name, _) => {
                    name.strip_prefix("Not").map_or_else(|| pod.scopes.contains(name), |it| !pod.scopes.contains(it))
                }
            }
        })
    }
}

impl fmt::Display for Limit {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.quota {
            Some(name) => write!(f, "the quota {name}"),
            None => f.write_str("the tenant's quota.maxRunning"),
        }
    }
}

/// Several resources have an older, shorter name.
fn key(resource: &str) -> String {
    match resource {
        "pods" | "services" | "configmaps" | "persistentvolumeclaims" => format!("count/{resource}"),
        "cpu" | "memory" | "ephemeral-storage" => format!("requests.{resource}"),
        _ if resource.starts_with("hugepages-") => format!("requests.{resource}"),
        _ => resource.into(),
    }
}
