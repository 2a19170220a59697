//! The agents: who has joined, who is connected, and the one way to call them.

mod admission;
mod invites;
mod link;
mod registry;
mod replicas;
mod socket;

use std::{
    collections::{HashMap, HashSet},
    sync::Arc,
};

pub use admission::Arrival;
use flowlink_proto::{
    AgentId, Refusal, RefusalKind,
    wire::{Call, Reply},
};
pub use invites::{NewInvite, OpenInvite};
use link::Link;
pub use registry::{Agent, AgentPage};
pub use socket::tune;
use tokio::sync::{Mutex, Notify, RwLock};

use crate::{access::Caller, audit::Ledger, bus::Bus, clock, store::Store};

#[derive(Debug)]
pub struct Fleet {
    store: Store,
    ledger: Ledger,
    /// The way to the other replicas, if there are any.
    bus: Option<Bus>,
    links: RwLock<HashMap<AgentId, Arc<Link>>>,
    /// The agents and links that the database placed here at the last look, and that were not here.
    unheld: Mutex<HashSet<(String, String)>>,
    crowd: replicas::Crowd,
    /// Told whenever an agent connects.
    pub arrivals: Notify,
}

/// The same whether the agent does not exist or is beyond the token's reach.
pub fn unknown(id: &AgentId) -> Refusal {
    Refusal::new(RefusalKind::UnknownAgent, format!("Unknown agent: {id}"))
        .with("agent_id", id.as_str())
        .next("flowlink_agents lists the agents that this token can reach.")
}

/// The refusal of a reply that does not fit its call.
pub fn unexpected(id: &AgentId) -> Refusal {
    Refusal::new(RefusalKind::Unavailable, format!("Agent {id} sent a reply of the wrong kind"))
        .next("Ask the operator to check that agent's version and log.")
}

impl Fleet {
    pub fn new(store: Store, ledger: Ledger, bus: Option<Bus>) -> Self {
        Self {
            store,
            ledger,
            bus,
            links: RwLock::default(),
            unheld: Mutex::default(),
            crowd: replicas::Crowd::default(),
            arrivals: Notify::new(),
        }
    }

    async fn link(&self, id: &AgentId) -> Option<Arc<Link>> {
        self.links.read().await.get(id).cloned()
    }

    /// Whether the agent's link is to this process.
    pub async fn is_here(&self, id: &AgentId) -> bool {
        self.link(id).await.is_some()
    }

    pub async fn count_here(&self) -> usize {
        self.links.read().await.len()
    }

    /// Refuses an agent that the caller's token may not reach.
    pub async fn check_reach(&self, caller: &Caller, id: &AgentId) -> Result<(), Refusal> {
        let reaches = !caller.is_limited()
            || self.find(id).await?.is_some_and(|it| caller.reaches(id, &it.labels));
        if reaches { Ok(()) } else { Err(unknown(id)) }
    }

    /// Sends a call and waits for its reply. After an `Offline` refusal the call may or may not
    /// have arrived.
    pub async fn call(&self, id: &AgentId, call: Call) -> Result<Reply, Refusal> {
        let reply = match &self.bus {
            Some(bus) => Box::pin(self.route(bus, id, call)).await,
            None => self.call_here(id, call).await,
        };
        reply.map_err(|refusal| match refusal.kind {
            RefusalKind::FileNotFound | RefusalKind::Offline => {
                refusal.with("agent_id", id.as_str())
            }
            _ => refusal,
        })
    }

    async fn call_here(&self, id: &AgentId, call: Call) -> Result<Reply, Refusal> {
        match self.link(id).await {
            Some(link) => link.call(call).await,
            None => Err(self.absence(id).await),
        }
    }

    async fn absence(&self, id: &AgentId) -> Refusal {
        let since = match self.find(id).await {
            Ok(None) => return unknown(id),
            Ok(Some(agent)) => format!(" (last seen {})", clock::show(agent.seen_at)),
            Err(_) => String::new(),
        };
        Refusal::new(RefusalKind::Offline, format!("Agent {id} is offline{since}")).next(
            "It reconnects by itself. Try again shortly, or ask the operator to run \
             `flowlink-agent doctor` on that host.",
        )
    }
}
