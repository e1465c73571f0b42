//! History's settings, and the Spark properties with which jobs write their event logs for it.

use std::{collections::BTreeSet, num::NonZero};

use hearth_crds::{TextMap, history::EVENT_LOGS_KEY};
use k8s_openapi::api::core::v1::ConfigMap;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// Where a driver has the claim for event logs mounted.
const MOUNT_PATH: &str = "/var/log/spark-events";

#[derive(Clone, Copy, Debug, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase", default, deny_unknown_fields)]
pub struct History {
    /// Whether history runs. Set it with Helm, which creates the Deployment.
    pub enabled: bool,
    /// How long after its end a run is kept
    pub max_age_days: NonZero<u16>,
    /// The size of the archive. Past it, the namespace that has the most loses its oldest runs. Keep it below the size of the claim.
    pub max_mebibytes: NonZero<u32>,
    /// How much of a driver's log is kept. A longer one loses its middle.
    #[schemars(range(max = 64))]
    pub driver_log_mebibytes: NonZero<u16>,
    /// The same for an executor's log
    #[schemars(range(max = 64))]
    pub executor_log_mebibytes: NonZero<u16>,
    /// For how many failed executors of a run the log is kept
    #[schemars(range(max = 100))]
    pub executor_logs: u16,
}

/// What history has found out about the place for event logs. A driver fails if its folder is missing, so only jobs in
/// these namespaces are told to write there.
#[derive(Clone, Debug, PartialEq, Deserialize, Serialize)]
pub struct EventLogs {
    pub place: Place,
    pub namespaces: BTreeSet<String>,
}

/// Either has a folder for each namespace.
#[derive(Clone, Debug, PartialEq, Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
pub enum Place {
    Url(String),
    /// The name of a claim that each namespace has, all of them on the same storage.
    Claim(String),
}

impl Default for History {
    fn default() -> Self {
        const {
            Self {
                enabled: false,
                max_age_days: NonZero::new(30).unwrap(),
                max_mebibytes: NonZero::new(6144).unwrap(),
                driver_log_mebibytes: NonZero::new(10).unwrap(),
                executor_log_mebibytes: NonZero::new(1).unwrap(),
                executor_logs: 10,
            }
        }
    }
}

impl EventLogs {
    /// Reads the ConfigMap `hearth-history`.
    pub fn of(map: &ConfigMap) -> Option<Self> {
        serde_json::from_str(map.data.as_ref()?.get(EVENT_LOGS_KEY)?).ok()
    }

    /// The default properties of a job in `namespace`.
    pub fn properties(&self, namespace: &str) -> TextMap {
        if !self.namespaces.contains(namespace) {
            return TextMap::new();
        }
        let volume = |key| format!("spark.kubernetes.driver.volumes.persistentVolumeClaim.hearth-event-logs.{key}");
        let place = match &self.place {
            Place::Url(url) => {
                vec![("spark.eventLog.dir".into(), format!("{}/{namespace}", url.trim_end_matches('/')))]
            }
            Place::Claim(name) => vec![
                ("spark.eventLog.dir".into(), format!("file://{MOUNT_PATH}")),
                (volume("options.claimName"), name.clone()),
                (volume("mount.path"), MOUNT_PATH.into()),
                (volume("mount.subPath"), namespace.into()),
            ],
        };
        let common = [
            ("spark.eventLog.enabled", "true"),
            ("spark.eventLog.compress", "true"),
            // A job that starts a second SparkContext gives it the same id, and would fail on the first one's log.
            ("spark.eventLog.overwrite", "true"),
            // Without samples between heartbeats, the report cannot judge the heap of a short job.
            ("spark.executor.metrics.pollingInterval", "1s"),
        ];
        common.into_iter().map(|(key, value)| (key.into(), value.into())).chain(place).collect()
    }
}
