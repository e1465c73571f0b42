//! What a page knows of its request.

use std::sync::Arc;

use crate::{spark_ui::SparkUis, viewer::Viewer};

#[derive(Clone)]
pub struct Visit {
    pub viewer: Arc<Viewer>,
    /// The path below which the pages are, with a slash at each end. Links are relative to it.
    pub base: String,
    /// `None` if this console has no domain for them.
    pub spark_uis: Option<Arc<SparkUis>>,
}
