//! Recordings of Kubeflow's operator. They are not the project's to ship, so tests that read them may be skipped.

use std::{fs, io::Write, path::PathBuf};

use serde_json::Value;

use crate::repo;

pub struct Recordings(PathBuf);

impl Recordings {
    /// Says so, past the test runner's capture, if the folder is absent.
    pub fn find(test: &str) -> Option<Self> {
        let folder = repo("../shared/kubeflow");
        if !folder.is_dir() {
            _ = writeln!(
                std::io::stderr(),
                "SKIPPED: {test} needs the recordings of Kubeflow's operator in {}",
                folder.display()
            );
            return None;
        }
        Some(Self(folder))
    }

    pub fn text(&self, file: &str) -> String {
        fs::read_to_string(self.0.join(file)).unwrap()
    }

    pub fn json(&self, file: &str) -> Value {
        serde_json::from_str(&self.text(file)).unwrap()
    }

    /// The names of the manifests in a folder, without `.yaml`.
    pub fn names(&self, folder: &str) -> Vec<String> {
        let files =
            fs::read_dir(self.0.join(folder)).unwrap().map(|file| file.unwrap().file_name().into_string().unwrap());
        let mut names: Vec<_> = files.filter_map(|file| file.strip_suffix(".yaml").map(String::from)).collect();
        names.sort();
        assert!(!names.is_empty());
        names
    }
}
