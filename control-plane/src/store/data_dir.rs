//! The private directory that holds a control plane's state.

use std::{
    env,
    fs::{self, DirBuilder, File, OpenOptions, Permissions, TryLockError},
    io,
    os::unix::fs::{DirBuilderExt, MetadataExt, OpenOptionsExt, PermissionsExt, lchown},
    path::{Path, PathBuf},
    time::Duration,
};

use anyhow::{Context, bail};

#[derive(Clone, Debug)]
pub struct DataDir(PathBuf);

impl DataDir {
    pub const DATABASE: &str = "flowlink.db";
    pub const AUDIT_HEAD: &str = "audit.head";
    pub const LOCK: &str = "lock";

    /// The given directory, or else this user's default.
    pub fn locate(given: Option<PathBuf>) -> anyhow::Result<Self> {
        let path = match given {
            Some(path) => path,
            None if nix::unistd::geteuid().is_root() => "/var/lib/flowlink".into(),
            None => env::var_os("XDG_STATE_HOME")
                .filter(|path| !path.is_empty())
                .map(PathBuf::from)
                .or_else(|| Some(env::home_dir()?.join(".local/state")))
                .context("there is no home directory: name a data directory with --data-dir")?
                .join("flowlink"),
        };
        Ok(Self(std::path::absolute(path)?))
    }

    pub fn path(&self) -> &Path {
        &self.0
    }

    pub fn database(&self) -> PathBuf {
        self.0.join(Self::DATABASE)
    }

    /// Opens one of the directory's files to read and write, making it private if it is new.
    pub fn open(&self, name: impl AsRef<Path>) -> io::Result<File> {
        let mut options = OpenOptions::new();
        options.read(true).write(true).create(true).truncate(false).mode(0o600);
        options.open(self.0.join(name))
    }

    /// Makes the directory and keeps other servers out of it until the returned file is dropped.
    pub async fn claim(&self) -> anyhow::Result<File> {
        let shown = self.0.display();
        let lock = self.prepare().with_context(|| {
            format!("cannot use {shown} as the data directory (--data-dir names another)")
        })?;
        // A server that is just ending, or a command that is looking for one, lets go in a moment.
        for _ in 0..50 {
            match lock.try_lock() {
                Err(TryLockError::WouldBlock) => {
                    tokio::time::sleep(Duration::from_millis(20)).await;
                }
                result => return Ok(result.map(|()| lock)?),
            }
        }
        bail!("another control plane is using {shown}: stop it, or name another --data-dir")
    }

    fn prepare(&self) -> io::Result<File> {
        if let Some(parent) = self.0.parent() {
            fs::create_dir_all(parent)?;
        }
        DirBuilder::new().recursive(true).mode(0o700).create(&self.0)?;
        let is_sticky = fs::metadata(&self.0)?.permissions().mode() & 0o1000 != 0;
        if is_sticky {
            return Err(io::Error::other("it is shared between users"));
        }
        fs::set_permissions(&self.0, Permissions::from_mode(0o700))?;
        // SQLite gives its other files the mode of this one.
        self.open(Self::DATABASE)?;
        self.open(Self::LOCK)
    }

    /// Gives files that root has made here to the account that owns the directory, and serves from it.
    pub fn hand_over(&self, names: &[&str]) -> io::Result<()> {
        let owner = fs::metadata(&self.0)?;
        if !nix::unistd::geteuid().is_root() {
            return Ok(());
        }
        names
            .iter()
            .try_for_each(|name| lchown(self.0.join(name), Some(owner.uid()), Some(owner.gid())))
    }

    /// Whether a server holds the directory now.
    pub fn is_claimed(&self) -> io::Result<bool> {
        match File::open(self.0.join(Self::LOCK)) {
            Ok(lock) => Ok(matches!(lock.try_lock_shared(), Err(TryLockError::WouldBlock))),
            Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(false),
            Err(error) => Err(error),
        }
    }
}
