//! `flowlink login`.

use clap::Args;
use reqwest::Method;

use super::Operator;
use crate::{
    access::{Role, Selector},
    clock,
    console::{CreatedLink, NewLink, Person},
};

#[derive(Args)]
pub struct Login {
    /// The person's name, for the audit log [default: sign in as your own token]
    #[arg(long, value_name = "NAME", requires = "role")]
    user: Option<String>,
    /// What the person may do
    #[arg(long, requires = "user")]
    role: Option<Role>,
    /// Limit the person to these agents, such as env=staging or web-*
    #[arg(long, value_name = "SELECTOR", requires = "user")]
    agents: Option<Selector>,
}

impl Login {
    pub async fn run(self, operator: &Operator) -> anyhow::Result<()> {
        let Self { user, role, agents } = self;
        let person = user.zip(role).map(|(name, role)| Person { name, role, agents });
        let remote = operator.remote()?;
        let request = remote.request(Method::POST, &["logins"]).json(&NewLink { person });
        let link: CreatedLink = remote.fetch(request).await?;
        operator.show(&link, || link.url.clone())?;
        let (user, role, expiry) = (&link.user, link.role, clock::show(link.expires_at));
        operator.hint(&format!("This link signs in {user} ({role}), once, before {expiry}."));
        Ok(())
    }
}
