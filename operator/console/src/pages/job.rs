//! The pages of one job. Each is a tab below the same heading.

mod cause;
mod earlier_runs;
mod events;
mod heading;
mod logs;
mod manifest;
mod overview;
mod report;
mod run;
mod spark_ui;
mod stages;
mod timeline;

pub use self::{
    events::events, logs::logs, manifest::manifest, overview::overview, report::report, spark_ui::spark_ui,
};
