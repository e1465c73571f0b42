//! The life of a SparkApplication.
//!
//! ```text
//! watches ─▶ store ─▶ Observed ─▶ decide (pure) ─▶ Step ─▶ reconcile ─▶ API server
//!                         ▲                                   │
//!                         └────────── what it wrote ──────────┘
//! ```

mod announce;
mod attachments;
mod controller;
mod decide;
mod excerpt;
mod inspect;
mod launch;
mod listener;
mod observed;
mod pod;
mod raw_pod;
mod reconcile;
mod rules;
mod store;
mod stored;
mod worklist;

pub use self::controller::NamespaceController;
