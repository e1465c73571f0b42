//! A tenant's settings, read from the two keys of the ConfigMap `hearth`.

use std::{collections::BTreeMap, num::NonZero, time::Duration};

use config::{Config, File, FileFormat};
use hearth_crds::{
    application::{Deadlines, Retain},
    names::{HAND_SETTINGS, HELM_SETTINGS},
    tenant::Listed,
};
use hearth_plan::{Policy, Ui};
use serde::{Deserialize, Deserializer, Serialize, de::Error};
use serde_json::Value;
use tracing::level_filters::LevelFilter;

#[derive(Clone, Debug, PartialEq, Deserialize)]
#[serde(rename_all = "camelCase", default, deny_unknown_fields)]
pub struct Settings {
    /// The tenant's home, if absent.
    #[serde(deserialize_with = "present")]
    pub namespaces: Option<Listed>,
    pub hot_reload: bool,
    /// Whether a listed namespace that cannot be watched keeps the operator from starting.
    pub strict_startup: bool,
    #[serde(deserialize_with = "log_level")]
    pub log_level: LevelFilter,
    pub concurrency: Concurrency,
    pub http: Http,
    pub webhook: Webhook,
    pub leader_election: LeaderElection,
    pub app_defaults: AppDefaults,
    /// Whether a failed job's exception is copied from its log into its status.
    pub log_excerpt: bool,
    pub ui: Ui,
    pub batch_scheduler: Option<String>,
    pub policy: Policy,
    pub namespace_policies: BTreeMap<String, Policy>,
}

#[derive(Clone, Debug, PartialEq, Deserialize)]
#[serde(rename_all = "camelCase", default, deny_unknown_fields)]
pub struct Concurrency {
    pub total: NonZero<u16>,
    pub per_namespace: NonZero<usize>,
}

#[derive(Clone, Debug, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Http {
    pub port: u16,
}

#[derive(Clone, Debug, PartialEq, Deserialize)]
#[serde(rename_all = "camelCase", default, deny_unknown_fields)]
pub struct Webhook {
    pub enabled: bool,
    pub port: u16,
    #[serde(deserialize_with = "seconds")]
    certificate_lifetime_seconds: u32,
}

#[derive(Clone, Debug, PartialEq, Deserialize)]
#[serde(rename_all = "camelCase", default, deny_unknown_fields)]
pub struct LeaderElection {
    #[serde(deserialize_with = "seconds")]
    pub lease_seconds: u16,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(rename_all = "camelCase", default, deny_unknown_fields)]
pub struct AppDefaults {
    pub time_to_live_seconds: Option<u32>,
    #[serde(deserialize_with = "hearth_plan::strictly")]
    pub deadlines: Deadlines,
    pub infrastructure_retries: u16,
    pub retain_driver: Retain,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            namespaces: None,
            hot_reload: true,
            strict_startup: false,
            log_level: LevelFilter::INFO,
            concurrency: Concurrency::default(),
            http: Http::default(),
            webhook: Webhook::default(),
            leader_election: LeaderElection::default(),
            app_defaults: AppDefaults::default(),
            log_excerpt: true,
            ui: Ui::default(),
            batch_scheduler: None,
            policy: Policy::default(),
            namespace_policies: BTreeMap::new(),
        }
    }
}

impl Default for Concurrency {
    fn default() -> Self {
        const { Self { total: NonZero::new(32).unwrap(), per_namespace: NonZero::new(16).unwrap() } }
    }
}

impl Default for Http {
    fn default() -> Self {
        Self { port: 8080 }
    }
}

impl Default for Webhook {
    fn default() -> Self {
        // The firewall of a private GKE cluster lets the API server reach only 443 and this.
        Self { enabled: true, port: 10250, certificate_lifetime_seconds: 7 * 24 * 3600 }
    }
}

impl Default for LeaderElection {
    fn default() -> Self {
        Self { lease_seconds: 15 }
    }
}

impl Webhook {
    pub fn certificate_lifetime(&self) -> Duration {
        Duration::from_secs(self.certificate_lifetime_seconds.into())
    }
}

impl Settings {
    pub fn for_apps(&self, namespace: &str) -> hearth_plan::Settings {
        let own = self.namespace_policies.get(namespace);
        hearth_plan::Settings {
            policy: own.map_or_else(|| self.policy.clone(), |own| self.policy.under(own)),
            lacks_pod_webhook: !self.webhook.enabled,
            ui: self.ui.clone(),
            batch_scheduler: self.batch_scheduler.clone().filter(|name| !name.is_empty()),
        }
    }

    pub fn listed(&self, home: &str) -> Listed {
        self.namespaces.clone().unwrap_or_else(|| Listed::Only([home.into()].into()))
    }

    /// Takes over from `running` what only a restart can change, and names what that held back.
    pub fn hold_back(&mut self, running: &Self) -> Vec<String> {
        fn hold<T: Copy + PartialEq>(name: &str, wanted: &mut T, running: T) -> Option<String> {
            (std::mem::replace(wanted, running) != running).then(|| name.into())
        }
        let held = [
            hold("http.port", &mut self.http.port, running.http.port),
            hold("webhook.port", &mut self.webhook.port, running.webhook.port),
            hold("webhook.enabled", &mut self.webhook.enabled, running.webhook.enabled),
        ];
        held.into_iter().flatten().collect()
    }
}

/// The text of the two keys.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize)]
pub struct Source {
    pub helm: String,
    pub hand: String,
}

impl Source {
    pub fn settings(&self) -> Result<Settings, String> {
        serde_path_to_error::deserialize(self.merged()?).map_err(|error| format!("{}: {}", error.path(), error.inner()))
    }

    /// The hand-written layer over Helm's. Maps are merged key by key, and anything else is replaced whole.
    pub fn merged(&self) -> Result<Value, String> {
        let mut layers = Config::builder();
        for (key, text) in [(HELM_SETTINGS, &self.helm), (HAND_SETTINGS, &self.hand)] {
            let layer =
                Config::builder().add_source(File::from_str(text.trim_start_matches('\u{feff}'), FileFormat::Yaml));
            layers = layers
                .add_source(layer.build().map_err(|error| format!("{key} is not a YAML map of settings: {error}"))?);
        }
        layers.build().and_then(Config::try_deserialize).map_err(|error| error.to_string())
    }
}

/// A key with nothing after it could mean the default or an empty list, so it is an error.
fn present<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<Listed>, D::Error> {
    Listed::deserialize(deserializer).map(Some)
}

/// Any shorter, and a renewal has no time for a second try.
fn seconds<'de, D: Deserializer<'de>, T: Deserialize<'de> + PartialOrd + From<u8>>(
    deserializer: D,
) -> Result<T, D::Error> {
    Some(T::deserialize(deserializer)?)
        .filter(|seconds| *seconds >= 5.into())
        .ok_or_else(|| D::Error::custom("write 5 or more"))
}

fn log_level<'de, D: Deserializer<'de>>(deserializer: D) -> Result<LevelFilter, D::Error> {
    let name = String::deserialize(deserializer)?;
    name.parse().map_err(|_| D::Error::custom(format!("{name:?} is not a level; write error, warn, info or debug")))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(helm: &str, hand: &str) -> Result<Settings, String> {
        Source { helm: helm.into(), hand: hand.into() }.settings()
    }

    fn only(names: &[&str]) -> Listed {
        Listed::Only(names.iter().map(ToString::to_string).collect())
    }

    #[test]
    fn a_hand_edit_wins_setting_by_setting() {
        let helm = "namespaces: [a, b]\nconcurrency: {total: 4, perNamespace: 2}";
        let settings = read(helm, "namespaces: [c]\nconcurrency: {total: 8}").unwrap();
        assert_eq!(settings.listed("home"), only(&["c"]));
        assert_eq!((settings.concurrency.total.get(), settings.concurrency.per_namespace.get()), (8, 2));
    }

    #[test]
    fn keys_with_dots_and_capitals_survive_the_layering() {
        let helm = "policy: {enforcedSparkConf: {spark.eventLog.enabled: true, spark.eventLog.dir: a}}";
        let hand = "policy: {enforcedSparkConf: {spark.eventLog.dir: b}}";
        let expected = [("spark.eventLog.dir".into(), "b".into()), ("spark.eventLog.enabled".into(), "true".into())];
        assert_eq!(read(helm, hand).unwrap().policy.enforced_spark_conf, expected.into());
    }

    #[test]
    fn no_list_serves_the_home_and_an_empty_list_nothing() {
        assert_eq!(read("", "# nothing yet\n").unwrap().listed("home"), only(&["home"]));
        assert_eq!(read("namespaces: [a]", "namespaces: []").unwrap().listed("home"), only(&[]));
        assert_eq!(read("", "namespaces: ['*']").unwrap().listed("home"), Listed::AllGranted);
    }

    #[test]
    fn the_list_is_read_however_people_write_it() {
        for hand in [
            "namespaces: [etl, ml]",
            "namespaces: etl,ml",
            "namespaces: ' ml , etl,, ml, '",
            "\u{feff}---\r\nnamespaces:\r\n  - etl \r\n  - ml\r\n  - etl\r\n\r\n",
            "namespaces: ['etl, ml']",
            "{\"namespaces\": [\"etl\", \"ml\"]}",
        ] {
            assert_eq!(read("", hand).map(|settings| settings.listed("home")), Ok(only(&["etl", "ml"])), "{hand:?}");
        }
    }

    #[test]
    fn a_mistake_is_named() {
        for (hand, expected) in [
            ("namespace: [a]", "unknown field `namespace`, expected one of `namespaces`"),
            ("namespaces: [a", "config.yaml is not a YAML map of settings"),
            ("etl, ml", "config.yaml is not a YAML map of settings"),
            ("namespaces:", "namespaces: null is not text"),
            ("namespaces: ''", "namespaces: names no namespace; write []"),
            ("namespaces: etl ml", "with commas between names"),
            ("namespaces: [../x]", "\"../x\" is not a namespace's name"),
            ("concurrency: {total: 0}", "concurrency.total: invalid value"),
            ("leaderElection: {leaseSeconds: 0}", "leaderElection.leaseSeconds: write 5 or more"),
            (
                "policy: {defaults: {labels: {version: 1.10}}}",
                "policy.defaults.labels: the value of version is not text; put it in quotes",
            ),
            ("policy: {enforcedSparkConf: {fs.x: a}}", "Spark would ignore fs.x"),
            ("namespacePolicies: {etl: {defaults: {tolerations: [{kye: a}]}}}", "[0].kye is not a field"),
            ("logLevel: loud", "logLevel: \"loud\" is not a level"),
        ] {
            let error = read("", hand).unwrap_err();
            assert!(error.contains(expected), "{hand}: {error}");
        }
    }
}
