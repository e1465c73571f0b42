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
mod launch;
mod observed;
mod pod;
mod reconcile;
mod store;
mod stored;
mod worklist;

pub use self::controller::NamespaceController;
