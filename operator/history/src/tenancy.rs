//! Follows the tenant's settings, keeps a task for each namespace that the operator serves, and tells the operator where
//! event logs can be written.

use std::{
    collections::{BTreeSet, HashMap},
    pin::pin,
    sync::Arc,
    time::Duration,
};

use futures::{Stream, StreamExt, future::ready};
use hearth_core::settings::{EventLogs, Revision};
use hearth_crds::{
    history::{ACCESS_MAP, EVENT_LOGS_KEY, HISTORY},
    names::TENANT,
    tenant::{NamespaceState, STATUS_MAP},
};
use k8s_openapi::api::core::v1::ConfigMap;
use kube::runtime::{WatchStreamExt, watcher::watch_object};
use tokio::time::sleep;
use tokio_util::task::AbortOnDropHandle;
use tracing::{Instrument, error_span, warn};

use crate::{
    context::{Context, explain},
    namespace,
};

/// Changes that come closer together than this are published as one.
const PUBLISH_INTERVAL: Duration = Duration::from_secs(1);

pub async fn supervise(context: Arc<Context>) {
    remember_folders(&context).await;
    tokio::join!(follow_settings(&context), follow_namespaces(&context), publish_folders(&context));
}

/// After a bad edit the last good settings stay, and the operator reports the mistake.
async fn follow_settings(context: &Context) {
    let mut versions = pin!(versions_of(context, TENANT));
    while let Some(map) = versions.next().await {
        if let Ok((settings, _)) = Revision::of(Some(&map)) {
            context.settings.send_if_modified(|old| old.replace(settings.history) != Some(settings.history));
        }
    }
}

async fn follow_namespaces(context: &Arc<Context>) {
    let (mut versions, mut tasks) = (pin!(versions_of(context, STATUS_MAP)), HashMap::new());
    while let Some(map) = versions.next().await {
        let Some(status) = hearth_sdk::tenant::status_in(&map.data.unwrap_or_default()) else { continue };
        let is_wanted =
            |name: &String| status.namespaces.get(name).is_some_and(|it| it.state != NamespaceState::NotGranted);
        context.has_event_log_folder.send_modify(|names| names.retain(is_wanted));
        for (name, _) in tasks.extract_if(|name, _| !is_wanted(name)) {
            let maps = context.maps(&name);
            tokio::spawn(async move { maps.delete(ACCESS_MAP, &Default::default()).await.ok() });
        }
        // A restart of the operator takes every namespace through `Starting`, which must not interrupt a task.
        for (name, _) in status.namespaces.iter().filter(|(_, it)| it.state == NamespaceState::Served) {
            tasks.entry(name.clone()).or_insert_with(|| {
                let task = namespace::serve(context.clone(), name.clone());
                AbortOnDropHandle::new(tokio::spawn(task.instrument(error_span!("namespace", namespace = name))))
            });
        }
    }
}

/// Starts from what the last process published, so that a restart costs no job its event log.
async fn remember_folders(context: &Context) {
    let Some(store) = &context.event_logs else { return };
    let published = context.maps(&context.home).get(HISTORY).await.ok().as_ref().and_then(EventLogs::of);
    let namespaces = published.filter(|it| it.place == store.place()).map(|it| it.namespaces);
    context.has_event_log_folder.send_replace(namespaces.unwrap_or_default());
}

async fn publish_folders(context: &Context) {
    let (mut ready, mut published) = (context.has_event_log_folder.subscribe(), None::<BTreeSet<String>>);
    loop {
        let Ok(namespaces) = ready.wait_for(|it| Some(it) != published.as_ref()).await.map(|it| it.clone()) else {
            return;
        };
        let logs =
            context.event_logs.as_ref().map(|it| EventLogs { place: it.place(), namespaces: namespaces.clone() });
        let data = [(EVENT_LOGS_KEY.into(), serde_json::json!(logs).to_string())];
        match context.write_map(&context.home, HISTORY, data.into()).await {
            Ok(()) => published = Some(namespaces),
            Err(error) => warn!(error = explain(&error.into()), "cannot write the ConfigMap {HISTORY}"),
        }
        sleep(PUBLISH_INTERVAL).await;
    }
}

/// Each version of a ConfigMap in the tenant's home.
fn versions_of(context: &Context, name: &'static str) -> impl Stream<Item = ConfigMap> + use<> {
    watch_object(context.maps(&context.home), name).default_backoff().filter_map(move |map| {
        let map = map.inspect_err(|error| warn!(%error, "cannot watch the ConfigMap {name}"));
        ready(map.ok().flatten())
    })
}
