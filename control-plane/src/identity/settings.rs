//! The `[identity]` section of `server.toml`.

use std::collections::BTreeMap;

use anyhow::ensure;
use flowlink_proto::Secret;
use openidconnect::IssuerUrl;
use serde::Deserialize;

use super::people::People;
use crate::{
    access::{Role, Scope},
    outbound,
};

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Settings {
    pub(super) issuer: IssuerUrl,
    name_claim: Option<String>,
    groups_claim: Option<String>,
    /// The groups that have each role.
    #[serde(default)]
    roles: BTreeMap<Role, Vec<String>>,
    pub(super) mcp: Option<Resource>,
    pub(super) console: Option<Client>,
}

/// What the provider knows the MCP endpoint as.
#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Resource {
    pub audience: Option<String>,
    /// What each of the provider's scopes allows here.
    #[serde(default = "an_assistants_scopes")]
    pub scopes: BTreeMap<String, Vec<Scope>>,
}

/// What the provider knows the console as.
#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Client {
    #[serde(rename = "client_id")]
    pub id: String,
    #[serde(rename = "client_secret")]
    pub secret: Option<Secret>,
    pub scopes: Option<Vec<String>>,
}

fn an_assistants_scopes() -> BTreeMap<String, Vec<Scope>> {
    Role::Assistant.scopes().into_iter().map(|scope| (scope.to_string(), vec![scope])).collect()
}

/// RFC 6749's rule, which also makes the name safe to quote in a header.
fn is_scope_name(name: &str) -> bool {
    !name.is_empty() && name.chars().all(|c| c.is_ascii_graphic() && !['"', '\\'].contains(&c))
}

impl Settings {
    pub fn check(&self) -> anyhow::Result<()> {
        let issuer = self.issuer.url();
        ensure!(
            issuer.scheme() == "https"
                || issuer.scheme() == "http" && outbound::is_loopback(issuer),
            "the identity provider's issuer must start with https://"
        );
        ensure!(
            self.mcp.is_some() || self.console.is_some(),
            "[identity] does nothing by itself: add [identity.mcp], [identity.console] or both"
        );
        ensure!(
            self.roles.values().any(|groups| !groups.is_empty()),
            "nobody could sign in: name a group under [identity.roles], as in approver = [\"sre\"]"
        );
        for (name, scopes) in self.mcp.iter().flat_map(|mcp| &mcp.scopes) {
            ensure!(is_scope_name(name), "{name:?} in [identity.mcp.scopes] is not a scope's name");
            // With the second, it could make itself a token that has the first.
            for scope in [Scope::ApprovalsWrite, Scope::ServerAdmin] {
                ensure!(
                    !scopes.contains(&scope),
                    "{scope} would let an assistant approve changes: take it out of \
                     [identity.mcp.scopes]"
                );
            }
        }
        Ok(())
    }

    pub(super) fn people(&self) -> People {
        People {
            name_claim: self.name_claim.clone(),
            groups_claim: self.groups_claim.clone().unwrap_or_else(|| "groups".to_owned()),
            roles: self.roles.clone(),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_set_up_that_is_unsafe_or_useless_is_refused_by_name() {
        let good = "issuer = 'https://id.example'\nroles.admin = ['sre']\n[mcp]\n";
        let check = |text: &str| toml::from_str::<Settings>(text).unwrap().check();
        check(good).unwrap();
        for (text, complaint) in [
            (good.replace("https", "http"), "https://"),
            (good.replace("[mcp]", ""), "[identity.console]"),
            (good.replace("'sre'", ""), "[identity.roles]"),
            (format!("{good}scopes.all = ['approvals:write']"), "approve"),
            (format!("{good}scopes.all = ['server:admin']"), "approve"),
            (format!("{good}scopes.'a b' = []"), "not a scope's name"),
        ] {
            assert!(check(&text).unwrap_err().to_string().contains(complaint), "{text}");
        }
    }
}
