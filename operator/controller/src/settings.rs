//! A tenant's settings, read from the two keys of the ConfigMap `hearth`.

use std::num::NonZero;

use config::{Config, File, FileFormat};
use hearth_crds::{
    names::{HAND_SETTINGS, HELM_SETTINGS},
    tenant::Listed,
};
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

impl Default for Settings {
    fn default() -> Self {
        Self {
            namespaces: None,
            hot_reload: true,
            strict_startup: false,
            log_level: LevelFilter::INFO,
            concurrency: Concurrency::default(),
            http: Http::default(),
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

impl Settings {
    pub fn listed(&self, home: &str) -> Listed {
        self.namespaces.clone().unwrap_or_else(|| Listed::Only([home.into()].into()))
    }

    /// Takes over from `running` what only a restart can change, and names what that held back.
    pub fn hold_back(&mut self, running: &Self) -> Vec<String> {
        fn hold<T: Copy + PartialEq>(name: &str, wanted: &mut T, running: T) -> Option<String> {
            (std::mem::replace(wanted, running) != running).then(|| name.into())
        }
        [hold("http.port", &mut self.http.port, running.http.port)].into_iter().flatten().collect()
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
            ("logLevel: loud", "logLevel: \"loud\" is not a level"),
        ] {
            let error = read("", hand).unwrap_err();
            assert!(error.contains(expected), "{hand}: {error}");
        }
    }
}
