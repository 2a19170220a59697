//! The agent's private directory, and durable writes to it even on a full disk.

use std::{
    env,
    fs::{self, DirBuilder, File},
    io::{self, Write},
    os::unix::fs::{DirBuilderExt, PermissionsExt},
    path::{Path, PathBuf},
};

use anyhow::Context;
use serde::{Deserialize, Serialize, de::DeserializeOwned};

/// The reserve is many files, so that it frees inodes as well as blocks, and some at a time, so
/// that whatever filled the disk cannot take it all at once.
const RESERVE_FILES: usize = 32;
const RESERVE_FILE_BYTES: usize = 64 * 1024;
const RELEASED_AT_ONCE: usize = 8;

#[derive(Clone, Serialize, Deserialize)]
pub struct StateDir(PathBuf);

impl StateDir {
    pub fn new(given: Option<PathBuf>) -> anyhow::Result<Self> {
        let default = || {
            if nix::unistd::geteuid().is_root() {
                return Some("/var/lib".into());
            }
            let from_xdg =
                env::var_os("XDG_STATE_HOME").map(PathBuf::from).filter(|path| path.is_absolute());
            from_xdg.or_else(|| Some(env::home_dir()?.join(".local/state")))
        };
        let path = given.or_else(|| Some(default()?.join(crate::PROGRAM)));
        Ok(Self(std::path::absolute(path.context("this account has no home: pass --state-dir")?)?))
    }

    pub fn path(&self) -> &Path {
        &self.0
    }

    /// Makes the directory, closed to everyone else.
    pub fn create(&self) -> anyhow::Result<()> {
        make_private_dir(&self.0)
            .and_then(|()| fs::set_permissions(&self.0, fs::Permissions::from_mode(0o700)))
            .with_context(|| format!("cannot make the state directory {}", self.0.display()))
    }

    /// Tries `write`, and on a full disk tries again with some of the reserve released.
    pub fn with_room<T>(&self, mut write: impl FnMut() -> io::Result<T>) -> io::Result<T> {
        loop {
            match write() {
                Err(error) if is_full(&error) && self.release_reserve() => {}
                result => return result,
            }
        }
    }

    fn release_reserve(&self) -> bool {
        let files = fs::read_dir(self.0.join("reserve")).into_iter().flatten().flatten();
        files.take(RELEASED_AT_ONCE).filter(|file| fs::remove_file(file.path()).is_ok()).count() > 0
    }

    /// Sets space aside, if there is plenty.
    pub fn fill_reserve(&self) -> io::Result<()> {
        let reserve = self.0.join("reserve");
        let held = fs::read_dir(&reserve).map_or(0, Iterator::count);
        if held == RESERVE_FILES
            || free_bytes(&self.0) < (2 * RESERVE_FILES * RESERVE_FILE_BYTES) as u64
        {
            return Ok(());
        }
        make_private_dir(&reserve)?;
        (0..RESERVE_FILES).try_for_each(|number| {
            let file = File::create(reserve.join(number.to_string()))?;
            Ok(nix::fcntl::posix_fallocate(
                &file,
                0,
                RESERVE_FILE_BYTES.try_into().map_err(io::Error::other)?,
            )?)
        })
    }

    /// Replaces a file beneath this directory in one step, and waits until it is on the disk.
    pub fn save(&self, path: &Path, value: &impl Serialize) -> io::Result<()> {
        let (json, directory) = (serde_json::to_vec(value)?, path.parent().unwrap_or(&self.0));
        self.with_room(|| {
            let mut file = tempfile::NamedTempFile::new_in(directory)?;
            file.write_all(&json)?;
            file.as_file().sync_all()?;
            file.persist(path)?;
            File::open(directory)?.sync_all()
        })
    }
}

/// Reads what `save` wrote, if it is there.
pub fn load<T: DeserializeOwned>(path: &Path) -> io::Result<Option<T>> {
    match fs::read(path) {
        Ok(json) => Ok(Some(serde_json::from_slice(&json)?)),
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
        Err(error) => Err(error),
    }
}

pub fn make_private_dir(path: &Path) -> io::Result<()> {
    DirBuilder::new().recursive(true).mode(0o700).create(path)
}

pub fn is_full(error: &io::Error) -> bool {
    matches!(error.kind(), io::ErrorKind::StorageFull | io::ErrorKind::QuotaExceeded)
}

/// The space that an ordinary user could still fill.
pub fn free_bytes(path: &Path) -> u64 {
    nix::sys::statvfs::statvfs(path)
        .map_or(0, |disk| disk.blocks_available() * disk.fragment_size())
}
