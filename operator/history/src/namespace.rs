//! The task of one served namespace.

mod logs;
mod recording;
mod upload;

use std::{
    panic::AssertUnwindSafe,
    sync::Arc,
    time::{Duration, Instant},
};

use anyhow::{Context as _, Result, bail};
use futures::FutureExt;
use hearth_crds::{
    history::{ACCESS_KEY, ACCESS_MAP},
    tenant::HOME_KEY,
};
use k8s_openapi::api::core::v1::Namespace;
use kube::Api;
use tokio::{sync::mpsc, time::sleep};
use tokio_util::task::AbortOnDropHandle;
use tracing::{Instrument, info, warn};

use self::recording::Recording;
use crate::{
    context::{Context, explain},
    keys::Access,
};

/// How often the grant, the key's ConfigMap and the folder for event logs are checked.
const PERIOD: Duration = Duration::from_mins(1);
/// The same after a failure.
const RETRY: Duration = Duration::from_secs(10);

pub async fn serve(context: Arc<Context>, name: String) {
    loop {
        // If a run ever causes a panic, the namespace is served again.
        let attempt = AssertUnwindSafe(serve_while_granted(context.clone(), name.clone())).catch_unwind();
        if let Ok(Err(error)) = attempt.await {
            warn!(error = explain(&error), "cannot record the namespace");
        }
        sleep(RETRY).await;
    }
}

async fn serve_while_granted(context: Arc<Context>, name: String) -> Result<()> {
    let access = context.keys.add(&name, uid(&context, &name).await?);
    let (finished, uploads) = mpsc::unbounded_channel();
    // Compressing a log blocks its task, so that must not be the one with the watches.
    let uploads =
        AbortOnDropHandle::new(tokio::spawn(upload::all(context.clone(), access.clone(), uploads).in_current_span()));
    info!("recording");
    tokio::select! {
        () = Recording::new(context.clone(), access.clone(), finished).run() => Ok(()),
        ended = uploads => Ok(ended?),
        () = keep_key(&context, &access) => Ok(()),
        () = keep_event_log_folder(&context, &access) => Ok(()),
        lost = watch_grant(&context, &access) => lost,
    }
}

async fn uid(context: &Context, name: &str) -> Result<String> {
    let namespace = Api::<Namespace>::all(context.client.clone()).get_metadata(name).await?;
    namespace.metadata.uid.context("the namespace has no UID")
}

/// Fails once the grant or the namespace is gone. Open watches would notice neither while the operator is down.
async fn watch_grant(context: &Context, access: &Access) -> Result<()> {
    loop {
        sleep(PERIOD).await;
        match uid(context, &access.namespace).await {
            Ok(uid) if uid != access.namespace_uid => bail!("it has been created again"),
            Err(error) if error.downcast_ref().is_some_and(|it| has_code(it, &[403, 404])) => return Err(error),
            _ => {}
        }
    }
}

/// The key is written more often than it changes, because a driver can overwrite it.
async fn keep_key(context: &Context, access: &Access) {
    loop {
        let data = [(HOME_KEY.into(), context.home.clone()), (ACCESS_KEY.into(), access.current_key(Instant::now()))];
        let written = context.write_map(&access.namespace, ACCESS_MAP, data.into()).await;
        // A ConfigMap that somebody has made immutable can only be replaced.
        if written.as_ref().is_err_and(|error| has_code(error, &[422])) {
            _ = context.maps(&access.namespace).delete(ACCESS_MAP, &Default::default()).await;
        }
        let written = written.map_err(|error| warn!(error = explain(&error.into()), "cannot write {ACCESS_MAP}"));
        sleep(if written.is_ok() { PERIOD } else { RETRY }).await;
    }
}

async fn keep_event_log_folder(context: &Context, access: &Access) {
    let Some(store) = &context.event_logs else { return std::future::pending().await };
    let name = &access.namespace;
    loop {
        let problem = store.prepare(&context.client, name).await.err().map(|error| explain(&error));
        let is_ready = problem.is_none();
        context
            .has_event_log_folder
            .send_if_modified(|all| if is_ready { all.insert(name.into()) } else { all.remove(name) });
        if std::mem::replace(&mut *access.event_log_problem(), problem.clone()).is_none() && !is_ready {
            warn!(problem, "its jobs write no event logs");
        }
        sleep(if is_ready { PERIOD } else { RETRY }).await;
    }
}

fn has_code(error: &kube::Error, codes: &[u16]) -> bool {
    matches!(error, kube::Error::Api(status) if codes.contains(&status.code))
}
