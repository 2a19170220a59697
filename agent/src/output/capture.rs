//! Takes in a job's output. It keeps the head and the tail, on disk while there is room and in
//! memory when there is not.

use std::{
    fs::{self, File},
    io::{self, Write},
    path::PathBuf,
    sync::atomic::{AtomicU64, Ordering::Relaxed},
};

use flowlink_proto::{Stream, limits::KEPT_OUTPUT_BYTES, redact::Redactor};

use super::kept::{Kept, STREAMS, Segment};
use crate::state::{free_bytes, make_private_dir};

pub(super) const MEMORY_SEGMENT_BYTES: usize = 64 * 1024;
const MEMORY_SEGMENTS: usize = 4;
const FILE_SEGMENT_BYTES: usize = 1024 * 1024;
/// Output never takes the last of a disk.
const LEAVE_FREE: u64 = 64 * 1024 * 1024;
const SPILL_BYTES: u64 = 512 * 1024 * 1024;

static SPILLED: AtomicU64 = AtomicU64::new(0);

/// What the output of all this process's jobs takes on disk.
pub fn spilled_bytes() -> u64 {
    SPILLED.load(Relaxed)
}

pub struct Capture {
    kept: Kept,
    redactors: [Redactor; 2],
    /// The file of each stream's last segment, while that can grow.
    files: [Option<File>; 2],
    /// A lasting capture is on disk from its first byte, and stays there.
    is_lasting: bool,
    on_disk: u64,
}

impl Capture {
    /// One that touches the disk only for long output, and removes `directory` when dropped.
    pub fn passing(directory: PathBuf) -> Self {
        Self::new(directory, false)
    }

    pub fn lasting(directory: PathBuf) -> Self {
        Self::new(directory, true)
    }

    fn new(directory: PathBuf, is_lasting: bool) -> Self {
        let kept = Kept { directory, segments: Default::default() };
        Self { kept, redactors: Default::default(), files: [None, None], is_lasting, on_disk: 0 }
    }

    pub fn kept(&self) -> &Kept {
        &self.kept
    }

    pub fn hide_container_environments(&mut self) {
        self.redactors[Stream::Stdout as usize] = Redactor::for_containers();
    }

    pub fn push(&mut self, stream: Stream, bytes: &[u8]) {
        let mut redacted = Vec::with_capacity(bytes.len());
        self.redactors[stream as usize].push(bytes, &mut redacted);
        self.push_as_is(stream, &redacted);
    }

    /// Takes in what the redactors were holding back.
    pub fn finish(&mut self) {
        for stream in STREAMS {
            let mut rest = Vec::new();
            std::mem::take(&mut self.redactors[stream as usize]).finish(&mut rest);
            self.push_as_is(stream, &rest);
        }
    }

    pub fn push_as_is(&mut self, stream: Stream, mut bytes: &[u8]) {
        while !bytes.is_empty() {
            match self.append(stream, bytes) {
                0 => self.begin_segment(stream),
                taken => bytes = &bytes[taken..],
            }
        }
        self.trim();
    }

    /// Adds what fits to the last segment, and says how much that was.
    fn append(&mut self, stream: Stream, bytes: &[u8]) -> usize {
        let Some(segment) = self.kept.segments[stream as usize].last_mut() else { return 0 };
        let fitting = |size: usize| {
            &bytes[..bytes.len().min(size - usize::try_from(segment.len).unwrap_or(size))]
        };
        let taken = if let Some(memory) = &mut segment.memory {
            let bytes = fitting(MEMORY_SEGMENT_BYTES);
            memory.extend_from_slice(bytes);
            bytes.len()
        } else {
            let bytes = fitting(FILE_SEGMENT_BYTES);
            let written = self.files[stream as usize]
                .as_ref()
                .and_then(|mut file| file.write(bytes).ok())
                .unwrap_or(0);
            self.on_disk += written as u64;
            SPILLED.fetch_add(written as u64, Relaxed);
            written
        };
        segment.len += taken as u64;
        taken
    }

    fn begin_segment(&mut self, stream: Stream) {
        let start = self.kept.total(stream);
        // An empty file is one that could not be written.
        let has_failed = self.kept.segments[stream as usize].pop_if(|last| last.len == 0).is_some();
        let wants_file = !has_failed && (self.is_lasting || start > 0);
        let file = wants_file.then(|| self.create_file(stream, start, LEAVE_FREE).ok()).flatten();
        self.kept.segments[stream as usize].push(Segment {
            start,
            len: 0,
            memory: file.is_none().then(Vec::new),
        });
        self.files[stream as usize] = file;
    }

    fn create_file(&self, stream: Stream, start: u64, leave_free: u64) -> io::Result<File> {
        make_private_dir(&self.kept.directory)?;
        if spilled_bytes() > SPILL_BYTES || free_bytes(&self.kept.directory) < leave_free {
            let _ = fs::remove_dir(&self.kept.directory);
            return Err(io::ErrorKind::StorageFull.into());
        }
        File::create(self.kept.file(stream, start))
    }

    /// Drops from the middle, so that what is left is a head and a tail.
    fn trim(&mut self) {
        for segments in &mut self.kept.segments {
            let in_memory = |segments: &[Segment]| {
                segments.iter().filter(|segment| segment.memory.is_some()).count()
            };
            while in_memory(segments) > MEMORY_SEGMENTS {
                let second = segments
                    .iter()
                    .enumerate()
                    .filter(|(_, segment)| segment.memory.is_some())
                    .nth(1);
                segments.remove(second.map_or(0, |(index, _)| index));
            }
        }
        while self.kept.segments.iter().flatten().map(|segment| segment.len).sum::<u64>()
            > KEPT_OUTPUT_BYTES as u64
        {
            let [stdout, stderr] = &self.kept.segments;
            let stream = if stdout.len() >= stderr.len() { Stream::Stdout } else { Stream::Stderr };
            let segments = &mut self.kept.segments[stream as usize];
            let dropped = segments.remove(segments.len() / 2);
            if dropped.memory.is_none()
                && fs::remove_file(self.kept.file(stream, dropped.start)).is_ok()
            {
                self.on_disk -= dropped.len;
                SPILLED.fetch_sub(dropped.len, Relaxed);
            }
        }
    }

    /// Moves what is in memory to the disk, once the job has ended.
    pub fn write_out(&mut self) -> io::Result<()> {
        self.files = [None, None];
        for stream in STREAMS {
            for index in 0..self.kept.segments[stream as usize].len() {
                let segment = &self.kept.segments[stream as usize][index];
                if let Some(memory) = &segment.memory {
                    let leave_free = if self.is_lasting { 0 } else { LEAVE_FREE };
                    self.create_file(stream, segment.start, leave_free)?.write_all(memory)?;
                    self.on_disk += segment.len;
                    SPILLED.fetch_add(segment.len, Relaxed);
                }
                if self.is_lasting {
                    File::open(self.kept.file(stream, segment.start))?.sync_all()?;
                }
                self.kept.segments[stream as usize][index].memory = None;
            }
        }
        Ok(())
    }
}

impl Drop for Capture {
    fn drop(&mut self) {
        if !self.is_lasting && self.on_disk > 0 {
            let _ = fs::remove_dir_all(&self.kept.directory);
            SPILLED.fetch_sub(self.on_disk, Relaxed);
        }
    }
}

#[cfg(test)]
mod tests {
    use flowlink_proto::{Grant, Outcome, Status};
    use proptest::{prelude::*, test_runner::RngSeed};

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig { cases: 48, rng_seed: RngSeed::Fixed(2), ..ProptestConfig::default() })]

        #[test]
        fn what_is_shown_is_the_true_start_and_end_with_or_without_a_disk(
            pieces in prop::collection::vec(1..150_000_usize, 0..12),
            room in 0..400_000_usize,
            has_disk: bool,
        ) {
            let place = tempfile::tempdir().unwrap();
            let directory = if has_disk { place.path().join("job") } else { "/dev/null/job".into() };
            let (mut capture, mut all) = (Capture::passing(directory), Vec::new());
            for (number, size) in pieces.into_iter().enumerate() {
                let piece = format!("é{number}\n").repeat(size / 4);
                capture.push_as_is(Stream::Stdout, piece.as_bytes());
                all.extend(piece.bytes());
            }

            let mut outcome = Outcome::new(Status::Done, Grant::Sealed);
            capture.kept().fill(&mut outcome, room);
            let shown = outcome.stdout;
            prop_assert_eq!(shown.total(), all.len() as u64);
            prop_assert!(all.starts_with(&shown.head) && all.ends_with(&shown.tail));
            prop_assert!(shown.head.len() + shown.tail.len() <= room);
            prop_assert!(str::from_utf8(&shown.head).is_ok() || !has_disk);
            prop_assert!(!has_disk || (shown.omitted == 0) == (all.len() <= room));

            let mut offset = 0;
            while offset < all.len() as u64 {
                let page = capture.kept().page(Stream::Stdout, offset, 50_001, true);
                prop_assert!(!page.bytes.is_empty() && (page.offset == offset || !has_disk));
                prop_assert!(all[usize::try_from(page.offset).unwrap()..].starts_with(&page.bytes));
                offset = page.offset + page.bytes.len() as u64;
            }
        }
    }
}
