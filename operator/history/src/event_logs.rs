//! The event logs that jobs write, in a folder for each namespace. The functions that are not async block.

mod volume;

use std::{
    io::{self, Read},
    path::{Path, PathBuf},
    sync::Arc,
};

use anyhow::{Context, Result, ensure};
use futures::{StreamExt, TryStreamExt};
use hearth_core::settings::Place;
use hearth_report::Report;
use k8s_openapi::api::core::v1::PersistentVolumeClaim;
use kube::{Api, Client};
use object_store::{ObjectStore, ObjectStoreExt, path::Path as ObjectPath};
use reqwest::Url;
use tokio::runtime::Handle;
use tokio_util::{
    io::{StreamReader, SyncIoBridge},
    sync::CancellationToken,
};

use crate::archive::open_store;

const MOST_FILES: usize = 10_000;
/// An object store has a folder only while there is an object in it.
const MARKER: &str = ".hearth";

pub enum EventLogStore {
    Objects { url: Url, store: Arc<dyn ObjectStore> },
    Volume { claim: String, folder: PathBuf },
}

/// One run's log. Its paths start with the namespace.
pub struct EventLog<'a> {
    store: &'a EventLogStore,
    /// The log's one file, or the folder of a rolling log.
    pub path: PathBuf,
    pub files: Vec<PathBuf>,
}

impl EventLogStore {
    pub fn at(url: Url) -> Result<Self> {
        Ok(Self::Objects { store: open_store(&url)?, url })
    }

    pub fn place(&self) -> Place {
        match self {
            Self::Objects { url, .. } => Place::Url(url.to_string()),
            Self::Volume { claim, .. } => Place::Claim(claim.clone()),
        }
    }

    /// Fails unless a driver in `namespace` would find its folder.
    pub async fn prepare(&self, client: &Client, namespace: &str) -> Result<()> {
        match self {
            Self::Objects { store, .. } => {
                let marker = ObjectPath::from_iter([namespace, MARKER]);
                if store.head(&marker).await.is_err() {
                    store.put(&marker, Default::default()).await?;
                }
            }
            // The kubelet creates the folder when it mounts it.
            Self::Volume { claim, .. } => {
                let found = Api::<PersistentVolumeClaim>::namespaced(client.clone(), namespace).get_opt(claim).await?;
                let phase = found.filter(|it| it.metadata.deletion_timestamp.is_none()).and_then(|it| it.status?.phase);
                ensure!(phase.as_deref() == Some("Bound"), "{namespace} has no bound claim named {claim}");
            }
        }
        Ok(())
    }

    /// Looks for the log under each name that Spark may have given it.
    pub fn find(&self, namespace: &str, id: &str) -> Result<Option<EventLog<'_>>> {
        let path = Path::new(namespace).join(format!("eventlog_v2_{id}"));
        let files = self.list(&path)?;
        ensure!(files.len() <= MOST_FILES, "the event log has more than the limit of {MOST_FILES} files");
        if !files.is_empty() {
            return Ok(Some(EventLog { store: self, path, files }));
        }
        for codec in [".zstd", "", ".lz4", ".lzf", ".snappy"] {
            for state in ["", ".inprogress"] {
                let path = Path::new(namespace).join(format!("{id}{codec}{state}"));
                match self.open(&path) {
                    Ok(_) => return Ok(Some(EventLog { store: self, files: vec![path.clone()], path })),
                    Err(error) if error.kind() == io::ErrorKind::NotFound => {}
                    Err(error) => return Err(error).with_context(|| format!("cannot open {}", path.display())),
                }
            }
        }
        Ok(None)
    }

    pub fn delete(&self, namespace: &str, id: &str) -> Result<()> {
        let Some(EventLog { path, files, .. }) = self.find(namespace, id)? else { return Ok(()) };
        match self {
            Self::Objects { store, .. } => {
                files.iter().try_for_each(|file| Handle::current().block_on(store.delete(&object(file))))?;
            }
            // Neither function follows a symbolic link.
            Self::Volume { folder, .. } if files == [path.as_path()] => std::fs::remove_file(folder.join(path))?,
            Self::Volume { folder, .. } => std::fs::remove_dir_all(folder.join(path))?,
        }
        Ok(())
    }

    /// The files in a folder, up to one more than the limit.
    fn list(&self, path: &Path) -> Result<Vec<PathBuf>> {
        match self {
            Self::Objects { store, .. } => {
                let objects = store.list(Some(&object(path))).take(MOST_FILES + 1);
                let files = objects.map_ok(|it| PathBuf::from(it.location.as_ref())).try_collect::<Vec<_>>();
                Ok(Handle::current().block_on(files)?)
            }
            Self::Volume { folder, .. } => match volume::list(folder, path, MOST_FILES + 1) {
                Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(Vec::new()),
                files => files.with_context(|| format!("cannot list {}", path.display())),
            },
        }
    }

    fn open(&self, file: &Path) -> io::Result<Box<dyn Read>> {
        Ok(match self {
            Self::Objects { store, .. } => {
                let object = Handle::current().block_on(store.get(&object(file)))?;
                Box::new(SyncIoBridge::new(StreamReader::new(object.into_stream())))
            }
            Self::Volume { folder, .. } => Box::new(volume::open(folder, file)?),
        })
    }
}

impl EventLog<'_> {
    /// Opens one of its files. Reading fails once `stop` is cancelled.
    pub fn open(&self, file: &Path, stop: &CancellationToken) -> io::Result<impl Read + use<>> {
        Ok(Stoppable(self.store.open(file)?, stop.clone()))
    }

    pub fn report(&self, stop: &CancellationToken) -> Result<Report> {
        Ok(hearth_report::read_files(&self.path, self.files.clone(), |file| self.open(file, stop))?)
    }
}

struct Stoppable(Box<dyn Read>, CancellationToken);

impl Read for Stoppable {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if self.1.is_cancelled() { Err(io::Error::other("the request has ended")) } else { self.0.read(buffer) }
    }
}

fn object(path: &Path) -> ObjectPath {
    path.to_string_lossy().as_ref().into()
}
