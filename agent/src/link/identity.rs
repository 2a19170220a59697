//! The agent's name and key, and how it gets them.

use std::path::PathBuf;

use anyhow::Context;
use flowlink_proto::{
    AgentId, Blob, Invite,
    handshake::{Facts, Purpose},
    random_bytes,
};
use ring::signature::Ed25519KeyPair;
use serde::{Deserialize, Serialize};
use url::Url;

use super::dial;
use crate::state::{self, StateDir};

#[derive(Serialize, Deserialize)]
pub struct Identity {
    pub agent_id: AgentId,
    pub url: Url,
    /// The server's authority, as the invite gave it.
    pub pin: Option<String>,
    /// The proxy that it joined through, since a service does not have the shell's environment.
    pub proxy: Option<String>,
    /// The Ed25519 private key, which never leaves this host.
    seed: Blob,
}

impl Identity {
    fn path(state: &StateDir) -> PathBuf {
        state.path().join("identity.json")
    }

    pub fn load(state: &StateDir) -> anyhow::Result<Self> {
        let path = Self::path(state);
        state::load(&path).with_context(|| format!("cannot read {}", path.display()))?.with_context(|| {
            format!(
                "this host has not joined a control plane ({} is missing). Run `flowlink invite` \
                 there, then `flowlink-agent join INVITE` here",
                path.display()
            )
        })
    }

    pub fn key(&self) -> Result<Ed25519KeyPair, ring::error::KeyRejected> {
        Ed25519KeyPair::from_seed_unchecked(&self.seed)
    }
}

/// Registers a new key. An earlier identity stays until the control plane has accepted this one.
pub async fn join(
    invite: &Invite,
    id: Option<AgentId>,
    state: &StateDir,
) -> anyhow::Result<Identity> {
    let facts = crate::system::facts(0);
    let agent_id = id.map_or_else(|| named_after_host(&facts), Ok)?;
    let seed = random_bytes::<32>().to_vec().into();
    let identity = Identity {
        agent_id,
        url: invite.url.clone(),
        pin: invite.pin.clone(),
        proxy: super::transport::proxy_setting(&invite.url),
        seed,
    };

    // Saved first, so that a state directory that cannot be written costs no invite.
    state.create()?;
    let draft = state.path().join("identity.new");
    state.save(&draft, &identity).with_context(|| format!("cannot write {}", draft.display()))?;
    if let Err(error) =
        dial::open(&identity, Purpose::Join { invite: invite.secret.clone() }, facts).await
    {
        let _ = std::fs::remove_file(&draft);
        return Err(error).with_context(|| format!("cannot join {}", invite.url));
    }
    std::fs::rename(&draft, Identity::path(state))?;
    std::fs::File::open(state.path())?.sync_all()?;
    Ok(identity)
}

fn named_after_host(facts: &Facts) -> anyhow::Result<AgentId> {
    facts.hostname.parse().context("the host name cannot name an agent: pass --id")
}
