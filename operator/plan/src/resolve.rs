//! From a stored app to a [`Plan`], or to the one field that stands in the way.

mod layers;
mod limits;
mod pods;
mod ports;
mod sizing;
mod sources;
mod volumes;

use hearth_crds::application::SparkApplicationSpec;

pub use self::{
    limits::NO_MAIN_FILE,
    ports::Ports,
    sources::config_maps_needed,
    volumes::{Claim, ConfVolume, LOCAL_DIR},
};
use crate::{
    App, Finding, Inputs, Plan, Role, RolePlan,
    conf::{Conf, K8S},
    decode::{Unknown, decode, drop_nulls},
    defaults,
    finding::{Result, refuse},
    plan::Runtime,
    spec_hash,
    version::SparkVersion,
};

/// Defaults, checks and sizes an app.
pub fn resolve(app: App<'_>, inputs: &Inputs) -> Result<Plan> {
    let mut warnings = Vec::new();
    let mut json = app.spec.clone();
    drop_nulls(&mut json);
    let file_conf = sources::spark_defaults(&json, inputs, &mut warnings)?;
    defaults::apply(&mut json, &file_conf);
    let (spec, unknown): (SparkApplicationSpec, _) = decode(&json, "spec")?;
    check_unknown(unknown, &mut warnings)?;

    let version = limits::check_spec(app, &spec, &mut warnings)?;
    let runtime = Runtime::of(&spec.main_application_file);
    let mut conf = layers::merge(app, &spec, &file_conf, &mut warnings);
    limits::check_conf(&conf, &mut warnings)?;
    sizing::settle(&mut conf, runtime)?;

    let job = Job { spec: &spec, conf: &conf, version, runtime };
    let driver = job.role(Role::Driver, inputs, &mut warnings)?;
    let executor = job.role(Role::Executor, inputs, &mut warnings)?;
    let mut plan = Plan {
        name: app.name.into(),
        namespace: app.namespace.into(),
        driver_pod: conf
            .text("spark.kubernetes.driver.pod.name")
            .map_or_else(|| format!("{}-driver", app.name), Into::into),
        initial_executors: sizing::initial_executors(&conf)?,
        spec_hash: spec_hash(app.spec),
        ports: Ports::of(&conf, version)?,
        spec,
        driver,
        executor,
        warnings,
        version,
        runtime,
        conf,
    };
    let mut late_warnings = pods::check(&plan)?;
    plan.warnings.append(&mut late_warnings);
    Ok(plan)
}

/// What both roles are planned from.
#[derive(Clone, Copy)]
struct Job<'a> {
    spec: &'a SparkApplicationSpec,
    conf: &'a Conf,
    version: SparkVersion,
    runtime: Runtime,
}

impl Job<'_> {
    fn role(self, role: Role, inputs: &Inputs, warnings: &mut Vec<Finding>) -> Result<RolePlan> {
        let image = self.conf.text(&format!("{K8S}.{role}.container.image"));
        let Some(image) =
            image.or(self.conf.text("spark.kubernetes.container.image")).filter(|name| !name.trim().is_empty())
        else {
            refuse!("spec.image", "the {role} has no image; set spec.image or spec.{role}.image");
        };
        Ok(RolePlan {
            image: image.trim().into(),
            size: sizing::size(self, role, warnings)?,
            template: sources::template(self, role, inputs, warnings)?,
            volumes: volumes::read(self, role)?,
        })
    }
}

fn check_unknown(unknown: Vec<Unknown>, warnings: &mut Vec<Finding>) -> Result<()> {
    let release = hearth_crds::names::VERSION;
    for Unknown { field, steps, .. } in unknown {
        // Hearth's own fields may limit a job or its cost, so to run without one is not safe.
        if steps.first().is_some_and(|top| top == "hearth") {
            refuse!(field, "Hearth {release} does not know this field; remove it, or upgrade the tenant's operator");
        }
        warnings.push(Finding::new(field, format!("Hearth {release} does not know this field, so it has no effect")));
    }
    Ok(())
}
