//! Opens the connection to NATS, which then mends itself.

use std::time::Duration;

use anyhow::{Context, anyhow, ensure};
use async_nats::{Client, ConnectOptions, Event, ServerAddr};
use flowlink_proto::Secret;
use percent_encoding::percent_decode_str;

use super::step::ENVELOPE_BYTES;

/// `url` names one server, or several with commas between. The first has the credentials.
pub async fn connect(url: &Secret) -> anyhow::Result<Client> {
    let read = |text: &str| {
        text.trim().parse::<ServerAddr>().ok().filter(|it| matches!(it.scheme(), "nats" | "tls"))
    };
    let servers: Vec<_> = url.expose().split(',').map(read).collect::<Option<_>>().context(
        "the NATS URL must look like nats://HOST:4222 or tls://USER:PASSWORD@HOST:4222, with any \
         punctuation in the password percent-encoded",
    )?;
    let (first, decoded) =
        (&servers[0], |text| percent_decode_str(text).decode_utf8_lossy().into());
    let options = match (first.username(), first.password()) {
        (Some(user), Some(password)) => {
            ConnectOptions::with_user_and_password(decoded(user), decoded(password))
        }
        (Some(token), None) => ConnectOptions::with_token(decoded(token)),
        (None, _) => ConnectOptions::new(),
    };
    let place = format!("{}:{}", first.host(), first.port());
    let client = options
        .name("flowlink")
        .no_echo()
        .ping_interval(Duration::from_secs(3))
        .reconnect_delay_callback(|tries| Duration::from_millis(if tries > 1 { 250 } else { 0 }))
        .event_callback(async |event| match event {
            Event::Connected => tracing::info!("connected to NATS"),
            event => tracing::warn!("NATS: {event}"),
        })
        .connect(&servers[..])
        .await
        .map_err(|error| {
            anyhow!(
                "cannot connect to NATS at {place}: {error}. Check that it is running, and the \
                 NATS URL"
            )
        })?;
    let least = 4 * ENVELOPE_BYTES;
    ensure!(
        client.max_payload() >= least,
        "NATS at {place} needs a max_payload of {least} or more"
    );
    Ok(client)
}
