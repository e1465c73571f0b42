//! Fetches what `resolve` needs beside the app, from the app's own namespace and no other.

use hearth_plan::{Inputs, config_maps_needed};
use k8s_openapi::api::core::v1::ConfigMap;
use kube::{Api, Client};
use serde_json::Value;

use crate::api::{Result, call_if_present};

pub async fn fetch(client: &Client, namespace: &str, spec: &Value) -> Result<Inputs> {
    let mut inputs = Inputs::default();
    for name in config_maps_needed(spec) {
        if let Some(map) = call_if_present(Api::<ConfigMap>::namespaced(client.clone(), namespace).get(name)).await? {
            inputs.config_maps.insert(name.into(), map.data.unwrap_or_default());
        }
    }
    Ok(inputs)
}
