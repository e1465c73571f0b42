//! The admission webhooks, which every replica serves. They give the controller's own answers, earlier.

mod application;
mod authority;
mod certificate;
mod pod;
mod quota;

use std::{sync::Arc, time::Instant};

use axum::{
    Json, Router,
    extract::{DefaultBodyLimit, Path, State},
    http::StatusCode,
    routing::post,
};
use hearth_crds::tenant::webhook;
use kube::core::{
    DynamicObject,
    admission::{AdmissionRequest, AdmissionResponse, AdmissionReview},
};
use serde::Deserialize;
use serde_json::Value;
use tokio::net::TcpListener;

pub use self::authority::Trust;
use self::certificate::Certificates;
use crate::context::Context;

/// A review holds the old object and the new, each of up to 3 MB.
const LARGEST_REVIEW: usize = 7 << 20;

/// What a webhook has to say about a request that it allows.
#[derive(Default)]
struct Allowed {
    patch: Option<json_patch::Patch>,
    warnings: Vec<String>,
}

/// The error is the reason for a denial.
type Verdict = Result<Allowed, String>;

pub async fn serve(context: Arc<Context>, listener: TcpListener) -> anyhow::Result<()> {
    let certificates = Certificates::start(context.clone()).await?;
    let routes = Router::new()
        .route("/{webhook}", post(review))
        .route("/{webhook}/{token}", post(review))
        .layer(DefaultBodyLimit::max(LARGEST_REVIEW))
        .with_state(context);
    let acceptor =
        axum_server::tls_rustls::RustlsAcceptor::new(certificates.tls()).acceptor(axum_server::accept::NoDelayAcceptor);
    let server = axum_server::from_tcp(listener.into_std()?)?.acceptor(acceptor);
    tokio::select! {
        ended = server.serve(routes.into_make_service()) => Ok(ended?),
        ended = certificates.keep() => ended,
    }
}

#[derive(Deserialize)]
struct Route {
    webhook: String,
    token: Option<String>,
}

/// One request to a webhook.
struct Call<'a> {
    context: &'a Context,
    request: AdmissionRequest<DynamicObject>,
    /// Any pod can reach this port. Only the API server has the token, and only for it is anything read.
    is_from_api_server: bool,
}

async fn review(
    State(context): State<Arc<Context>>,
    Path(route): Path<Route>,
    Json(review): Json<AdmissionReview<DynamicObject>>,
) -> Result<Json<AdmissionReview<DynamicObject>>, StatusCode> {
    let request: AdmissionRequest<_> = review.try_into().map_err(|_| StatusCode::BAD_REQUEST)?;
    let (blank, start) = (AdmissionResponse::from(&request), Instant::now());
    let is_from_api_server =
        context.trust.borrow().as_ref().is_some_and(|trust| route.token.as_ref() == Some(&trust.token));
    let call = Call { context: &context, request, is_from_api_server };
    let verdict = match route.webhook.as_str() {
        webhook::DEFAULT => Ok(call.default_app().await),
        webhook::VALIDATE => Box::pin(call.validate()).await,
        webhook::POD => call.complete_pod().await,
        _ => return Err(StatusCode::NOT_FOUND),
    };
    context.metrics.count_admission(&route.webhook, verdict.is_ok(), start.elapsed());
    Ok(Json(respond(blank, verdict).into_review()))
}

fn respond(mut response: AdmissionResponse, verdict: Verdict) -> AdmissionResponse {
    match verdict {
        Err(reason) => response.deny(reason),
        Ok(Allowed { patch, warnings }) => {
            // The API server drops a warning that has a control character, and field names come from authors.
            response.warnings = Some(warnings.iter().map(|warning| warning.replace(char::is_control, " ")).collect());
            match patch.filter(|patch| !patch.is_empty()) {
                Some(patch) => response.clone().with_patch(patch).unwrap_or_else(|error| response.deny(error)),
                None => response,
            }
        }
    }
}

impl Allowed {
    fn changing(before: &Value, after: &Value) -> Self {
        Self { patch: Some(json_patch::diff(before, after)), warnings: Vec::new() }
    }
}
