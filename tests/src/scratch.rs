//! A test's own folder.

use std::{
    fs::{self, Permissions},
    os::unix::fs::PermissionsExt,
    path::Path,
};

use tempfile::TempDir;

/// A folder that anyone may read, and that is removed when dropped. Paths are given as text, since
/// they end up in commands and JSON.
pub struct Scratch(TempDir);

impl Default for Scratch {
    fn default() -> Self {
        Self::new()
    }
}

impl Scratch {
    /// In `/var/tmp`, where a change needs approval.
    pub fn new() -> Self {
        Self::beneath("/var/tmp", 0o755)
    }

    /// In `/tmp` and open to all, so that an unattended call may write to it.
    pub fn writable() -> Self {
        Self::beneath("/tmp", 0o777)
    }

    fn beneath(parent: &str, mode: u32) -> Self {
        let scratch = Self(TempDir::with_prefix_in("flowlink-test-", parent).unwrap());
        scratch.chmod("", mode);
        scratch
    }

    pub fn root(&self) -> &str {
        self.0.path().to_str().unwrap()
    }

    pub fn path(&self, name: &str) -> String {
        format!("{}/{name}", self.root())
    }

    /// Writes a file that anyone may read, making its folders, and gives its path.
    pub fn write(&self, name: &str, content: impl AsRef<[u8]>) -> String {
        let path = self.path(name);
        fs::create_dir_all(Path::new(&path).parent().unwrap()).unwrap();
        fs::write(&path, content).unwrap();
        self.chmod(name, 0o644);
        path
    }

    #[track_caller]
    pub fn read(&self, name: &str) -> String {
        fs::read_to_string(self.path(name)).unwrap()
    }

    pub fn has(&self, name: &str) -> bool {
        fs::symlink_metadata(self.path(name)).is_ok()
    }

    pub fn chmod(&self, name: &str, mode: u32) {
        fs::set_permissions(self.path(name), Permissions::from_mode(mode)).unwrap();
    }
}
