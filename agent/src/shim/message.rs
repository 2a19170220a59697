//! What the shim and the agent say to each other, over a stream that belongs to one call.

use std::{
    ffi::OsString,
    io,
    os::{fd::RawFd, unix::ffi::OsStringExt},
};

use flowlink_proto::{Blob, Stream, framing};
use serde::{Deserialize, Serialize, de::DeserializeOwned};

/// More than the kernel lets a command's arguments and environment be.
const MOST_BYTES: usize = 8 * 1024 * 1024;

#[derive(Serialize, Deserialize)]
pub struct Request {
    pub argv: Vec<Blob>,
    pub env: Vec<(Blob, Blob)>,
    pub cwd: Blob,
    pub umask: u32,
    /// The number of each descriptor that came after the stream.
    pub numbers: Vec<RawFd>,
}

#[derive(Serialize, Deserialize)]
pub enum Response {
    /// For the shim to write: a probe's redacted output, or a refusal.
    Output(Stream, Blob),
    Exit(i32),
}

pub fn to_blob(text: impl Into<OsString>) -> Blob {
    text.into().into_vec().into()
}

pub fn from_blob(blob: &Blob) -> OsString {
    OsString::from_vec(blob.to_vec())
}

/// The message after four bytes that give its length.
pub fn encode(message: &impl Serialize) -> io::Result<Vec<u8>> {
    let body = framing::encode(message).map_err(io::Error::other)?;
    let len = u32::try_from(body.len()).map_err(io::Error::other)?;
    Ok([&len.to_le_bytes()[..], &body].concat())
}

/// Room for the message that `header` announces.
pub fn buffer(header: [u8; 4]) -> io::Result<Vec<u8>> {
    match u32::from_le_bytes(header) as usize {
        len @ ..=MOST_BYTES => Ok(vec![0; len]),
        _ => Err(io::ErrorKind::ArgumentListTooLong.into()),
    }
}

pub fn decode<T: DeserializeOwned>(body: &[u8]) -> io::Result<T> {
    framing::decode(body).map_err(io::Error::other)
}
