//! The operator's identity provider: it vouches for assistants over MCP, and for people in the console.

mod assistants;
mod people;
mod provider;
mod settings;
mod sign_in;
mod transport;

use std::sync::Arc;

pub use assistants::{Assistants, Grant};
use flowlink_proto::{Refusal, RefusalKind};
use provider::Provider;
pub use settings::Settings;
pub use sign_in::{Attempt, SignIn};
use url::Url;

/// Each part is there only if the operator has set it up.
#[derive(Debug, Default)]
pub struct Identity {
    pub assistants: Option<Assistants>,
    pub sign_in: Option<Arc<SignIn>>,
}

/// Why the provider's word for someone was not taken.
#[derive(Clone, Debug, thiserror::Error)]
pub enum Rejection {
    #[error("{0:.400}")]
    Invalid(String),
    #[error("{0} is in no group that has a role in FlowLink")]
    NoRole(String),
    #[error("The access token has none of the scopes that FlowLink takes")]
    NoScope,
    /// The cause is in the server's log, and not for strangers.
    #[error("FlowLink cannot reach its identity provider")]
    Unreachable,
}

impl Rejection {
    pub fn refusal(&self) -> Refusal {
        let (kind, next) = match self {
            Self::Invalid(_) => (RefusalKind::Forbidden, "Sign in again."),
            Self::NoRole(_) => (
                RefusalKind::Forbidden,
                "Ask the operator to add you to one, and to check that the provider sends your groups.",
            ),
            Self::NoScope => (RefusalKind::Forbidden, "Sign in again, and grant them."),
            Self::Unreachable => {
                (RefusalKind::Unavailable, "Try again soon. The server's log has the cause.")
            }
        };
        Refusal::new(kind, self.to_string()).next(next)
    }
}

impl Identity {
    /// Does not wait for the provider, whose outage must not stop FlowLink's own tokens.
    pub fn start(settings: Settings, public_url: &Url, mcp_url: Url) -> anyhow::Result<Self> {
        let provider = Arc::new(Provider::start(settings.issuer.clone())?);
        let people = Arc::new(settings.people());
        let Settings { mcp, console, .. } = settings;
        let assistants = mcp
            .map(|mcp| Assistants::new(Arc::clone(&provider), Arc::clone(&people), mcp, mcp_url));
        let callback = public_url.join(SignIn::CALLBACK_PATH)?;
        let sign_in = console.map(|client| SignIn::new(provider, people, client, callback).into());
        Ok(Self { assistants, sign_in })
    }
}
