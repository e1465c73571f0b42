//! The objects of an app, with no cluster.

use std::{io::Write, path::PathBuf};

use anyhow::{Context, Result, bail};
use hearth_crds::application::SparkApplication;
use hearth_plan::{App, Run, Settings, config_maps_needed, expose, render, resolve, yaml};
use kube::{ResourceExt, core::DynamicObject};
use serde_json::{Value, json};

use crate::manifests::Manifests;

#[derive(clap::Args)]
pub struct Render {
    /// A file of manifests, or - for standard input. ConfigMaps that an app reads are taken from it too
    #[arg(value_name = "FILE", required_unless_present = "filename")]
    file: Option<PathBuf>,
    /// The same, as kubectl spells it
    #[arg(short, long, conflicts_with = "file")]
    filename: Option<PathBuf>,
    /// How to print them; json is one List
    #[arg(short, long, default_value = "yaml")]
    output: Format,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Format {
    Yaml,
    Json,
}

impl Render {
    pub fn run(self, namespace: &str) -> Result<()> {
        let manifests = Manifests::read(&self.file.or(self.filename).unwrap_or_default(), namespace)?;
        let mut items = Vec::new();
        for app in manifests.of_kind(SparkApplication::KIND) {
            items.extend(objects(app, &manifests).with_context(|| format!("cannot render {}", app.name_any()))?);
        }
        if items.is_empty() {
            bail!("the file has no {}", SparkApplication::KIND);
        }
        let text = match self.output {
            Format::Json => {
                serde_json::to_string_pretty(&json!({"apiVersion": "v1", "kind": "List", "items": items}))? + "\n"
            }
            Format::Yaml => items.iter().flat_map(|item| ["---\n".into(), yaml::write(item)]).collect(),
        };
        Ok(std::io::stdout().write_all(text.as_bytes())?)
    }
}

fn objects(app: &DynamicObject, manifests: &Manifests) -> Result<Vec<Value>> {
    let (name, spec, inputs) = (app.name_any(), &app.data["spec"], manifests.inputs(app)?);
    for missing in config_maps_needed(spec).into_iter().filter(|it| !inputs.config_maps.contains_key(*it)) {
        eprintln!("Warning: {name} reads the ConfigMap {missing}, which is not in the file; add it to see its effect");
    }
    let namespace = app.namespace().unwrap_or_default();
    let plan =
        resolve(App { name: &name, namespace: &namespace, labels: app.labels(), spec }, &Settings::default(), &inputs)?;
    plan.warnings.iter().for_each(|warning| eprintln!("Warning: {name}: {warning}"));

    let example = Run::example();
    let run = Run { app_uid: app.uid().unwrap_or(example.app_uid.clone()), ..example };
    let start = render(&plan, &run);
    let mut objects = vec![json!(start.driver), json!(start.config_map), json!(start.service)];
    objects.extend(start.claims.iter().map(|claim| json!(claim)));
    objects.extend(start.network_policy.iter().map(|policy| json!(policy)));
    objects.extend(start.attachments.iter().chain(&expose(&plan, &run).objects).map(|object| json!(object)));
    Ok(objects)
}
