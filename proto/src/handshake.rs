//! How a link opens: challenge, hello, answer. These three are JSON text frames, so that any two
//! versions can tell each other that they differ.

use ring::signature::{ED25519, Ed25519KeyPair, KeyPair, UnparsedPublicKey};
use serde::{Deserialize, Serialize};

use crate::{AgentId, Blob, Secret, random_bytes};

/// Raised whenever one side could misread the other.
pub const WIRE_VERSION: u32 = 1;

/// The path of the agents' WebSocket, relative to the control plane's address.
pub const LINK_PATH: &str = "agent/link";

/// The part of a challenge or a hello that every version has.
#[derive(Debug, Deserialize)]
pub struct Versioned {
    pub wire_version: u32,
}

/// The control plane's first message. A fresh nonce makes clocks irrelevant.
#[derive(Debug, Serialize, Deserialize)]
pub struct Challenge {
    pub wire_version: u32,
    pub nonce: Blob,
}

impl Challenge {
    pub fn fresh() -> Self {
        Self { wire_version: WIRE_VERSION, nonce: random_bytes::<32>().to_vec().into() }
    }

    fn signed_text(&self, agent_id: &AgentId) -> Vec<u8> {
        [b"flowlink link\0", agent_id.as_str().as_bytes(), b"\0", &self.nonce].concat()
    }

    /// The hello of the agent that holds `key`.
    pub fn answer(
        &self,
        agent_id: AgentId,
        key: &Ed25519KeyPair,
        purpose: Purpose,
        facts: Facts,
    ) -> Hello {
        Hello {
            wire_version: WIRE_VERSION,
            public_key: key.public_key().as_ref().to_vec().into(),
            signature: key.sign(&self.signed_text(&agent_id)).as_ref().to_vec().into(),
            agent_id,
            purpose,
            facts,
        }
    }

    /// Whether the sender holds the key in `hello`. Whether that key belongs to the agent that
    /// it names is for the control plane to look up.
    pub fn is_answered_by(&self, hello: &Hello) -> bool {
        UnparsedPublicKey::new(&ED25519, &*hello.public_key)
            .verify(&self.signed_text(&hello.agent_id), &hello.signature)
            .is_ok()
    }
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Hello {
    pub wire_version: u32,
    pub agent_id: AgentId,
    pub public_key: Blob,
    pub signature: Blob,
    pub purpose: Purpose,
    pub facts: Facts,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Purpose {
    /// Registers the key. The link closes after the answer.
    Join { invite: Secret },
    /// Asks whether the key is good, and leaves a running agent's link alone.
    Check,
    /// Takes calls. `instance` is random for each agent process, which tells a clone from a
    /// reconnection.
    Serve { instance: String },
}

/// What an agent says about itself. Nothing here grants it anything.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Facts {
    pub version: String,
    pub hostname: String,
    /// 0 where there is no Landlock.
    pub landlock_abi: u8,
    pub root: bool,
}

#[derive(Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Admission {
    Welcome,
    Rejected(Rejection),
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, thiserror::Error)]
#[error("{message}")]
pub struct Rejection {
    /// The cause and the next step, for the operator.
    pub message: String,
    /// Set when trying again cannot help, as after deregistration.
    pub permanent: bool,
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_hello_answers_one_challenge_for_one_name() {
        let key = Ed25519KeyPair::from_seed_unchecked(&[7; 32]).unwrap();
        let challenge = Challenge::fresh();
        let mut hello =
            challenge.answer("a".parse().unwrap(), &key, Purpose::Check, Facts::default());
        assert!(challenge.is_answered_by(&hello));
        assert!(!Challenge::fresh().is_answered_by(&hello));
        hello.agent_id = "b".parse().unwrap();
        assert!(!challenge.is_answered_by(&hello));
    }
}
