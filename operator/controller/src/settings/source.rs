//! From the two keys of the ConfigMap `hearth` to settings.

use config::{Config, File, FileFormat};
use hearth_crds::names::{HAND_SETTINGS, HELM_SETTINGS};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::Settings;

/// Both keys are copied to `hearth-status`, which has to fit in 1 MiB too.
const LARGEST_KEY: usize = 256 << 10;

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
            if text.len() > LARGEST_KEY {
                return Err(format!(
                    "{key} is {} KiB, and the limit is {} KiB",
                    text.len().div_ceil(1024),
                    LARGEST_KEY >> 10
                ));
            }
            let layer =
                Config::builder().add_source(File::from_str(text.trim_start_matches('\u{feff}'), FileFormat::Yaml));
            layers = layers
                .add_source(layer.build().map_err(|error| format!("{key} is not a YAML map of settings: {error}"))?);
        }
        layers.build().and_then(Config::try_deserialize).map_err(|error| error.to_string())
    }
}

#[cfg(test)]
mod tests {
    use hearth_crds::tenant::Listed;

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
    fn a_namespaces_quota_rules_are_laid_over_the_tenants() {
        use crate::settings::Mode;
        let settings =
            read("quota: {maxRunning: 5, maxQueued: 9}", "namespaceQuotas: {a: {mode: off, maxQueued: 1}}").unwrap();
        let rules = ["a", "b"].map(|name| settings.quota_of(name)).map(|it| (it.mode, it.max_running, it.max_queued));
        assert_eq!(rules, [(Some(Mode::Off), Some(5), Some(1)), (Some(Mode::Queue), Some(5), Some(9))]);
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
            ("logLevel: loud", "logLevel: unknown variant `loud`, expected one of `error`"),
            ("quota: {mode: of}", "quota.mode: unknown variant `of`, expected one of `queue`, `reject`, `off`"),
            (&"#".repeat(300_000), "config.yaml is 293 KiB, and the limit is 256 KiB"),
        ] {
            let error = read("", hand).unwrap_err();
            assert!(error.contains(expected), "{hand}: {error}");
        }
    }
}
