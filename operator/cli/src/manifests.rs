//! Reads a file of manifests, as `kubectl apply -f` would.

use std::{fs, io, path::Path};

use anyhow::{Context, Result, anyhow};
use hearth_crds::TextMap;
use hearth_plan::{Inputs, yaml};
use kube::{ResourceExt, core::DynamicObject};
use serde_json::Value;

pub struct Manifests(Vec<DynamicObject>);

impl Manifests {
    /// Reads `path`, or standard input for `-`. An object with no namespace is in `namespace`.
    pub fn read(path: &Path, namespace: &str) -> Result<Self> {
        let text = if path == "-" { io::read_to_string(io::stdin()) } else { fs::read_to_string(path) };
        Self::parse(&text.with_context(|| format!("cannot read {} as UTF-8 text", path.display()))?, namespace)
    }

    fn parse(text: &str, namespace: &str) -> Result<Self> {
        let documents = yaml::parse_all(text).map_err(|problem| anyhow!("the file is not YAML or JSON: {problem}"))?;
        let items = documents.into_iter().flat_map(|mut document| match document.get_mut("items").map(Value::take) {
            Some(Value::Array(items)) => items,
            _ => vec![document],
        });
        let objects = items.zip(1..).map(|(item, number)| {
            let object = serde_path_to_error::deserialize(item);
            let mut object: DynamicObject =
                object.with_context(|| format!("document {number} is not a Kubernetes object"))?;
            object.metadata.namespace.get_or_insert_with(|| namespace.into());
            Ok(object)
        });
        objects.collect::<Result<_>>().map(Self)
    }

    pub fn of_kind(&self, kind: &str) -> impl Iterator<Item = &DynamicObject> {
        self.0.iter().filter(move |object| object.types.as_ref().is_some_and(|types| types.kind == kind))
    }

    /// The file's own ConfigMaps in the namespace of `app`.
    pub fn inputs(&self, app: &DynamicObject) -> Result<Inputs> {
        let maps = self.of_kind("ConfigMap").filter(|map| map.namespace() == app.namespace()).map(|map| {
            let data = serde_path_to_error::deserialize::<_, Option<TextMap>>(&map.data["data"]);
            let data = data.with_context(|| {
                format!("the ConfigMap {} has a value that is not text; put it in quotes", map.name_any())
            })?;
            Ok((map.name_any(), data.unwrap_or_default()))
        });
        Ok(Inputs { config_maps: maps.collect::<Result<_>>()? })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn files_are_read_as_people_save_them() {
        let app =
            "apiVersion: a/v1\nkind: App\nmetadata: {name: pi}\nspec: {driver: {mode: 292}, executor: {mode: 292}}\n";
        let read = |text: &str| Manifests::parse(text, "etl").unwrap().of_kind("App").cloned().collect::<Vec<_>>();
        let clean = read(app);
        assert_eq!(clean[0].namespace().as_deref(), Some("etl"));
        for saved in [
            format!("\u{feff}{}", app.replace('\n', "\r\n")),
            format!("# note\n---\n---\n{app}---\n# nothing\n---\napiVersion: v1\nkind: Other\nmetadata: {{}}\n"),
            app.replace(
                "driver: {mode: 292}, executor: {mode: 292}",
                "driver: &pod {mode: 0444}, executor: {<<: *pod}",
            ),
            serde_json::json!({"apiVersion": "v1", "kind": "List", "items": clean}).to_string(),
        ] {
            assert_eq!(read(&saved), clean, "{saved}");
        }
    }
}
