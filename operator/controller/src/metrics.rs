//! Prometheus metrics. Every label has few values, and a namespace's series go when it is released.

use hearth_crds::application::State;
use prometheus_client::{
    encoding::text::encode,
    metrics::{counter::Counter, family::Family, gauge::Gauge},
    registry::Registry,
};

type By<M> = Family<[(&'static str, String); 1], M>;

#[derive(Default)]
pub struct Metrics {
    registry: Registry,
    reloads: By<Counter>,
    pub settings_are_current: Gauge,
    served: By<Gauge>,
    watch_syncs: By<Counter>,
    watch_errors: By<Counter>,
    admissions: By<Counter>,
    transitions: By<Counter>,
    pub certificate_expiry: Gauge,
    pub is_leader: Gauge,
    tasks: Gauge,
}

/// The series of one namespace.
pub struct NamespaceMetrics {
    pub served: Gauge,
    pub watch_syncs: Counter,
    pub watch_errors: Counter,
}

impl Metrics {
    pub fn new() -> Self {
        let mut this = Self::default();
        let all = this.registry.sub_registry_with_prefix("hearth");
        all.register("settings_reloads", "Edits of the settings, by whether they were applied", this.reloads.clone());
        all.register(
            "settings_current",
            "1 while the latest settings are wholly in force",
            this.settings_are_current.clone(),
        );
        all.register("namespace_served", "1 while a listed namespace is granted and watched", this.served.clone());
        all.register(
            "namespace_watch_syncs",
            "Times that a namespace's watches were opened and filled",
            this.watch_syncs.clone(),
        );
        all.register("namespace_watch_errors", "Failures to watch a namespace or its grant", this.watch_errors.clone());
        all.register("admissions", "Answers of the webhooks", this.admissions.clone());
        all.register(
            "certificate_expiry_timestamp_seconds",
            "When this replica's webhook certificate ends",
            this.certificate_expiry.clone(),
        );
        all.register("app_transitions", "Times that an app has entered a state", this.transitions.clone());
        all.register("leader", "1 on the replica that runs apps", this.is_leader.clone());
        all.register("tasks", "Asynchronous tasks that are alive", this.tasks.clone());
        for result in ["applied", "rejected"] {
            this.reloads.get_or_create(&[("result", result.into())]).get();
        }
        for state in State::ALL {
            this.transitions.get_or_create(&[("state", state.to_string())]).get();
        }
        for result in ["allowed", "denied"] {
            this.admissions.get_or_create(&[("result", result.into())]).get();
        }
        this
    }

    pub fn count_reload(&self, is_applied: bool) {
        self.reloads.get_or_create(&[("result", if is_applied { "applied" } else { "rejected" }.into())]).inc();
    }

    pub fn count_admission(&self, is_allowed: bool) {
        self.admissions.get_or_create(&[("result", if is_allowed { "allowed" } else { "denied" }.into())]).inc();
    }

    pub fn count_transition(&self, state: State) {
        self.transitions.get_or_create(&[("state", state.to_string())]).inc();
    }

    pub fn add_namespace(&self, name: &str) -> NamespaceMetrics {
        let label = [("namespace", name.into())];
        NamespaceMetrics {
            served: self.served.get_or_create_owned(&label),
            watch_syncs: self.watch_syncs.get_or_create_owned(&label),
            watch_errors: self.watch_errors.get_or_create_owned(&label),
        }
    }

    pub fn remove_namespace(&self, name: &str) {
        let label = [("namespace", name.into())];
        self.served.remove(&label);
        self.watch_syncs.remove(&label);
        self.watch_errors.remove(&label);
    }

    pub fn text(&self) -> String {
        self.tasks.set(tokio::runtime::Handle::current().metrics().num_alive_tasks().try_into().unwrap_or(i64::MAX));
        let mut text = String::new();
        _ = encode(&mut text, &self.registry);
        text
    }
}
