//! The parts of a pod that `decide` reads. Nothing else of it is kept.

use std::sync::Arc;

use hearth_crds::application::PodCharge;
use internment::ArcIntern;
use jiff::Timestamp;
use serde::Deserialize;

#[derive(Clone, Debug, Default, PartialEq)]
#[expect(clippy::struct_excessive_bools, reason = "Kubernetes sets each by itself")]
pub struct Pod {
    pub name: String,
    pub uid: String,
    pub resource_version: String,
    /// The name of the app that its labels give.
    pub app: Arc<str>,
    /// The UID of the app or SparkConnect that owns it.
    pub owner: Option<String>,
    pub submission_id: Option<String>,
    pub is_driver: bool,
    /// Absent on a pod that another operator started.
    pub run: Option<i64>,
    pub executor_id: i64,
    pub spec_hash: Option<String>,
    pub is_gated: bool,
    /// Once it is being deleted: when its grace period ends.
    pub deleted_by: Option<Timestamp>,
    /// Its kubelet has been told to stop it.
    pub is_stopping: bool,
    pub scheduled_at: Option<Timestamp>,
    pub phase: Phase,
    pub is_ready: bool,
    /// Of a driver.
    pub address: Option<Box<str>>,
    /// What a quota is charged for it, until it ends or is deleted. Pods that are alike share one.
    pub charge: Option<ArcIntern<PodCharge>>,
    /// How the Spark container ended, which it may have while sidecars keep the pod running.
    pub exit: Option<Box<Exit>>,
    /// Why it does not run, if Kubernetes has said.
    pub obstacle: Option<Box<Remark>>,
    /// What the cluster has done to it, such as an eviction.
    pub disruption: Option<Box<Remark>>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize)]
pub enum Phase {
    #[default]
    Pending,
    Running,
    Succeeded,
    Failed,
    #[serde(other)]
    Unknown,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Exit {
    pub container: String,
    pub code: i32,
    pub reason: String,
    pub memory_limit: Option<String>,
}

/// A reason in one word, and the same for people.
#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default)]
pub struct Remark {
    pub reason: String,
    pub message: String,
}

impl Pod {
    pub fn is_deleted(&self) -> bool {
        self.deleted_by.is_some()
    }

    /// Whether the Spark container failed, and not by the SIGTERM with which Spark stops an executor.
    pub fn has_crashed(&self) -> bool {
        self.exit.as_ref().is_some_and(|exit| ![0, 143].contains(&exit.code))
    }

    pub fn has_ended(&self) -> bool {
        matches!(self.phase, Phase::Succeeded | Phase::Failed)
    }
}

impl Remark {
    pub fn new(reason: impl Into<String>, message: impl Into<String>) -> Self {
        Self { reason: reason.into(), message: message.into() }
    }
}
