//! A note, outside the database, of where the chain ends. It shows up records removed from the end.

use std::{fs, io, os::unix::fs::FileExt};

use serde::{Deserialize, Serialize};

use super::record::Position;
use crate::store::{DataDir, to_json};

/// The note is overwritten in place, so it needs no new space on a full disk.
const SIZE: usize = 320;

#[derive(Debug, Default, Serialize, Deserialize)]
struct Note {
    latest: Position,
    /// The latest that is known to be on the disk. A power cut may honestly lose what follows it.
    durable: Position,
    boot_id: String,
}

#[derive(Debug)]
pub struct HeadFile {
    file: fs::File,
    note: Note,
}

fn boot_id() -> String {
    fs::read_to_string("/proc/sys/kernel/random/boot_id").unwrap_or_default().trim().to_owned()
}

fn read_note(dir: &DataDir) -> Option<Note> {
    let read = || fs::read(dir.path().join(DataDir::AUDIT_HEAD)).ok();
    // Two equal reads in a row were not torn by the running server's write.
    let mut bytes = read()?;
    while let Some(again) = read().filter(|again| *again != bytes) {
        bytes = again;
    }
    let mut note: Note = serde_json::from_slice(&bytes).ok()?;
    if note.boot_id != boot_id() {
        note.latest = note.durable.clone();
    }
    Some(note)
}

/// The record that the chain must reach, if the note is there.
pub fn expected(dir: &DataDir) -> Option<Position> {
    read_note(dir).map(|note| note.latest)
}

impl HeadFile {
    pub fn open(dir: &DataDir) -> io::Result<Self> {
        let note = Note { boot_id: boot_id(), ..read_note(dir).unwrap_or_default() };
        Ok(Self { file: dir.open(DataDir::AUDIT_HEAD)?, note })
    }

    pub fn latest(&self) -> &Position {
        &self.note.latest
    }

    pub fn advance(&mut self, head: Position, is_durable: bool) {
        if is_durable {
            self.note.durable.clone_from(&head);
        }
        self.note.latest = head;
        let mut bytes = to_json(&self.note).into_bytes();
        bytes.resize(SIZE, b' ');
        if let Err(error) = self.file.write_all_at(&bytes, 0) {
            tracing::warn!("cannot write {}: {error}", DataDir::AUDIT_HEAD);
        }
    }
}
