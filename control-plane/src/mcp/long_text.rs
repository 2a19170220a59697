//! Sends a long result a piece at a time. The MCP library would encode all of it at once, in a
//! second copy, before the first byte left.

use std::sync::{Arc, OnceLock};

use axum::{
    body::{Body, HttpBody},
    http::header::CONTENT_LENGTH,
    response::Response,
};
use bytes::Bytes;
use flowlink_proto::random_bytes;
use futures_util::{Stream, StreamExt, stream};

use crate::gate::LARGE_BYTES;

const PIECE_BYTES: usize = 128 * 1024;

/// A random marker, and the text that it stands for in one response.
#[derive(Clone, Debug, Default)]
pub struct LongText(Arc<OnceLock<(String, String)>>);

impl LongText {
    /// Gives what the library should encode in place of `text`.
    pub fn set_aside(&self, text: String) -> String {
        if text.len() <= LARGE_BYTES || self.0.get().is_some() {
            return text;
        }
        self.0.get_or_init(|| (hex::encode(random_bytes::<16>()), text)).0.clone()
    }

    pub fn put_back(self, response: Response) -> Response {
        // An event stream starts before its result is known.
        if self.0.get().is_none() && response.body().size_hint().exact().is_some() {
            return response;
        }
        let (mut parts, body) = response.into_parts();
        parts.headers.remove(CONTENT_LENGTH);
        let pieces = body.into_data_stream().flat_map(move |message| match message {
            Ok(message) => self.clone().splice(message).map(Ok).boxed(),
            error => stream::iter([error]).boxed(),
        });
        Response::from_parts(parts, Body::from_stream(pieces))
    }

    /// The library writes each message whole, so a marker never spans two.
    fn splice(self, mut before: Bytes) -> impl Stream<Item = Bytes> + Send {
        let find = |(marker, _): &(String, String)| {
            let start =
                before.windows(marker.len()).position(|window| window == marker.as_bytes())?;
            Some((start, marker.len()))
        };
        let after =
            self.0.get().and_then(find).map(|(start, len)| before.split_off(start).slice(len..));
        let text = stream::unfold((self, after.as_ref().map(|_| 0)), async |(long, sent)| {
            let rest = long.0.get()?.1.get(sent?..).filter(|rest| !rest.is_empty())?;
            let piece = &rest[..rest.floor_char_boundary(PIECE_BYTES)];
            let (quoted, sent) =
                (Bytes::from(json_escape_simd::escape(piece)), Some(sent? + piece.len()));
            tokio::task::yield_now().await;
            Some((quoted.slice(1..quoted.len() - 1), (long, sent)))
        });
        stream::iter([before]).chain(text).chain(stream::iter(after))
    }
}

#[cfg(test)]
mod tests {
    use axum::{Json, response::IntoResponse};

    use super::*;

    #[tokio::test]
    async fn the_client_gets_the_same_json_as_if_it_had_been_encoded_whole() {
        let (long, text) = (LongText::default(), "\"é\\\n\u{0}\u{1f600}x".repeat(LARGE_BYTES / 3));
        let response =
            Json(["first".into(), long.set_aside(text.clone()), "last".into()]).into_response();
        let body =
            axum::body::to_bytes(long.put_back(response).into_body(), usize::MAX).await.unwrap();
        assert!(serde_json::from_slice::<Vec<String>>(&body).unwrap() == ["first", &text, "last"]);
    }
}
