//! The socket on which a worker's hooks and MCP servers reach their task.
//!
//! A caller first sends one line: the secret, and `hook` or `mcp NAME`. The secret is only in the
//! worker's environment, which no sandboxed command can read.

use std::fs;
use std::io;
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};

use crewbook_folder::Hash;
use tempfile::TempDir;
use tokio::io::{AsyncBufReadExt, AsyncReadExt, BufReader};
use tokio::net::{UnixListener, UnixStream};

const PREFIX: &str = "crewbook-worker-";

pub(crate) struct Line {
    listener: UnixListener,
    secret: Hash,
    folder: PathBuf,
    _removed_on_drop: TempDir,
}

pub(crate) enum Caller {
    Hook,
    Server(String),
}

impl Line {
    pub(crate) fn open() -> io::Result<Self> {
        sweep();
        // Not in TMPDIR, which may be too long a path for a socket.
        let private = fs::Permissions::from_mode(0o700);
        let folder =
            tempfile::Builder::new().prefix(PREFIX).permissions(private).tempdir_in("/tmp")?;
        Ok(Self {
            listener: UnixListener::bind(folder.path().join("line"))?,
            secret: Hash::secret()?,
            folder: folder.path().canonicalize()?,
            _removed_on_drop: folder,
        })
    }

    /// A private folder that lasts as long as the line.
    pub(crate) fn folder(&self) -> &Path {
        &self.folder
    }

    pub(crate) fn address(&self) -> String {
        format!("{} {}", self.secret, self.folder.join("line").display())
    }

    pub(crate) async fn accept(&self) -> io::Result<UnixStream> {
        self.listener.accept().await.map(|(stream, _)| stream)
    }

    /// `None` for one who lacks the secret.
    pub(crate) async fn identify(&self, stream: &mut BufReader<UnixStream>) -> Option<Caller> {
        let mut greeting = String::new();
        stream.take(1024).read_line(&mut greeting).await.ok()?;
        match greeting.trim_end().strip_prefix(&self.secret.to_string())? {
            " hook" => Some(Caller::Hook),
            other => other.strip_prefix(" mcp ").map(|name| Caller::Server(name.to_owned())),
        }
    }
}

/// Removes this user's folders whose process was killed: nothing listens on their sockets.
fn sweep() {
    for entry in fs::read_dir("/tmp").into_iter().flatten().flatten() {
        let is_own_and_old = |folder: fs::Metadata| {
            folder.is_dir()
                && folder.uid() == rustix::process::geteuid().as_raw()
                && folder
                    .modified()
                    .is_ok_and(|at| at.elapsed().is_ok_and(|age| age.as_secs() > 60))
        };
        let is_dead = || {
            std::os::unix::net::UnixStream::connect(entry.path().join("line"))
                .is_err_and(|error| error.kind() == io::ErrorKind::ConnectionRefused)
        };
        if entry.file_name().to_string_lossy().starts_with(PREFIX)
            && entry.metadata().is_ok_and(is_own_and_old)
            && is_dead()
        {
            let _ = fs::remove_dir_all(entry.path());
        }
    }
}
