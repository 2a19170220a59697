//! Keeps parts of an open page up to date, over server-sent events.

use std::{convert::Infallible, time::Duration};

use axum::response::{
    IntoResponse, Response, Sse,
    sse::{Event, KeepAlive},
};
use flowlink_proto::{Refusal, sha256_hex};
use futures_util::stream;
use maud::{Markup, html};

use super::visitor::Visitor;
use crate::{
    audit::{self, Entry},
    requests::Request,
};

const LOOK_EVERY: Duration = Duration::from_secs(1);

/// A part that the script replaces, but only when it differs, so that typing in it is not lost.
pub fn region(id: &str, content: &Markup) -> Markup {
    html! { div id=(id) data-version=(sha256_hex(content.0.as_bytes())[..16]) { (content) } }
}

/// Tells the script where the page's regions come from.
pub fn source(address: &str) -> Markup {
    html! { p.notice.warn data-live=(address) role="status" hidden { "Reconnecting. This page may be out of date." } }
}

/// Records a reading that goes through no tool.
pub async fn record(
    visitor: &Visitor,
    operation: &str,
    request: Option<&Request>,
) -> Result<(), Refusal> {
    let entry = Entry::new(visitor.caller.name(), audit::Event::Call).fact("operation", operation);
    let entry =
        request.iter().fold(entry, |entry, it| entry.agent(it.agent_id.as_ref()).request(&it.id));
    visitor.plane.ledger.commit(entry).await?;
    Ok(())
}

/// Sends the regions that `draw` gives whenever they change, for as long as the session lasts.
pub fn follow<F>(visitor: Visitor, draw: impl Fn(Visitor) -> F + Send + Sync + 'static) -> Response
where
    F: Future<Output = Result<Markup, Refusal>> + Send,
{
    let events = stream::unfold((visitor, draw, None), |(visitor, draw, sent)| async move {
        loop {
            if sent.is_some() {
                visitor.plane.stopping.run_until_cancelled(tokio::time::sleep(LOOK_EVERY)).await?;
            }
            visitor.is_still_signed_in().await.then_some(())?;
            let regions = Some(draw(visitor.clone()).await.ok()?.into_string());
            if regions != sent {
                let event = Event::default().retry(LOOK_EVERY).data(regions.as_ref()?);
                return Some((Ok::<_, Infallible>(event), (visitor, draw, regions)));
            }
        }
    });
    ([("x-accel-buffering", "no")], Sse::new(events).keep_alive(KeepAlive::new())).into_response()
}
