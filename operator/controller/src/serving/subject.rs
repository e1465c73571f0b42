//! What a reconcile is about.

use std::sync::Arc;

use hearth_plan::Kind;
use tracing::{Span, error_span};

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Subject {
    App(Arc<str>),
    Schedule(Arc<str>),
    Connect(Arc<str>),
    /// Goes the way of any other and does nothing, which shows that the way is clear.
    Sentinel,
}

impl Subject {
    pub fn of(kind: Kind, name: Arc<str>) -> Self {
        match kind {
            Kind::Application => Self::App(name),
            Kind::Schedule => Self::Schedule(name),
            Kind::Connect => Self::Connect(name),
        }
    }

    pub fn kind(&self) -> Option<Kind> {
        match self {
            Self::App(_) => Some(Kind::Application),
            Self::Schedule(_) => Some(Kind::Schedule),
            Self::Connect(_) => Some(Kind::Connect),
            Self::Sentinel => None,
        }
    }

    /// What each line of the log about it carries.
    pub fn span(&self, namespace: &str) -> Span {
        match self {
            Self::App(name) => error_span!(parent: None, "app", namespace, app = &**name),
            Self::Schedule(name) => error_span!(parent: None, "schedule", namespace, app = &**name),
            Self::Connect(name) => error_span!(parent: None, "connect", namespace, app = &**name),
            Self::Sentinel => Span::none(),
        }
    }
}
