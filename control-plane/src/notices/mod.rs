//! Tells people, through a webhook, that a request waits or that `soft_ask` has acted.
//!
//! A notice is stored with its request, so a restart loses none.

mod message;

use std::time::Duration;

use anyhow::Context;
use flowlink_proto::{RequestId, Secret};
pub use message::Notice;
use reqwest::{Client, header::CONTENT_TYPE};
use ring::hmac;
use serde::Deserialize;
use tokio::sync::Notify;
use url::Url;

use crate::{
    audit::{Commit, Entry, Event, Ledger, SYSTEM},
    clock, outbound,
    store::{Statement, Store, StoreError, sql},
};

/// With the wait doubling from a second, these span about an hour.
const ATTEMPTS: i64 = 13;
const TIMEOUT: Duration = Duration::from_secs(10);

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Webhook {
    pub url: Url,
    /// The key of each notice's signature.
    pub secret: Option<Secret>,
}

#[derive(Debug)]
pub struct Notices {
    store: Store,
    ledger: Ledger,
    target: Option<(Webhook, Client)>,
    queued: Notify,
}

impl Notices {
    pub fn new(store: Store, ledger: Ledger, webhook: Option<Webhook>) -> anyhow::Result<Self> {
        let connect = |webhook: Webhook| {
            outbound::client(&webhook.url).timeout(TIMEOUT).build().map(|client| (webhook, client))
        };
        let target = webhook.map(connect).transpose().context(
            "cannot set up TLS for the webhook: is the ca-certificates package installed?",
        )?;
        Ok(Self { store, ledger, target, queued: Notify::new() })
    }

    /// The statement that stores the notice, if there is anywhere to send it.
    pub fn queue(&self, notice: &Notice) -> Option<Statement> {
        let insert = "INSERT INTO notices VALUES ($1, $2, 0, $3)";
        self.target.as_ref().map(|_| sql!(insert, notice.request_id, notice.body(), clock::now()))
    }

    /// Says that a notice may have been stored.
    pub fn wake(&self) {
        self.queued.notify_one();
    }

    /// Sends notices as they fall due, for good.
    pub async fn deliver(&self) {
        let Some((webhook, client)) = &self.target else { return };
        loop {
            if !self.deliver_next(webhook, client).await.unwrap_or(false) {
                let _ = tokio::time::timeout(Duration::from_secs(1), self.queued.notified()).await;
            }
        }
    }

    /// Gives whether one was due.
    async fn deliver_next(&self, webhook: &Webhook, client: &Client) -> Result<bool, StoreError> {
        let select = "SELECT request_id, body, attempts FROM notices
            WHERE due_at <= $1 ORDER BY due_at LIMIT 1";
        let due = self.store.first::<(String, String, i64)>(sql!(select, clock::now())).await?;
        let Some((id, body, attempts)) = due else { return Ok(false) };
        let put_off = |wait, from: i64| {
            let update = "UPDATE notices SET due_at = $1, attempts = $2
                WHERE request_id = $3 AND attempts = $4";
            Commit::routine([sql!(update, clock::after(wait), attempts + 1, &id, from)])
        };
        // Claiming it keeps another replica from sending it too.
        if !self.ledger.commit(put_off(2 * TIMEOUT, attempts)).await? {
            return Ok(true);
        }
        let delete = [sql!("DELETE FROM notices WHERE request_id = $1", &id)];
        let commit = match post(webhook, client, &id, body).await {
            Ok(()) => Commit::routine(delete),
            Err(error) if attempts + 1 < ATTEMPTS => {
                tracing::warn!("the notice of {id} will be sent again: {error}");
                put_off(Duration::from_secs(1 << attempts), attempts + 1)
            }
            Err(error) => {
                let entry = Entry::new(SYSTEM, Event::NoticeFailed).text("error", &error);
                Commit::recorded(id.parse::<RequestId>().iter().fold(entry, Entry::request), delete)
            }
        };
        self.ledger.commit(commit).await.map(|_| true)
    }
}

async fn post(webhook: &Webhook, client: &Client, id: &str, body: String) -> Result<(), String> {
    let time = clock::now().as_second();
    let mut request = client
        .post(webhook.url.clone())
        .header(CONTENT_TYPE, "application/json")
        .header("X-FlowLink-Request", id)
        .header("X-FlowLink-Timestamp", time);
    if let Some(secret) = &webhook.secret {
        let key = hmac::Key::new(hmac::HMAC_SHA256, secret.expose().as_bytes());
        let signature = hex::encode(hmac::sign(&key, format!("{time}.{body}").as_bytes()));
        request = request.header("X-FlowLink-Signature", format!("sha256={signature}"));
    }
    // The address of a Slack webhook is itself a secret.
    let failed = |error: reqwest::Error| format!("{:#}", anyhow::Error::new(error.without_url()));
    match request.body(body).send().await.map_err(failed)?.status() {
        status if status.is_success() => Ok(()),
        status => Err(format!("the webhook answered {status}")),
    }
}
