use hearth_crds::TextMap;
use serde_json::Value;

use crate::{decode::drop_nulls, defaults, names::digest};

/// A hash that changes exactly when an edit of `spec` calls for a new run.
///
/// It is stored in every app's status, so it must stay the same from release to release.
pub fn spec_hash(spec: &Value) -> String {
    let mut spec = spec.clone();
    drop_nulls(&mut spec);
    defaults::apply(&mut spec, &TextMap::new());
    if let Value::Object(fields) = &mut spec {
        fields.remove("suspend");
        fields.remove("timeToLiveSeconds");
        if let Some(Value::Object(own)) = fields.get_mut("hearth") {
            own.retain(|name, _| {
                !["priority", "deadlines", "infrastructureRetries", "retainDriver"].contains(&name.as_str())
            });
        }
        // Clients written in Go add `deps: {}` and the like whenever they write an app.
        fields.retain(|_, value| value.as_object().is_none_or(|inner| !inner.is_empty()));
    }
    spec.sort_all_objects();
    digest(&spec.to_string())[..16].into()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn only_an_edit_that_needs_a_new_run_changes_it() {
        let plain = spec_hash(&json!({"image": "spark"}));
        for same in [
            json!({"image": "spark", "hearth": {"deadlines": {"runSeconds": 5}, "retainDriver": "Never", "priority": 3}}),
            json!({"image": "spark", "suspend": true, "timeToLiveSeconds": 5}),
            json!({"image": "spark", "mode": "cluster", "driver": {"cores": 1}, "deps": {}, "proxyUser": null}),
        ] {
            assert_eq!(spec_hash(&same), plain, "{same}");
        }
        for edited in [json!({"image": "spark:2"}), json!({"image": "spark", "fromANewerRelease": 1})] {
            assert_ne!(spec_hash(&edited), plain, "{edited}");
        }
    }

    #[test]
    fn stored_hashes_stay_valid() {
        assert_eq!(spec_hash(&json!({"image": "spark"})), "9ac08f335b6916a8");
    }
}
