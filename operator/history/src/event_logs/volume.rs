//! Reads below a folder that jobs can write to. A job could put a symbolic link there, to another namespace's folder or
//! to history's token, so none is followed.

use std::{
    ffi::OsStr,
    fs::File,
    io,
    os::{fd::OwnedFd, unix::ffi::OsStrExt},
    path::{Path, PathBuf},
};

use rustix::{
    fs::{Dir, Mode, OFlags, openat},
    io::Errno,
};

pub fn open(root: &Path, path: &Path) -> io::Result<File> {
    let file = File::from(descend(root, path)?);
    if file.metadata()?.is_file() { Ok(file) } else { Err(io::Error::other("it is not a regular file")) }
}

/// The first `most` entries of a folder, without hidden ones such as Hadoop's checksums.
pub fn list(root: &Path, path: &Path, most: usize) -> io::Result<Vec<PathBuf>> {
    let entries = Dir::new(descend(root, path)?)?;
    let shown = entries.filter(|entry| !entry.as_ref().is_ok_and(|it| it.file_name().to_bytes().starts_with(b".")));
    shown.take(most).map(|entry| Ok(path.join(OsStr::from_bytes(entry?.file_name().to_bytes())))).collect()
}

fn descend(root: &Path, path: &Path) -> io::Result<OwnedFd> {
    // Without NONBLOCK, opening a named pipe would wait for a writer.
    let flags = OFlags::RDONLY | OFlags::NOFOLLOW | OFlags::NONBLOCK | OFlags::CLOEXEC;
    path.iter().try_fold(File::open(root)?.into(), |folder: OwnedFd, name| {
        openat(folder, name, flags, Mode::empty()).map_err(|error| match error {
            Errno::LOOP => io::Error::other("it is a symbolic link, which history does not follow"),
            Errno::ACCESS => io::Error::other(
                "permission denied; add the group that drivers run as to history.podSecurityContext.supplementalGroups",
            ),
            other => other.into(),
        })
    })
}

#[cfg(test)]
mod tests {
    use std::{fs, os::unix::fs::symlink};

    use super::*;

    #[test]
    fn links_and_pipes_are_refused() {
        let folder = tempfile::tempdir().unwrap();
        let at = |path: &str| folder.path().join(path);
        ["ours", "theirs"].map(at).iter().for_each(|it| fs::create_dir(it).unwrap());
        fs::write(at("theirs/log"), "private").unwrap();
        symlink("../theirs/log", at("ours/file")).unwrap();
        symlink("../theirs", at("ours/folder")).unwrap();
        rustix::fs::mkfifoat(rustix::fs::CWD, at("ours/pipe"), Mode::RUSR).unwrap();

        let error = |path: &str| open(folder.path(), path.as_ref()).unwrap_err().to_string();
        assert!(error("ours/file").contains("symbolic link") && error("ours/folder/log").contains("symbolic link"));
        assert_eq!(error("ours/pipe"), "it is not a regular file");
        assert_eq!(list(folder.path(), "theirs".as_ref(), 9).unwrap(), [Path::new("theirs/log")]);
        assert!(list(folder.path(), "ours/folder".as_ref(), 9).unwrap_err().to_string().contains("symbolic link"));
    }
}
