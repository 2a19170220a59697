//! Names, identifiers and secrets, each checked when it is made.

use std::{fmt, str::FromStr};

use base64::{Engine, prelude::BASE64_URL_SAFE_NO_PAD};
use ring::{
    digest::{SHA256, digest},
    rand::{SecureRandom, SystemRandom},
};
use serde::{Deserialize, Serialize};

/// Text that is not a valid identifier.
#[derive(Debug, thiserror::Error)]
#[error("{text:?} is not {expected}")]
pub struct InvalidId {
    text: String,
    expected: &'static str,
}

macro_rules! checked_id {
    ($(#[$doc:meta])* $name:ident, $expected:literal, $is_valid:expr) => {
        $(#[$doc])*
        #[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
        #[serde(try_from = "String")]
        pub struct $name(String);

        impl $name {
            pub fn as_str(&self) -> &str {
                &self.0
            }
        }

        impl TryFrom<String> for $name {
            type Error = InvalidId;

            fn try_from(text: String) -> Result<Self, InvalidId> {
                if $is_valid(&text) {
                    return Ok(Self(text));
                }
                let text = text.chars().take(80).collect();
                Err(InvalidId { text, expected: $expected })
            }
        }

        impl FromStr for $name {
            type Err = InvalidId;

            fn from_str(text: &str) -> Result<Self, InvalidId> {
                text.to_owned().try_into()
            }
        }

        impl fmt::Display for $name {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.pad(&self.0)
            }
        }
    };
}

checked_id!(
    /// The name of an agent, such as `web-1`.
    AgentId,
    "an agent name: up to 64 letters, digits, '.', '_' and '-', starting with a letter or digit",
    is_agent_name
);

checked_id!(
    /// The id that an action keeps from request to result and undo. It is safe as a file name.
    RequestId,
    "a request id, which looks like req_3f9c2a7b1d4e8f60",
    is_request_id
);

fn is_agent_name(text: &str) -> bool {
    text.len() <= 64
        && text.starts_with(|c: char| c.is_ascii_alphanumeric())
        && text.bytes().all(|b| b.is_ascii_alphanumeric() || b"._-".contains(&b))
}

fn is_request_id(text: &str) -> bool {
    text.strip_prefix("req_").is_some_and(|rest| {
        (1..=60).contains(&rest.len()) && rest.bytes().all(|b| b.is_ascii_alphanumeric())
    })
}

impl RequestId {
    pub fn random() -> Self {
        Self(format!("req_{}", hex::encode(random_bytes::<8>())))
    }
}

/// A token or other credential. It prints as redacted.
#[derive(Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Secret(String);

impl Secret {
    /// 256 random bits after `prefix`, which lets people and scanners tell what it is.
    pub fn random(prefix: &str) -> Self {
        Self(format!("{prefix}{}", BASE64_URL_SAFE_NO_PAD.encode(random_bytes::<32>())))
    }

    pub fn expose(&self) -> &str {
        &self.0
    }

    /// What is stored in place of the secret.
    pub fn hash(&self) -> String {
        sha256_hex(self.0.as_bytes())
    }
}

impl From<String> for Secret {
    fn from(text: String) -> Self {
        Self(text)
    }
}

impl fmt::Debug for Secret {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Secret(redacted)")
    }
}

/// Bytes from the kernel's random source.
pub fn random_bytes<const N: usize>() -> [u8; N] {
    let mut bytes = [0; N];
    SystemRandom::new().fill(&mut bytes).expect("getrandom works on every supported kernel");
    bytes
}

pub fn sha256_hex(bytes: &[u8]) -> String {
    hex::encode(digest(&SHA256, bytes))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_id_cannot_name_another_directory() {
        for text in ["", "..", "req_../x", "req_a/b", "a/b", "-a", "a\nb"] {
            assert!(text.parse::<RequestId>().is_err(), "{text:?}");
            assert!(text.parse::<AgentId>().is_err(), "{text:?}");
        }
        assert!(RequestId::random().as_str().parse::<RequestId>().is_ok());
        assert!("web-1.example.org".parse::<AgentId>().is_ok());
    }

    #[test]
    fn a_secret_does_not_print() {
        let secret = Secret::random("flk_");
        assert!(!format!("{secret:?}").contains(&secret.expose()[4..]));
    }
}
