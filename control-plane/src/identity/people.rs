//! Reads a person's name and roles from what the provider says of them.

use std::collections::{BTreeMap, BTreeSet};

use flowlink_proto::text::one_line;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use super::Rejection;
use crate::access::Role;

/// Stands for every account that the provider lets in.
const EVERYONE: &str = "*";
const NAME_BYTES: usize = 200;

/// Untyped, since the operator says which of them matter.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Claims(pub Map<String, Value>);

impl Claims {
    /// Dots lead into objects, unless a claim has that very name, as one named by a URL does.
    pub fn get(&self, name: &str) -> Option<&Value> {
        self.0.get(name).or_else(|| {
            let mut steps = name.split('.');
            let first = self.0.get(steps.next()?)?;
            steps.try_fold(first, |value, step| value.get(step))
        })
    }

    pub fn text(&self, name: &str) -> Option<&str> {
        self.get(name)?.as_str().filter(|text| !text.is_empty())
    }

    /// Providers give a list of one as a bare text.
    pub fn list(&self, name: &str) -> Vec<&str> {
        match self.get(name) {
            Some(Value::Array(items)) => items.iter().filter_map(Value::as_str).collect(),
            other => other.and_then(Value::as_str).into_iter().collect(),
        }
    }
}

#[derive(Debug)]
pub struct People {
    pub name_claim: Option<String>,
    pub groups_claim: String,
    pub roles: BTreeMap<Role, Vec<String>>,
}

#[derive(Debug)]
pub struct Person {
    /// One line that starts with a letter or digit, so that it cannot pass for the system's.
    pub name: String,
    /// The greatest of `roles`.
    pub role: Role,
    pub roles: BTreeSet<Role>,
}

impl People {
    /// Whether there is no need to ask the provider for more.
    pub fn is_described(&self, claims: &Claims) -> bool {
        let name_claim = self.name_claim.as_deref().unwrap_or("email");
        claims.get(name_claim).is_some() && claims.get(&self.groups_claim).is_some()
    }

    pub fn recognise(&self, claims: &Claims) -> Result<Person, Rejection> {
        let (name, groups) = (self.name(claims), claims.list(&self.groups_claim));
        let is_member = |group: &String| group == EVERYONE || groups.contains(&group.as_str());
        let held = self.roles.iter().filter(|(_, groups)| groups.iter().any(is_member));
        let roles: BTreeSet<Role> = held.map(|(role, _)| *role).collect();
        match roles.last() {
            Some(&role) => Ok(Person { name, role, roles }),
            None => Err(Rejection::NoRole(name)),
        }
    }

    fn name(&self, claims: &Claims) -> String {
        // Anyone could have typed an address that is not verified.
        let is_unverified = claims.get("email_verified").is_some_and(|verified| verified == false);
        let name = match &self.name_claim {
            Some(claim) => claims.text(claim),
            None if is_unverified => None,
            None => claims.text("email").or_else(|| claims.text("preferred_username")),
        };
        let name = one_line(name.or_else(|| claims.text("sub")).unwrap_or_default());
        let lead = if name.starts_with(char::is_alphanumeric) { "" } else { "user " };
        format!("{lead}{}", &name[..name.floor_char_boundary(NAME_BYTES)])
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn recognise(groups_claim: &str, claims: Value) -> Result<Person, Rejection> {
        let roles = [(Role::Viewer, "staff"), (Role::Approver, "on call")];
        let roles = roles.map(|(role, group)| (role, vec![group.to_owned()])).into();
        let people = People { name_claim: None, groups_claim: groups_claim.to_owned(), roles };
        people.recognise(&serde_json::from_value(claims).unwrap())
    }

    #[test]
    fn groups_are_found_wherever_the_provider_puts_them_and_the_greatest_role_wins() {
        for (claim, claims) in [
            ("groups", json!({"groups": ["on call", "staff", 7]})),
            ("groups", json!({"groups": "on call"})),
            ("realm.roles", json!({"realm": {"roles": ["on call"]}})),
            ("https://x.example/g", json!({"https://x.example/g": ["on call"]})),
        ] {
            assert_eq!(recognise(claim, claims).unwrap().role, Role::Approver);
        }
        for claims in [json!({}), json!({"groups": ["*", "on", "Staff"]})] {
            assert!(matches!(recognise("groups", claims), Err(Rejection::NoRole(_))));
        }
    }

    #[test]
    fn a_name_is_plain_text_and_never_an_unverified_address() {
        for (mut claims, name) in [
            (json!({"email": "a@x.example", "preferred_username": "a"}), "a@x.example"),
            (json!({"email": "a@x.example", "email_verified": false}), "idp|7"),
            (json!({"preferred_username": "(system)\n"}), "user (system)\\n"),
        ] {
            (claims["sub"], claims["groups"]) = ("idp|7".into(), "staff".into());
            assert_eq!(recognise("groups", claims).unwrap().name, name);
        }
    }
}
