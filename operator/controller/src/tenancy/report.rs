//! Answers the tenant, in the ConfigMap `hearth-status` and in Events on the ConfigMap `hearth`.

use std::{collections::BTreeMap, time::Duration};

use futures::StreamExt;
use hearth_crds::{
    TextMap,
    names::{TENANT, VERSION},
    tenant::{CA_KEY, NamespaceState, NamespaceStatus, STATUS_KEY, STATUS_MAP, TOKEN_KEY, TenantStatus},
};
use k8s_openapi::api::core::v1::{ConfigMap, ObjectReference};

use tokio::{sync::watch::Receiver, time::sleep};

use super::{InForce, reload::LAST_GOOD_KEY};
use crate::{context::Context, events::Notice, watch, webhook::Trust};

/// Changes that come closer together than this share a write.
const PACE: Duration = Duration::from_millis(100);

pub async fn keep_status(context: &Context, mut states: Receiver<BTreeMap<String, NamespaceStatus>>) {
    let mut in_force = context.in_force.clone();
    let mut versions = watch::one(context.at_home::<ConfigMap>(), STATUS_MAP);
    let mut trust = context.trust.subscribe();
    let mut stored = None;
    let mut announced = TenantStatus::default();
    let mut has_failed = false;
    loop {
        tokio::select! {
            Ok(()) = states.changed() => {}
            Ok(()) = in_force.changed() => {}
            Ok(()) = trust.changed() => {}
            Some(version) = versions.next() => stored = version.ok().flatten().and_then(|map| map.data),
            () = sleep(watch::LONGEST_RETRY), if has_failed => {}
        }
        let in_force = in_force.borrow_and_update().clone();
        let status = status(&context.home, &in_force, states.borrow_and_update().clone());
        for notice in changes(&announced, &status) {
            context.events.publish(settings_map(&context.home, &in_force), notice);
        }
        let data = data(&status, &in_force, trust.borrow_and_update().clone());
        announced = status;
        has_failed = stored.as_ref() != Some(&data) && !context.write_at_home(STATUS_MAP, data).await;
        sleep(PACE).await;
    }
}

fn status(home: &str, in_force: &InForce, namespaces: BTreeMap<String, NamespaceStatus>) -> TenantStatus {
    let serves = |name: &String| namespaces.get(name).is_some_and(|it| it.state == NamespaceState::Served);
    let mut warnings = Vec::new();
    if serves(&home.into()) && namespaces.keys().any(|name| name != home && serves(name)) {
        warnings.push(format!("whoever can run pods in {home} can act as the operator in every namespace that it serves; to prevent that, give job authors no rights in {home} and take it off the list"));
    }
    TenantStatus { version: VERSION.into(), settings: in_force.status.clone(), namespaces, warnings }
}

fn data(status: &TenantStatus, in_force: &InForce, trust: Option<Trust>) -> TextMap {
    let last_good = in_force.last_good.as_ref().and_then(|revision| serde_json::to_string(revision).ok());
    let (authorities, token) = trust.map(|trust| (trust.authorities, trust.token)).unzip();
    let keys = [
        (STATUS_KEY, Some(hearth_plan::yaml::write(status))),
        (LAST_GOOD_KEY, last_good),
        (CA_KEY, authorities),
        (TOKEN_KEY, token),
    ];
    keys.into_iter().filter_map(|(key, text)| Some((key.into(), text?))).collect()
}

fn changes(old: &TenantStatus, new: &TenantStatus) -> Vec<Notice> {
    let mut notices = Vec::new();
    if old.settings != new.settings {
        let revision = new.settings.revision.as_deref().unwrap_or("none");
        notices.push(match (&new.settings.error, new.settings.restart_needed.join(", ")) {
            (Some(error), _) => {
                Notice::warning("SettingsRejected", format!("Revision {revision} stays in force: {error}"))
            }
            (None, held) if held.is_empty() => {
                Notice::normal("SettingsApplied", format!("Revision {revision} is in force"))
            }
            (None, held) => Notice::warning("RestartNeeded", format!("These count from the next restart: {held}")),
        });
    }
    for (name, now) in &new.namespaces {
        if old.namespaces.get(name).is_none_or(|before| before.state != now.state) {
            notices.extend(match &now.message {
                Some(message) => Some(Notice::warning("NamespaceNotServed", format!("{name}: {message}"))),
                None => (now.state == NamespaceState::Served)
                    .then(|| Notice::normal("NamespaceServed", format!("Serving {name}"))),
            });
        }
    }
    let released = old.namespaces.keys().filter(|name| !new.namespaces.contains_key(*name));
    notices.extend(
        released.map(|name| {
            Notice::normal("NamespaceReleased", format!("No longer serving {name}; its jobs keep running"))
        }),
    );
    notices.extend(
        new.warnings.iter().filter(|it| !old.warnings.contains(it)).map(|it| Notice::warning("HomeIsShared", it)),
    );
    notices
}

fn settings_map(home: &str, in_force: &InForce) -> ObjectReference {
    ObjectReference {
        api_version: Some("v1".into()),
        kind: Some("ConfigMap".into()),
        namespace: Some(home.into()),
        name: Some(TENANT.into()),
        uid: in_force.uid.clone(),
        ..Default::default()
    }
}
