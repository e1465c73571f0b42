//! The frame of every page, and the parts that pages are made of. `html!` escapes all that is spliced into it.

pub mod charts;
pub mod links;
pub mod parts;

use axum::{
    Extension,
    response::{IntoResponse, Response},
};
use http::StatusCode;
use maud::{DOCTYPE, Markup, html};

use self::parts::{Tone, notice};
use crate::viewer::{Cause, Fetched};

#[derive(Clone, Copy, PartialEq, strum::Display)]
pub enum Section {
    Jobs,
    Capacity,
    Schedules,
    #[strum(to_string = "Connect")]
    Servers,
    Tenant,
}

/// Each section's link, and the path of its icon.
const SECTIONS: [(Section, &str, &str); 5] = [
    (Section::Jobs, "./", "M3 5h2M3 10h2M3 15h2M8 5h9M8 10h9M8 15h9"),
    (Section::Capacity, "capacity", "M4 17v-6M10 17V3M16 17V8"),
    (Section::Schedules, "schedules", "M10 3a7 7 0 1 0 0 14a7 7 0 0 0 0-14M10 6v4l3 2"),
    (Section::Servers, "connect", "M3 4h14v5H3zM3 11h14v5H3zM6 6.5h.1M6 13.5h.1"),
    (Section::Tenant, "tenant", "M3 9l7-6l7 6v8H3zM8 17v-5h4v5"),
];

#[derive(Clone)]
pub struct Page {
    section: Section,
    title: String,
    body: Markup,
    status: StatusCode,
    /// Whether the browser keeps asking for it again.
    is_live: bool,
}

pub struct Frame<'a> {
    pub base: &'a str,
    /// The page's own path and query.
    pub here: &'a str,
    pub version: u64,
    pub viewer: &'a Fetched<String>,
}

impl Page {
    pub fn new(section: Section, title: impl Into<String>, body: Markup) -> Self {
        Self { section, title: title.into(), body, status: StatusCode::OK, is_live: true }
    }

    /// A page that does not update itself, such as the answer to a form.
    pub fn still(self, status: StatusCode) -> Self {
        Self { status, is_live: false, ..self }
    }

    pub fn not_found() -> Self {
        let body = parts::empty("There is no such page", &html! { a href="./" { "See all jobs" } });
        Self::new(Section::Jobs, "Not found", body).still(StatusCode::NOT_FOUND)
    }

    pub fn render(&self, &Frame { base, here, version, viewer }: &Frame<'_>) -> Markup {
        html! {
            (DOCTYPE)
            html lang="en" {
                head {
                    meta charset="utf-8";
                    meta name="viewport" content="width=device-width, initial-scale=1";
                    base href=(base);
                    title { (self.title) " · Hearth" }
                    link rel="icon" href="assets/icon.svg";
                    link rel="stylesheet" href="assets/console.css";
                    script src="assets/theme.js" {}
                    script type="module" src="assets/live.js" {}
                }
                body {
                    a.skip href={ "." (here) "#main" } { "Skip to the content" }
                    (self.navigation(viewer))
                    div.content {
                        div #offline hidden {
                            (notice(Tone::Warning, "The console does not answer", &html! {
                                "This page is out of date. If it stays so, reload it."
                            }))
                        }
                        main #main tabindex="-1" data-version=[self.is_live.then_some(version)] {
                            div #cluster {
                                @if let Some(failure) = &viewer.failure {
                                    @if failure.cause == Cause::Refused {
                                        (notice(Tone::Danger, "Kubernetes does not accept your credentials", &html! {
                                            (failure.message)
                                        }))
                                    } @else {
                                        (notice(Tone::Warning, "The API server does not answer", &html! {
                                            "What you see is the last that was read. " (failure.message)
                                        }))
                                    }
                                }
                            }
                            (self.body)
                        }
                    }
                }
            }
        }
    }

    fn navigation(&self, viewer: &Fetched<String>) -> Markup {
        html! {
            header.sidebar {
                a.brand href="./" { img src="assets/icon.svg" alt="" width="26" height="26"; "Hearth" }
                nav aria-label="Sections" {
                    @for (section, link, icon) in SECTIONS {
                        a href=(link) aria-current=[(section == self.section).then_some("page")] {
                            svg.icon viewBox="0 0 20 20" aria-hidden="true" { path d=(icon) {} }
                            (section)
                        }
                    }
                }
                footer {
                    span.user title=[viewer.get()] {
                        @if let Some(name) = viewer.get() { (name.trim_start_matches("system:serviceaccount:")) }
                    }
                    button #theme type="button" aria-label="Switch between light and dark" {
                        svg.icon viewBox="0 0 20 20" aria-hidden="true" {
                            path d="M16 12a6.5 6.5 0 1 1-8-8a6 6 0 0 0 8 8z" {}
                        }
                    }
                }
            }
        }
    }
}

/// The server puts the frame around it.
impl IntoResponse for Page {
    fn into_response(self) -> Response {
        (self.status, Extension(self)).into_response()
    }
}
