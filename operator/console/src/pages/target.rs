//! The object that a path names.

use axum::{
    RequestPartsExt,
    extract::{FromRequestParts, Path},
};
use hearth_crds::names::{is_dns_label, is_object_name};
use http::request::Parts;

use crate::html::Page;

/// Both names are valid, and so are safe in a request's path and in a selector.
#[derive(Clone)]
pub struct Target {
    pub namespace: String,
    pub name: String,
}

impl<S: Sync> FromRequestParts<S> for Target {
    type Rejection = Page;

    async fn from_request_parts(parts: &mut Parts, _: &S) -> Result<Self, Page> {
        match parts.extract::<Path<(String, String)>>().await {
            Ok(Path((namespace, name))) if is_dns_label(&namespace) && is_object_name(&name) => {
                Ok(Self { namespace, name })
            }
            _ => Err(Page::not_found()),
        }
    }
}
