//! Reports to the tenant, in the ConfigMap `hearth-status` and in Events on the ConfigMap `hearth`.

use std::{collections::BTreeMap, time::Duration};

use futures::StreamExt;
use hearth_core::{settings::ActiveSettings, tenant};
use hearth_crds::{
    TextMap,
    consent::{self, Consent},
    names::TENANT,
    tenant::{
        CA_KEY, LAST_GOOD_KEY, LAST_GOOD_SECRET, LISTED_KEY, NamespaceStatus, STATUS_KEY, STATUS_MAP, TOKEN_KEY,
        TOKEN_SECRET, TenantStatus,
    },
};
use k8s_openapi::api::core::v1::{ConfigMap, ObjectReference};
use tokio::{sync::watch::Receiver, time::sleep};

use super::owned_secret::OwnedSecret;
use crate::{kube::watch, runtime::Context};

/// Changes that come closer together than this share a write.
const WRITE_INTERVAL: Duration = Duration::from_millis(100);

pub async fn keep_status(
    context: &Context,
    mut states: Receiver<BTreeMap<String, NamespaceStatus>>,
    mut consent: Receiver<Option<Consent>>,
) {
    let mut active_settings = context.active_settings.clone();
    let mut versions = watch::one(context.at_home::<ConfigMap>(), STATUS_MAP);
    let mut secrets = Secrets {
        last_good: OwnedSecret::new(context.at_home(), LAST_GOOD_SECRET, LAST_GOOD_KEY),
        token: OwnedSecret::new(context.at_home(), TOKEN_SECRET, TOKEN_KEY),
    };
    let mut trust = context.trust.subscribe();
    let mut stored = None;
    let mut announced = TenantStatus::default();
    let mut has_failed = false;
    loop {
        tokio::select! {
            Ok(()) = states.changed() => {}
            Ok(()) = active_settings.changed() => {}
            Ok(()) = trust.changed() => {}
            Ok(()) = consent.changed() => {}
            () = secrets.last_good.changed() => {}
            () = secrets.token.changed() => {}
            Some(version) = versions.next() => stored = version.ok().flatten().and_then(|map| map.data),
            () = sleep(watch::LONGEST_RETRY), if has_failed => {}
        }
        let (active_settings, consent) =
            (active_settings.borrow_and_update().clone(), consent.borrow_and_update().clone());
        let warnings = context.start_warnings.get().cloned().unwrap_or_default();
        let status = tenant::status(
            &context.home,
            warnings,
            &active_settings,
            consent.as_ref(),
            states.borrow_and_update().clone(),
        );
        for event in tenant::events(&context.home, &announced, &status) {
            context.events.publish(settings_map(&context.home, &active_settings), event);
        }
        let (authorities, token) = trust.borrow_and_update().clone().map(|it| (it.authorities, it.token)).unzip();
        let installer_is_old = consent.is_some_and(|it| it.unaccepted.is_none() && !it.accepted.is_empty());
        has_failed = match secrets.store(&active_settings, token, installer_is_old).await {
            Ok(mut data) => {
                data.insert(STATUS_KEY.into(), hearth_plan::yaml::write(&status));
                data.insert(
                    LISTED_KEY.into(),
                    consent::lines(active_settings.settings.namespaces(&context.home).names),
                );
                data.extend(authorities.map(|authorities| (CA_KEY.into(), authorities)));
                stored.as_ref() != Some(&data) && !context.write_at_home(STATUS_MAP, data).await
            }
            Err(_) => true,
        };
        announced = status;
        sleep(WRITE_INTERVAL).await;
    }
}

/// The Secrets for values that the operator has to store, but that should not be visible in a status.
struct Secrets {
    last_good: OwnedSecret,
    token: OwnedSecret,
}

impl Secrets {
    /// Writes the Secrets. Returns the entries that have to go into `hearth-status`, because a chart or an installer of
    /// 0.1.0 needs them there.
    async fn store(
        &mut self,
        active_settings: &ActiveSettings,
        token: Option<String>,
        installer_is_old: bool,
    ) -> crate::kube::Result<TextMap> {
        let mut rest = TextMap::new();
        if let Some(text) = active_settings.last_good.as_ref().and_then(|revision| serde_json::to_string(revision).ok())
            && !self.last_good.hold(&text).await?
        {
            rest.insert(LAST_GOOD_KEY.into(), text);
        }
        if let Some(token) = token
            && (!self.token.hold(&token).await? || installer_is_old)
        {
            rest.insert(TOKEN_KEY.into(), token);
        }
        Ok(rest)
    }
}

fn settings_map(home: &str, active_settings: &ActiveSettings) -> ObjectReference {
    ObjectReference {
        api_version: Some("v1".into()),
        kind: Some("ConfigMap".into()),
        namespace: Some(home.into()),
        name: Some(TENANT.into()),
        uid: active_settings.uid.clone(),
        ..Default::default()
    }
}
