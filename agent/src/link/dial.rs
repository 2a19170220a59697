//! Opens a link: connects, and answers the control plane's challenge.

use std::io;

use flowlink_proto::{
    framing::{FRAME_BYTES, FramingError},
    handshake::{
        Admission, Challenge, Facts, LINK_PATH, Purpose, Rejection, Versioned, WIRE_VERSION,
    },
    limits::HANDSHAKE,
};
use futures_util::{SinkExt, StreamExt};
use tokio_tungstenite::{
    WebSocketStream,
    tungstenite::{self, Message, Utf8Bytes, protocol::WebSocketConfig},
};

use super::{
    Identity,
    transport::{self, Transport},
};

pub type Socket = WebSocketStream<Box<dyn Transport>>;

#[derive(Debug, thiserror::Error)]
pub enum LinkError {
    #[error("{0}")]
    Rejected(Rejection),
    #[error(
        "the control plane speaks wire version {0} and this agent speaks {WIRE_VERSION}: upgrade \
         the older one"
    )]
    Version(u32),
    #[error("the control plane stopped answering")]
    Silent,
    #[error("the control plane closed the link")]
    Closed,
    #[error("the answer is not from a FlowLink control plane ({0})")]
    Stranger(serde_json::Error),
    #[error(
        "the address answered HTTP {0} in place of a WebSocket. A proxy in front must pass the Upgrade and Connection headers"
    )]
    NoUpgrade(tungstenite::http::StatusCode),
    #[error(transparent)]
    Io(#[from] io::Error),
    #[error("{0}")]
    WebSocket(Box<tungstenite::Error>),
    #[error(transparent)]
    Framing(#[from] FramingError),
}

impl From<tungstenite::Error> for LinkError {
    fn from(error: tungstenite::Error) -> Self {
        match error {
            tungstenite::Error::Http(response) => Self::NoUpgrade(response.status()),
            error => Self::WebSocket(Box::new(error)),
        }
    }
}

pub async fn open(
    identity: &Identity,
    purpose: Purpose,
    facts: Facts,
) -> Result<Socket, LinkError> {
    let handshake = async {
        let mut socket = connect(identity).await?;
        let challenge = next_text(&mut socket).await?;
        let Versioned { wire_version } =
            serde_json::from_str(&challenge).map_err(LinkError::Stranger)?;
        if wire_version != WIRE_VERSION {
            return Err(LinkError::Version(wire_version));
        }
        let challenge: Challenge = serde_json::from_str(&challenge).map_err(LinkError::Stranger)?;
        let key = identity
            .key()
            .map_err(|_| io::Error::other("the agent's key is damaged: join again"))?;
        let hello = challenge.answer(identity.agent_id.clone(), &key, purpose, facts);
        socket.send(Message::text(serde_json::to_string(&hello).map_err(io::Error::from)?)).await?;
        match serde_json::from_str(&next_text(&mut socket).await?).map_err(LinkError::Stranger)? {
            Admission::Welcome => Ok(socket),
            Admission::Rejected(rejection) => Err(LinkError::Rejected(rejection)),
        }
    };
    tokio::time::timeout(2 * HANDSHAKE, handshake).await.map_err(|_| LinkError::Silent)?
}

async fn connect(identity: &Identity) -> Result<Socket, LinkError> {
    let base = identity.url.as_str().trim_end_matches('/');
    let url = format!("{base}/{LINK_PATH}").replacen("http", "ws", 1);
    let stream = transport::connect(identity).await?;
    let config = WebSocketConfig::default()
        .read_buffer_size(4096)
        .max_frame_size(Some(FRAME_BYTES))
        .max_message_size(Some(FRAME_BYTES));
    Ok(tokio_tungstenite::client_async_with_config(url, stream, Some(config)).await?.0)
}

async fn next_text(socket: &mut Socket) -> Result<Utf8Bytes, LinkError> {
    loop {
        if let Message::Text(text) = socket.next().await.ok_or(LinkError::Closed)?? {
            return Ok(text);
        }
    }
}
