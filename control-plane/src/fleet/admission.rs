//! The opening of a link: who the agent is, and whether it may take its place.

use std::{net::IpAddr, sync::Arc};

use axum::extract::ws::{Message, WebSocket};
use flowlink_proto::{
    AgentId,
    handshake::{Admission, Challenge, Facts, Hello, Purpose, Rejection, Versioned, WIRE_VERSION},
    limits::HANDSHAKE,
};
use serde::Serialize;
use tokio::time::timeout;

use super::{Fleet, Link, registry::not_registered, socket};
use crate::{
    access::FailedLogins,
    audit::Commit,
    clock,
    store::{StoreError, sql, to_json},
};

/// Why an agent was turned away.
pub(super) struct Turned(Rejection);

impl From<Rejection> for Turned {
    fn from(rejection: Rejection) -> Self {
        Self(rejection)
    }
}

impl From<StoreError> for Turned {
    fn from(error: StoreError) -> Self {
        Self(Rejection { message: error.to_string(), permanent: false })
    }
}

/// A socket whose other end has sent its hello.
pub struct Arrival {
    socket: WebSocket,
    hello: Result<Hello, Rejection>,
}

impl Arrival {
    /// Challenges the other end. Gives nothing if it does not answer in time.
    pub async fn greet(mut socket: WebSocket) -> Option<Self> {
        let challenge = Challenge::fresh();
        let exchange = async {
            send(&mut socket, &challenge).await.ok()?;
            loop {
                if let Message::Text(text) = socket.recv().await?.ok()? {
                    return Some(read_hello(&challenge, &text));
                }
            }
        };
        let hello = timeout(HANDSHAKE, exchange).await.ok()??;
        Some(Self { socket, hello })
    }
}

async fn send(socket: &mut WebSocket, message: &impl Serialize) -> Result<(), axum::Error> {
    socket.send(Message::text(to_json(message))).await
}

fn read_hello(challenge: &Challenge, text: &str) -> Result<Hello, Rejection> {
    let broken = |problem: String| Rejection { message: problem, permanent: false };
    let unreadable = |error| broken(format!("cannot read the hello: {:.200}", format!("{error}")));
    let Versioned { wire_version } = serde_json::from_str(text).map_err(unreadable)?;
    if wire_version != WIRE_VERSION {
        let older = if wire_version < WIRE_VERSION { "agent" } else { "control plane" };
        return Err(broken(format!(
            "the agent speaks wire version {wire_version} and the control plane speaks wire \
             version {WIRE_VERSION}: upgrade the {older}"
        )));
    }
    let mut hello: Hello = serde_json::from_str(text).map_err(unreadable)?;
    if !challenge.is_answered_by(&hello) {
        return Err(broken("the hello's signature does not answer the challenge".to_owned()));
    }
    for fact in [&mut hello.facts.hostname, &mut hello.facts.version] {
        fact.truncate(fact.floor_char_boundary(255));
    }
    Ok(hello)
}

impl Fleet {
    /// Answers the hello. An agent that came to serve gets a task that carries its link.
    pub async fn admit(self: &Arc<Self>, arrival: Arrival, from: IpAddr, failures: &FailedLogins) {
        let Arrival { mut socket, hello } = arrival;
        let verdict = match &hello {
            Ok(hello) => self.judge(hello).await,
            Err(rejection) => Err(rejection.clone().into()),
        };
        let (admission, link) = match verdict {
            Ok(link) => (Admission::Welcome, link),
            Err(Turned(rejection)) => {
                if failures.record(from, &rejection.message).await {
                    tracing::warn!("refused an agent at {from}: {:?}", rejection.message);
                }
                (Admission::Rejected(rejection), None)
            }
        };
        // If this fails, so does the link's first read.
        let _ = send(&mut socket, &admission).await;
        if let (Some(link), Ok(hello)) = (link, hello) {
            tokio::spawn(Arc::clone(self).serve(link, socket, hello.facts));
        } else {
            let _ = socket.send(Message::Close(None)).await;
        }
    }

    async fn judge(&self, hello: &Hello) -> Result<Option<Arc<Link>>, Turned> {
        let _turn = if self.bus.is_some() { Some(self.crowd.admit().await?) } else { None };
        match &hello.purpose {
            Purpose::Join { invite } => self.join(hello, invite).await.map(|()| None),
            Purpose::Check => self.identify(hello).await.map(|_| None),
            Purpose::Serve { instance } => {
                self.identify(hello).await?;
                let link = Arc::new(Link::new(hello.agent_id.clone(), instance.clone()));
                if let Some(bus) = &self.bus {
                    self.claim(bus, &link).await?;
                }
                self.seat(&link).await?;
                // It may have been deregistered while it waited for its place.
                if let Err(turned) = self.identify(hello).await {
                    self.unseat(&link).await;
                    return Err(turned);
                }
                Ok(Some(link))
            }
        }
    }

    async fn identify(&self, hello: &Hello) -> Result<super::Agent, Turned> {
        let agent = self.find(&hello.agent_id).await?;
        let agent = agent.filter(|agent| agent.public_key == hex::encode(&*hello.public_key));
        Ok(agent.ok_or_else(|| not_registered(&hello.agent_id))?)
    }

    /// Gives the link its agent's place, unless another process with the same key is alive there.
    async fn seat(&self, link: &Arc<Link>) -> Result<(), Rejection> {
        loop {
            let holder = {
                let mut links = self.links.write().await;
                Arc::clone(links.entry(link.id.clone()).or_insert_with(|| Arc::clone(link)))
            };
            if Arc::ptr_eq(&holder, link) {
                return Ok(());
            }
            if holder.instance != link.instance && holder.is_alive().await {
                return Err(cloned(&link.id));
            }
            self.unseat(&holder).await;
        }
    }

    pub(super) async fn unseat(&self, link: &Arc<Link>) {
        let mut links = self.links.write().await;
        if links.get(&link.id).is_some_and(|holder| Arc::ptr_eq(holder, link)) {
            links.remove(&link.id);
        }
        link.close();
        if self.bus.is_some() {
            self.release(link.id.as_str(), &link.serial);
        }
    }

    async fn serve(self: Arc<Self>, link: Arc<Link>, socket: WebSocket, facts: Facts) {
        let seen = || {
            let update = "UPDATE agents SET seen_at = $1, facts = $2 WHERE id = $3";
            let update = sql!(update, clock::now(), to_json(&facts), &link.id);
            drop(self.ledger.commit(Commit::routine([update])));
        };
        seen();
        tracing::info!("agent {} connected", link.id);
        self.arrivals.notify_waiters();
        match socket::carry(&link, socket).await {
            Ok(()) => tracing::info!("agent {} disconnected", link.id),
            Err(error) => tracing::info!("agent {} disconnected: {:?}", link.id, error.to_string()),
        }
        self.unseat(&link).await;
        seen();
    }
}

pub(super) fn cloned(id: &AgentId) -> Rejection {
    let message = format!(
        "agent {id} is already connected with this key, so this looks like a cloned machine: \
         delete identity.json from this host's state directory, and join again under its own name \
         with `flowlink-agent join INVITE --id NAME`"
    );
    Rejection { message, permanent: true }
}
