//! Completing an executor with what Spark has overwritten in its template.

use hearth_plan::complete_executor;
use serde_json::json;

use super::{Allowed, Call, Verdict};

impl Call<'_> {
    pub(super) fn complete_pod(&self) -> Verdict {
        let before = json!(self.request.object);
        let mut pod = before.clone();
        complete_executor(&mut pod)?;
        Ok(Allowed::changing(&before, &pod))
    }
}
