//! One check for all three kinds, which is what admission and `kubectl hearth lint` both say.

use hearth_crds::{application::SparkApplication, connect::SparkConnect, scheduled::ScheduledSparkApplication};
use serde_json::Value;

use crate::{App, Inputs, Plan, Settings, connect::Server, finding::Result, resolve, schedule::Schedule};

/// The kinds that Hearth serves.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
#[expect(missing_docs)]
pub enum Kind {
    Application,
    Schedule,
    Connect,
}

impl Kind {
    /// All of them.
    pub const ALL: [Self; 3] = [Self::Application, Self::Schedule, Self::Connect];

    /// The one with this `kind`.
    pub fn named(name: &str) -> Option<Self> {
        Self::ALL.into_iter().find(|kind| kind.name() == name)
    }

    /// The `kind` of a manifest.
    pub fn name(self) -> &'static str {
        match self {
            Self::Application => SparkApplication::KIND,
            Self::Schedule => ScheduledSparkApplication::KIND,
            Self::Connect => SparkConnect::KIND,
        }
    }

    /// The `apiVersion` of a manifest.
    pub fn api_version(self) -> &'static str {
        if self == Self::Connect { SparkConnect::API_VERSION } else { SparkApplication::API_VERSION }
    }

    /// The part of `spec` that may name ConfigMaps.
    pub fn job(self, spec: &Value) -> &Value {
        match self {
            Self::Application => spec,
            Self::Schedule => &spec["template"],
            Self::Connect => &Value::Null,
        }
    }

    /// The plan of the app that an object of this kind is, or would create.
    pub fn resolve(self, object: App<'_>, settings: &Settings, inputs: &Inputs) -> Result<Plan> {
        match self {
            Self::Application => resolve(object, settings, inputs),
            Self::Schedule => Schedule::read(object.spec)?.check(object, settings, inputs),
            Self::Connect => Server::resolve(object, settings).map(|server| server.plan),
        }
    }

    /// `text`, which is about that app, with its fields named as an object of this kind has them.
    pub fn in_own_terms(self, text: &str) -> String {
        match self {
            Self::Application => text.into(),
            Self::Schedule => text.replace(" spec.", " spec.template."),
            Self::Connect => crate::connect::in_own_terms(text),
        }
    }
}
