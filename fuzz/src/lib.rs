//! Fuzz targets. Each takes any text, and panics if the code under test violates an invariant.

#![expect(clippy::unwrap_used)]

mod manifests;
mod parsers;

pub type Target = fn(&str);

/// Each target, by the name of its folder in `cases/`.
pub const TARGETS: [(&str, Target); 10] = [
    ("event-logs", parsers::event_logs),
    ("excerpts", parsers::excerpts),
    ("json", parsers::json),
    ("manifests", manifests::manifests),
    ("properties", parsers::properties),
    ("quantities", parsers::quantities),
    ("redact", parsers::redaction),
    ("schedules", parsers::schedules),
    ("settings", parsers::settings),
    ("sizes", manifests::sizes),
];

#[cfg(test)]
mod tests {
    use std::{fs, path::Path};

    #[test]
    fn every_kept_case_passes() {
        for (name, target) in super::TARGETS {
            let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("cases").join(name);
            let cases: Vec<_> = fs::read_dir(folder).unwrap().map(|case| case.unwrap().path()).collect();
            assert!(!cases.is_empty(), "{name} has no case");
            for case in cases {
                println!("{}", case.display());
                target(&String::from_utf8_lossy(&fs::read(case).unwrap()));
            }
        }
    }
}
