//! Checks the range of each numeric setting. The ranges come from the settings' JSON schema, which the manual and the
//! chart also use.

use std::{ops::RangeInclusive, sync::LazyLock};

use schemars::generate::SchemaSettings;
use serde_json::Value;

use super::Settings;

/// The JSON schema of [`Settings`], with no references.
pub fn schema() -> Value {
    let generator = SchemaSettings::draft07().with(|settings| settings.inline_subschemas = true).into_generator();
    generator.into_root_schema_for::<Settings>().into()
}

/// The values that a schema allows, if it is that of a whole number.
pub fn range(schema: &Value) -> Option<RangeInclusive<i64>> {
    let largest = match schema["format"].as_str()? {
        "uint16" => u16::MAX.into(),
        "uint32" => u32::MAX.into(),
        "uint" | "int64" => i64::MAX,
        _ => return None,
    };
    Some(schema["minimum"].as_i64().unwrap_or(i64::MIN)..=schema["maximum"].as_i64().unwrap_or(largest))
}

/// Fails on the first number of `settings` that is out of its range.
pub fn check(settings: &Value) -> Result<(), String> {
    static RANGES: LazyLock<Vec<Ranged>> = LazyLock::new(|| ranges(&schema(), &[]));
    RANGES.iter().try_for_each(|Ranged { steps, range }| check_at(settings, steps, "", range))
}

struct Ranged {
    /// The keys that lead to the number. `None` stands for every key of a map.
    steps: Vec<Option<String>>,
    range: RangeInclusive<i64>,
}

fn ranges(schema: &Value, steps: &[Option<String>]) -> Vec<Ranged> {
    let named = schema["properties"].as_object().into_iter().flatten().map(|(name, inner)| (Some(name.clone()), inner));
    let inner = named.chain(schema.get("additionalProperties").map(|inner| (None, inner)));
    let below = inner.flat_map(|(step, inner)| ranges(inner, &[steps, &[step]].concat()));
    range(schema).map(|range| Ranged { steps: steps.into(), range }).into_iter().chain(below).collect()
}

fn check_at(value: &Value, steps: &[Option<String>], path: &str, range: &RangeInclusive<i64>) -> Result<(), String> {
    match steps.split_first() {
        Some((step, rest)) => {
            let fields = value.as_object().into_iter().flatten();
            fields
                .filter(|(key, _)| step.as_ref().is_none_or(|step| step == *key))
                .try_for_each(|(key, inner)| check_at(inner, rest, &format!("{path}.{key}"), range))
        }
        None if value.is_null() || value.as_i64().is_some_and(|number| range.contains(&number)) => Ok(()),
        None => Err(format!("{}: write a whole number from {} to {}", &path[1..], range.start(), range.end())),
    }
}
