//! What a whole pod asks of a node, as the scheduler counts it.

use std::collections::BTreeMap;

use k8s_openapi::{api::core::v1::Container, apimachinery::pkg::api::resource::Quantity};

use crate::{pod::Draft, syntax::amount};

/// Thousandths of each resource, which is as fine as Kubernetes counts.
#[derive(Clone, Debug, Default)]
pub struct Requests(BTreeMap<String, u128>);

impl Requests {
    pub fn of(pod: &Draft) -> Self {
        let (mut running, mut starting) = (Self::default(), Self::default());
        // An init container runs alone, beside those before it that keep running.
        for container in pod.spec.init_containers.iter().flatten() {
            let with_it = running.clone().plus(&Self::of_container(container), 1);
            if container.restart_policy.as_deref() == Some("Always") {
                running = with_it;
            } else {
                starting = starting.at_least(with_it);
            }
        }
        let containers = pod.spec.containers.iter().chain([&pod.spark]).chain(&pod.sidecars);
        containers.fold(running, |sum, container| sum.plus(&Self::of_container(container), 1)).at_least(starting)
    }

    /// A limit with no request is a request too.
    #[expect(clippy::cast_possible_truncation, clippy::cast_sign_loss)]
    fn of_container(container: &Container) -> Self {
        let entries = container.resources.iter().flat_map(|it| [&it.limits, &it.requests]).flatten().flatten();
        Self(
            entries
                .filter_map(|(name, quantity)| Some((name.clone(), (amount(&quantity.0)? * 1000.0).round() as u128)))
                .collect(),
        )
    }

    pub fn plus(mut self, other: &Self, times: u32) -> Self {
        for (name, amount) in &other.0 {
            let sum = self.0.entry(name.clone()).or_default();
            *sum = sum.saturating_add(amount.saturating_mul(times.into()));
        }
        self
    }

    fn at_least(mut self, other: Self) -> Self {
        for (name, amount) in other.0 {
            let most = self.0.entry(name).or_default();
            *most = amount.max(*most);
        }
        self
    }

    pub fn quantities(&self) -> BTreeMap<String, Quantity> {
        const MEBI: u128 = 1000 << 20;
        let write = |amount: u128| match amount {
            _ if amount.is_multiple_of(MEBI) => format!("{}Mi", amount / MEBI),
            _ if amount.is_multiple_of(1000) => (amount / 1000).to_string(),
            _ => format!("{amount}m"),
        };
        self.0
            .iter()
            .filter(|(_, amount)| **amount > 0)
            .map(|(name, amount)| (name.clone(), Quantity(write(*amount))))
            .collect()
    }
}
