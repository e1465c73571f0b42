//! What admission would say, with no cluster: first the API server by its schema, and then the tenant's webhook.

mod schema;
mod tenant;

use std::{
    path::{Path, PathBuf},
    process::ExitCode,
};

use anyhow::{Context, Result, ensure};
use hearth_crds::names::is_object_name;
use hearth_plan::{Finding, Inputs, Kind, check_key};
use serde::Serialize;
use serde_json::Value;

use self::{schema::Schemas, tenant::Tenant};
use crate::{
    manifests::{Files, Manifest},
    output::{Output, say},
};

#[derive(clap::Args)]
pub struct Lint {
    #[command(flatten)]
    files: Files,
    /// A tenant's settings or chart values, which then apply
    #[arg(long, value_name = "FILE")]
    settings: Option<PathBuf>,
    /// Fails on a warning too
    #[arg(long)]
    strict: bool,
    #[command(flatten)]
    output: Output,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
enum Severity {
    Error,
    Warning,
    /// What could not be checked. It fails nothing.
    Note,
}

#[derive(Serialize)]
struct Remark<'a> {
    file: &'a Path,
    name: Option<String>,
    severity: Severity,
    field: Option<String>,
    message: String,
}

struct Linter<'a> {
    schemas: Schemas,
    tenant: Tenant,
    all: Vec<&'a Manifest>,
    namespace: &'a str,
    chosen: Option<&'a str>,
}

impl Lint {
    /// `chosen` is the namespace that the command line gives, if it gives one.
    pub fn run(self, namespace: &str, chosen: Option<&str>) -> Result<ExitCode> {
        let tenant = self.settings.as_ref().map(|path| Tenant::read(path).with_context(|| path.display().to_string()));
        let (files, tenant) = (self.files.each(), tenant.transpose()?.unwrap_or_default());
        let all = files.iter().flat_map(|(_, read)| read).flatten().collect();
        let linter = Linter { schemas: Schemas::new(), tenant, all, namespace, chosen };

        let (mut remarks, mut checked) = (Vec::new(), 0);
        for (file, read) in &files {
            let unread = read.as_ref().err().map(|error| format!("{error:#}"));
            remarks.extend(unread.map(|message| Remark {
                file,
                name: None,
                severity: Severity::Error,
                field: None,
                message,
            }));
            for (manifest, kind) in read.iter().flatten().filter_map(|it| Some((it, intended_kind(it)?))) {
                checked += 1;
                remarks.extend(linter.check(manifest, kind).into_iter().map(
                    |(severity, Finding { field, message })| Remark {
                        file,
                        name: Some(manifest.name()),
                        severity,
                        field: Some(field),
                        message,
                    },
                ));
            }
        }
        ensure!(
            checked + remarks.len() > 0,
            "found no SparkApplication, ScheduledSparkApplication or SparkConnect to check"
        );

        let [errors, warnings] = [Severity::Error, Severity::Warning]
            .map(|severity| remarks.iter().filter(|it| it.severity == severity).count());
        self.output.print(&remarks, || {
            remarks.iter().try_for_each(|remark| say(remark.line()))?;
            say(format!("Checked: {checked}, errors: {errors}, warnings: {warnings}"))
        })?;
        Ok(u8::from(errors > 0 || self.strict && warnings > 0).into())
    }
}

/// One of Hearth's kinds, even where `kind` is misspelt.
fn intended_kind(manifest: &Manifest) -> Option<Kind> {
    let distance =
        |kind: &Kind| strsim::damerau_levenshtein(&kind.name().to_lowercase(), &manifest.kind().to_lowercase());
    let nearest = Kind::ALL.into_iter().min_by_key(distance);
    let is_apaches = manifest.api_version().starts_with("spark.apache.org/");
    nearest.filter(|kind| distance(kind) <= 2 && !is_apaches || manifest.api_version().starts_with("sparkoperator."))
}

impl Linter<'_> {
    fn check(&self, manifest: &Manifest, kind: Kind) -> Vec<(Severity, Finding)> {
        let mut findings = self.schemas.check(&manifest.0, kind);
        let annotations = manifest.0["metadata"]["annotations"].as_object().into_iter().flatten();
        let of_metadata = annotations
            .map(|(key, _)| check_key("metadata.annotations", key))
            .chain([manifest.check_namespace(self.chosen)]);
        findings.extend(of_metadata.filter_map(Result::err).map(|finding| (Severity::Error, finding)));
        if findings.iter().any(|(severity, _)| *severity == Severity::Error) {
            return findings;
        }
        let namespace = manifest.metadata("namespace").unwrap_or(self.namespace);
        let mut inputs = manifest.inputs(kind, self.all.iter().copied(), self.namespace);
        for (field, name) in inputs.iter_mut().flat_map(|inputs| assume_blank(inputs, kind.job(&manifest.0["spec"]))) {
            findings.push((
                Severity::Note,
                Finding::new(field, format!("the ConfigMap {name} is not among these files, so it is not checked")),
            ));
        }
        let more = match inputs
            .and_then(|inputs| manifest.resolve(kind, namespace, &self.tenant.for_apps(namespace), &inputs))
        {
            Ok(plan) => plan.warnings.into_iter().map(|warning| (Severity::Warning, warning)).collect(),
            Err(refusal) => vec![(Severity::Error, refusal)],
        };
        let known: Vec<_> = findings.iter().map(|(severity, finding)| (*severity, finding.field.clone())).collect();
        findings.extend(
            more.into_iter().filter(|(severity, finding)| !known.contains(&(*severity, finding.field.clone()))),
        );
        findings
    }
}

/// Stands in for the ConfigMaps that may be in the cluster already, and returns the fields that name them.
fn assume_blank(inputs: &mut Inputs, job: &Value) -> Vec<(String, String)> {
    let templates = ["driverTemplateFrom", "executorTemplateFrom"].map(|field| {
        (format!("spec.hearth.{field}"), &job["hearth"][field]["name"], job["hearth"][field]["key"].as_str())
    });
    let named = templates.into_iter().chain([("spec.sparkConfigMap".into(), &job["sparkConfigMap"], None)]);
    let named =
        named.filter_map(|(field, name, key)| Some((field, name.as_str().filter(|it| is_object_name(it))?, key)));
    let absent: Vec<_> = named.filter(|(_, name, _)| !inputs.config_maps.contains_key(*name)).collect();
    for (_, name, key) in &absent {
        inputs.config_maps.entry((*name).into()).or_default().extend(key.map(|key| (key.into(), "{}".into())));
    }
    absent.into_iter().map(|(field, name, _)| (field, name.into())).collect()
}

impl Remark<'_> {
    fn line(&self) -> String {
        let severity = format!("{:?}", self.severity).to_lowercase();
        let parts = [Some(self.file.display().to_string()), self.name.clone(), Some(severity), self.field.clone()];
        let parts = parts.into_iter().flatten().filter(|part| !part.is_empty());
        format!("{}: {}", parts.collect::<Vec<_>>().join(": "), self.message)
    }
}
