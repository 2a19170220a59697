//! Each unattended job's private `$TMPDIR`. It is in memory, so that looking needs no disk.

use std::{
    fs::{self, DirBuilder},
    io,
    os::unix::fs::{DirBuilderExt, MetadataExt, PermissionsExt},
    path::{Path, PathBuf},
};

use flowlink_proto::random_bytes;
use flowlink_sandbox::Account;

/// Makes the folder that holds them all, and clears out what dead agents left in it.
pub fn scratch_root() -> Option<PathBuf> {
    let usual = format!("/dev/shm/flowlink-{}", nix::unistd::geteuid());
    // Anyone could have taken the usual name first.
    let names = [usual.clone(), format!("{usual}-{}", hex::encode(random_bytes::<8>()))];
    let root = names.into_iter().map(PathBuf::from).find(|root| claim(root).is_ok())?;
    for entry in fs::read_dir(&root).ok()?.flatten() {
        let name = entry.file_name().to_string_lossy().into_owned();
        if !Path::new("/proc").join(name.split('-').next()?).exists() {
            let _ = fs::remove_dir_all(entry.path());
        }
    }
    Some(root)
}

fn claim(root: &Path) -> io::Result<()> {
    let _ = DirBuilder::new().mode(0o700).create(root);
    let found = fs::symlink_metadata(root)?;
    if !found.is_dir() || found.uid() != nix::unistd::geteuid().as_raw() {
        return Err(io::ErrorKind::AlreadyExists.into());
    }
    // A job can enter its own folder, and cannot learn the names of the others.
    fs::set_permissions(root, fs::Permissions::from_mode(0o711))
}

/// Removed when dropped.
pub struct Scratch(pub PathBuf);

impl Scratch {
    pub fn new(root: &Path, owner: Option<&Account>) -> io::Result<Self> {
        let path =
            root.join(format!("{}-{}", std::process::id(), hex::encode(random_bytes::<8>())));
        let make = || DirBuilder::new().mode(0o700).create(&path);
        // logind empties /dev/shm of a user's files when that user logs out.
        make().or_else(|_| claim(root).and_then(|()| make()))?;
        let scratch = Self(path);
        if let Some(owner) = owner {
            std::os::unix::fs::lchown(&scratch.0, Some(owner.uid), Some(owner.gid))?;
        }
        Ok(scratch)
    }
}

impl Drop for Scratch {
    fn drop(&mut self) {
        if fs::remove_dir(&self.0).is_err() {
            let path = std::mem::take(&mut self.0);
            tokio::task::spawn_blocking(move || fs::remove_dir_all(path));
        }
    }
}
