//! What Kubernetes accepts. It would say so itself about a driver, but about an executor only in the driver's log.

pub use hearth_crds::names::{is_dns_label, is_label_value, is_object_name};

use crate::finding::{Result, refuse};

/// Checks the key of a label or an annotation.
pub fn check_key(field: &str, key: &str) -> Result<()> {
    let (prefix, name) = key.split_once('/').map_or((None, key), |(prefix, name)| (Some(prefix), name));
    if name.is_empty() || !is_label_value(name) || !prefix.is_none_or(is_object_name) {
        refuse!(
            field,
            "{key:?} is not a valid key; use at most 63 letters, digits, '-', '_' or '.', after an optional example.com/ prefix"
        );
    }
    Ok(())
}

/// Checks a label, or an entry of a node selector.
pub fn check_label(field: &str, key: &str, value: &str) -> Result<()> {
    check_key(field, key)?;
    if !is_label_value(value) {
        refuse!(
            field,
            "{value:?} is not a valid value for the label {key}; use at most 63 letters, digits, '-', '_' or '.', with a letter or digit at each end"
        );
    }
    Ok(())
}

/// The amount that a Kubernetes quantity stands for. It is for comparing, and is never written back.
pub fn amount(quantity: &str) -> Option<f64> {
    const BINARY: [(&str, i32); 6] = [("Ki", 1), ("Mi", 2), ("Gi", 3), ("Ti", 4), ("Pi", 5), ("Ei", 6)];
    const DECIMAL: [(&str, i32); 9] =
        [("n", -3), ("u", -2), ("m", -1), ("k", 1), ("M", 2), ("G", 3), ("T", 4), ("P", 5), ("E", 6)];
    let scaled = |units: &[(&str, i32)], base: f64| {
        units.iter().find_map(|(unit, power)| Some((quantity.strip_suffix(unit)?, base.powi(*power))))
    };
    let (number, scale) = scaled(&BINARY, 1024.0).or_else(|| scaled(&DECIMAL, 1000.0)).unwrap_or((quantity, 1.0));
    number.parse::<f64>().ok().map(|number| number * scale).filter(|amount| amount.is_finite() && *amount >= 0.0)
}

pub fn check_quantity(field: &str, quantity: &str) -> Result<f64> {
    match amount(quantity) {
        Some(amount) => Ok(amount),
        None => refuse!(field, "{quantity:?} is not a Kubernetes quantity; write it like 2, 500m or 4Gi"),
    }
}
