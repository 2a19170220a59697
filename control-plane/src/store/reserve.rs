//! Disk space that is set aside, so that the audit log can still be written when the disk is full.

use std::{fs::File, io};

use nix::{fcntl::posix_fallocate, sys::statvfs::fstatvfs};

use super::DataDir;

const SIZE: u64 = 32 << 20;
/// Whatever filled the disk may take what is released, so it is released a little at a time.
const STEP: u64 = 1 << 20;

#[derive(Debug)]
pub struct Reserve(File);

impl Reserve {
    pub fn open(dir: &DataDir) -> io::Result<Self> {
        let reserve = Self(dir.open("reserve")?);
        if reserve.free_space()? < STEP {
            reserve.release();
        }
        Ok(reserve)
    }

    /// Frees some space, if any is left.
    pub fn release(&self) -> bool {
        let held = self.0.metadata().map_or(0, |metadata| metadata.len());
        let left = held.saturating_sub(STEP);
        let released = held > 0 && self.0.set_len(left).is_ok();
        if released {
            tracing::warn!("the data directory's disk is full; {} MiB of reserve left", left >> 20);
        }
        released
    }

    /// Grows back towards its full size, taking no more than half of the free space.
    pub fn refill(&self) -> io::Result<()> {
        let held = self.0.metadata()?.len();
        let size = SIZE.min(u64::midpoint(held, self.free_space()?) / STEP * STEP);
        if size > held {
            posix_fallocate(&self.0, 0, size.cast_signed())?;
        }
        Ok(())
    }

    fn free_space(&self) -> io::Result<u64> {
        let disk = fstatvfs(&self.0)?;
        Ok(disk.blocks_available().saturating_mul(disk.fragment_size()))
    }
}
