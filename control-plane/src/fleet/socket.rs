//! Carries a link's frames over its WebSocket.

use anyhow::Context;
use axum::extract::{
    WebSocketUpgrade,
    ws::{Message, WebSocket},
};
use bytes::Bytes;
use flowlink_proto::{
    framing::{FRAME_BYTES, Inbox},
    limits::SILENCE,
};
use futures_util::{
    SinkExt, StreamExt,
    stream::{SplitSink, SplitStream},
};
use tokio::time::timeout;

use super::link::{Link, Next};

/// Small buffers, since there is a socket for each of thousands of agents.
pub fn tune(upgrade: WebSocketUpgrade) -> WebSocketUpgrade {
    upgrade
        .read_buffer_size(4096)
        .write_buffer_size(0)
        .max_write_buffer_size(4 * FRAME_BYTES)
        .max_frame_size(FRAME_BYTES)
        .max_message_size(FRAME_BYTES)
}

/// Runs until either side closes the link, or it fails.
pub async fn carry(link: &Link, socket: WebSocket) -> anyhow::Result<()> {
    let (sink, stream) = socket.split();
    tokio::select! {
        result = send(link, sink) => result,
        result = receive(link, stream) => result,
    }
}

async fn send(link: &Link, mut sink: SplitSink<WebSocket, Message>) -> anyhow::Result<()> {
    loop {
        let message = match link.next() {
            Next::Frame(frame) => Message::Binary(frame.into()),
            Next::Ping => Message::Ping(Bytes::new()),
            Next::Close => return Ok(timeout(SILENCE, sink.close()).await??),
            Next::Wait => {
                link.outgoing.notified().await;
                continue;
            }
        };
        timeout(SILENCE, sink.send(message)).await.context("it stopped reading")??;
    }
}

async fn receive(link: &Link, mut stream: SplitStream<WebSocket>) -> anyhow::Result<()> {
    let mut inbox = Inbox::default();
    while let Some(message) = timeout(SILENCE, stream.next()).await.context("it fell silent")? {
        match message? {
            Message::Binary(frame) => {
                if let Some(up) = inbox.accept(&frame)? {
                    link.deliver(up);
                }
            }
            Message::Pong(_) => link.pong.notify_waiters(),
            Message::Close(_) => break,
            // The socket answers pings by itself.
            Message::Ping(_) | Message::Text(_) => {}
        }
    }
    Ok(())
}
