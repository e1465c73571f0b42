//! How large an app may be. Past these it is refused before any work is spent on it.

use serde_json::Value;

use crate::finding::{Result, refuse};

/// With its status and the copy that `kubectl apply` keeps, a larger app may not fit in etcd.
const LARGEST_SPEC: usize = 256 << 10;
/// Of a key of a ConfigMap. Two such and a spec must fit in the driver's own ConfigMap.
pub const LARGEST_FILE: usize = 256 << 10;
/// Those that a job starts with. Dynamic allocation may add more.
pub const MOST_EXECUTORS: u32 = 10_000;

pub(crate) fn check_spec(spec: &Value) -> Result<()> {
    check("spec", spec.to_string().len(), LARGEST_SPEC)
}

pub(crate) fn check(field: &str, bytes: usize, most: usize) -> Result<()> {
    if bytes > most {
        refuse!(
            field,
            "is {} KiB, and the limit is {} KiB; put large text in a file that the job mounts or fetches",
            bytes.div_ceil(1024),
            most >> 10
        );
    }
    Ok(())
}
