//! File operations that the parts of the spool share.

use std::{
    fs, io,
    path::{Path, PathBuf},
};

/// What a folder holds, which is nothing if it is missing.
pub fn entries(folder: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path())
}

/// Writes a file so that a kill or a full disk leaves the old one.
pub fn replace(file: &Path, bytes: &[u8]) -> io::Result<()> {
    let partial = file.with_extension("partial");
    fs::write(&partial, bytes)?;
    fs::rename(partial, file)
}
