//! The stretches of a job's output that are kept, and how to read them.
//!
//! On disk a stretch is a file named for its stream and offset, such as `stdout.1048576`, so one
//! process can read what another writes, and a gap shows by itself.

use std::{
    fs::{self, File},
    os::unix::fs::FileExt,
    path::{Path, PathBuf},
};

use flowlink_proto::{Excerpt, Outcome, Page, Stream};

pub(super) struct Segment {
    pub start: u64,
    pub len: u64,
    /// With none, the bytes are in the segment's file.
    pub memory: Option<Vec<u8>>,
}

impl Segment {
    pub(super) fn end(&self) -> u64 {
        self.start + self.len
    }
}

pub struct Kept {
    pub(super) directory: PathBuf,
    /// For stdout and for stderr, in order. The last one always ends where the stream does.
    pub(super) segments: [Vec<Segment>; 2],
}

pub(super) const STREAMS: [Stream; 2] = [Stream::Stdout, Stream::Stderr];

fn prefix(stream: Stream) -> &'static str {
    match stream {
        Stream::Stdout => "stdout.",
        Stream::Stderr => "stderr.",
    }
}

impl Kept {
    /// What has been written to `directory` so far.
    pub fn load(directory: &Path) -> Self {
        let entries: Vec<_> = fs::read_dir(directory).into_iter().flatten().flatten().collect();
        let segments = STREAMS.map(|stream| {
            let segment = |entry: &fs::DirEntry| {
                let start =
                    entry.file_name().to_str()?.strip_prefix(prefix(stream))?.parse().ok()?;
                Some(Segment { start, len: entry.metadata().ok()?.len(), memory: None })
            };
            let mut segments: Vec<_> = entries.iter().filter_map(segment).collect();
            segments.sort_by_key(|segment| segment.start);
            segments
        });
        Self { directory: directory.to_owned(), segments }
    }

    pub(super) fn file(&self, stream: Stream, start: u64) -> PathBuf {
        self.directory.join(format!("{}{start}", prefix(stream)))
    }

    pub fn total(&self, stream: Stream) -> u64 {
        self.segments[stream as usize].last().map_or(0, Segment::end)
    }

    /// Up to `limit` bytes from the first kept byte at or after `offset`, stopping at a gap.
    fn read(&self, stream: Stream, offset: u64, limit: u64) -> (u64, Vec<u8>) {
        let later =
            || self.segments[stream as usize].iter().filter(move |segment| segment.end() > offset);
        let start = later().next().map_or(self.total(stream), |segment| segment.start.max(offset));
        let mut bytes = Vec::new();
        for segment in later() {
            let at = start + bytes.len() as u64;
            let wanted = (start + limit).min(segment.end()).saturating_sub(at);
            if wanted == 0
                || segment.start > at
                || self.copy(stream, segment, at - segment.start, wanted, &mut bytes).is_none()
            {
                break;
            }
        }
        (start, bytes)
    }

    fn copy(
        &self,
        stream: Stream,
        segment: &Segment,
        from: u64,
        len: u64,
        out: &mut Vec<u8>,
    ) -> Option<()> {
        let len = usize::try_from(len).ok()?;
        if let Some(memory) = &segment.memory {
            out.extend_from_slice(memory.get(usize::try_from(from).ok()?..)?.get(..len)?);
        } else {
            let mut bytes = vec![0; len];
            File::open(self.file(stream, segment.start))
                .ok()?
                .read_exact_at(&mut bytes, from)
                .ok()?;
            out.append(&mut bytes);
        }
        Some(())
    }

    pub fn page(&self, stream: Stream, asked: u64, limit: usize, finished: bool) -> Page {
        let (offset, mut bytes) = self.read(stream, asked, limit as u64);
        let total = self.total(stream);
        if offset + (bytes.len() as u64) < total && whole_characters(&bytes) > 0 {
            bytes.truncate(whole_characters(&bytes));
        }
        Page { offset, skipped: offset.saturating_sub(asked), bytes: bytes.into(), total, finished }
    }

    /// Puts the output into `outcome`, within `max_output` bytes. A short stream is shown whole.
    pub fn fill(&self, outcome: &mut Outcome, max_output: usize) {
        let room = max_output as u64;
        let for_stderr = self
            .total(Stream::Stderr)
            .min((room / 2).max(room.saturating_sub(self.total(Stream::Stdout))));
        outcome.stdout = self.excerpt(Stream::Stdout, room - for_stderr);
        outcome.stderr = self.excerpt(Stream::Stderr, for_stderr);
    }

    fn excerpt(&self, stream: Stream, room: u64) -> Excerpt {
        let total = self.total(stream);
        let (head_start, mut head) =
            self.read(stream, 0, if total <= room { room } else { room / 2 });
        if head_start > 0 {
            head.clear();
        }
        if head.len() as u64 == total {
            return Excerpt::whole(head);
        }
        // Cut between lines where that loses little, and otherwise between characters.
        let line_end =
            memchr::memrchr(b'\n', &head).map(|at| at + 1).filter(|end| end * 2 > head.len());
        head.truncate(line_end.unwrap_or_else(|| whole_characters(&head)));

        let mut from = total.saturating_sub(room - room / 2).max(head.len() as u64);
        let segments = &self.segments[stream as usize];
        if let Some(gap) = segments.windows(2).rfind(|pair| pair[0].end() < pair[1].start) {
            from = from.max(gap[1].start);
        }
        let (start, mut tail) = self.read(stream, from, total - from);
        if start + (tail.len() as u64) < total {
            tail.clear();
        }
        let line_start =
            memchr::memchr(b'\n', &tail).map(|at| at + 1).filter(|start| start * 2 < tail.len());
        tail.drain(
            ..line_start.unwrap_or_else(|| {
                tail.iter().take(3).take_while(|byte| is_continuation(**byte)).count()
            }),
        );
        Excerpt {
            omitted: total - (head.len() + tail.len()) as u64,
            head: head.into(),
            tail: tail.into(),
        }
    }
}

fn is_continuation(byte: u8) -> bool {
    byte & 0xc0 == 0x80
}

/// The length without a character that the end has cut short.
fn whole_characters(bytes: &[u8]) -> usize {
    let last_start =
        (bytes.len().saturating_sub(3)..bytes.len()).rfind(|&at| !is_continuation(bytes[at]));
    let is_cut =
        |&at: &usize| str::from_utf8(&bytes[at..]).is_err_and(|error| error.error_len().is_none());
    last_start.filter(is_cut).unwrap_or(bytes.len())
}
