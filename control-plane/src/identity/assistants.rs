//! Turns the access token that a person gave their assistant into a caller.

use std::{
    collections::{BTreeMap, BTreeSet, HashMap},
    sync::Arc,
    time::Duration,
};

use flowlink_proto::{Secret, limits::ANSWER_WITHIN, sha256_hex};
use jiff::Timestamp;
use serde_json::Value;
use tokio::sync::RwLock;
use url::Url;

use super::{
    Rejection,
    people::{Claims, People},
    provider::Provider,
    settings::Resource,
};
use crate::{
    access::{Caller, Role, Scope, Token},
    clock,
};

/// How long a check of a signature stands, so that a withdrawn key soon stops working.
const CHECK_EVERY: Duration = Duration::from_mins(1);
/// How far the provider's clock may be ahead.
const CLOCK_SKEW: Duration = Duration::from_mins(1);
/// A call that was let in just before its token expired still gets its answer.
const LAST_CALL: Duration = ANSWER_WITHIN.saturating_mul(2);
const REMEMBERED: usize = 10_000;

#[derive(Debug)]
pub struct Assistants {
    /// The MCP endpoint's address.
    pub resource: Url,
    provider: Arc<Provider>,
    people: Arc<People>,
    audience: String,
    scopes: BTreeMap<String, Vec<Scope>>,
    /// By the token's hash. It saves work and shares out limits; any replica can do without it.
    checked: RwLock<HashMap<String, Arc<Grant>>>,
}

/// What an access token allows.
#[derive(Debug)]
pub struct Grant {
    pub caller: Arc<Caller>,
    /// What the person's roles allow, whatever the token asks for.
    ceiling: BTreeSet<Scope>,
    stands_until: Timestamp,
}

impl Assistants {
    pub(super) fn new(
        provider: Arc<Provider>,
        people: Arc<People>,
        Resource { audience, scopes }: Resource,
        resource: Url,
    ) -> Self {
        let audience = audience.unwrap_or_else(|| resource.to_string());
        Self { resource, provider, people, audience, scopes, checked: RwLock::default() }
    }

    pub fn issuer(&self) -> &str {
        self.provider.issuer.as_str()
    }

    /// The provider's names for the scopes that a client can ask for.
    pub fn scope_names(&self) -> Vec<&str> {
        self.scopes.keys().map(String::as_str).collect()
    }

    /// What to ask the provider for, to gain `scope` and keep the rest. Nothing, if the grant has
    /// it already or no token of this person's could.
    pub fn step_up(&self, grant: &Grant, scope: Scope) -> Option<Vec<&str>> {
        if grant.caller.has(scope) || !grant.ceiling.contains(&scope) {
            return None;
        }
        let (needed, _) = self.scopes.iter().find(|(_, gives)| gives.contains(&scope))?;
        let is_held = |gives: &[Scope]| gives.iter().all(|scope| grant.caller.has(*scope));
        let wanted = self.scopes.iter().filter(|(name, gives)| *name == needed || is_held(gives));
        Some(wanted.map(|(name, _)| name.as_str()).collect())
    }

    pub async fn authenticate(&self, secret: &Secret) -> Result<Arc<Grant>, Rejection> {
        let hash = secret.hash();
        if let Some(grant) = self.checked.read().await.get(&hash)
            && clock::now() < grant.stands_until
        {
            return Ok(Arc::clone(grant));
        }
        let claims = self.provider.verify(secret.expose(), &self.audience).await?;
        let (token, ceiling, expiry) = self.read(&claims)?;

        let mut checked = self.checked.write().await;
        let forgotten = clock::ago(LAST_CALL);
        checked.retain(|_, grant| grant.stands_until > forgotten);
        let caller = match checked.values().find(|grant| grant.caller.token.id == token.id) {
            Some(earlier) => earlier.caller.sharing_limits(token),
            None => Caller::new(token),
        };
        let stands_until = expiry.min(clock::after(CHECK_EVERY));
        let grant = Arc::new(Grant { caller: caller.into(), ceiling, stands_until });
        if checked.len() < REMEMBERED {
            checked.insert(hash, Arc::clone(&grant));
        }
        Ok(grant)
    }

    fn read(&self, claims: &Claims) -> Result<(Token, BTreeSet<Scope>, Timestamp), Rejection> {
        let invalid = |problem: &str| Rejection::Invalid(format!("The token {problem}"));
        let time = |name| {
            let seconds = claims.get(name).and_then(Value::as_f64)?;
            Timestamp::UNIX_EPOCH.checked_add(Duration::try_from_secs_f64(seconds).ok()?).ok()
        };
        let expiry = time("exp").ok_or_else(|| invalid("has no expiry"))?;
        let subject = claims.text("sub").ok_or_else(|| invalid("names nobody"))?;
        if time("nbf").is_some_and(|start| start > clock::after(CLOCK_SKEW)) {
            return Err(invalid("is not valid yet"));
        }
        if claims.get("cnf").is_some() {
            return Err(invalid("is bound to a key, and FlowLink takes only bearer tokens"));
        }

        let person = self.people.recognise(claims)?;
        let ceiling: BTreeSet<_> = person.roles.iter().flat_map(|role| role.scopes()).collect();
        let names = [claims.list("scope"), claims.list("scp")].concat();
        let names: Vec<_> = names.iter().flat_map(|names| names.split(' ')).collect();
        // Entra ID is asked for `api://APP/NAME`, and puts `NAME` in the token.
        let is_granted = |name: &str| {
            let short = name.strip_prefix("api://").and_then(|rest| rest.rsplit('/').next());
            names.contains(&name) || short.is_some_and(|short| names.contains(&short))
        };
        let granted = self.scopes.iter().filter(|(name, _)| is_granted(name));
        let granted: BTreeSet<_> = granted.flat_map(|(_, gives)| gives).copied().collect();
        if granted.is_empty() {
            return Err(Rejection::NoScope);
        }
        // The id outlasts each access token, so the next one owns the same requests.
        let owner = sha256_hex(format!("{} {subject}", self.issuer()).as_bytes());
        let Ok(id) = format!("oauth_{owner:.32}").parse();
        let token = Token {
            id,
            // No token's name has a slash, and the log tells the assistant from its person.
            name: format!("{}/assistant", person.name),
            role: Role::Assistant,
            scopes: &granted & &ceiling,
            agents: None,
            created_at: clock::now(),
            expires_at: expiry.checked_add(LAST_CALL).ok(),
            revoked_at: None,
        };
        Ok((token, ceiling, expiry))
    }
}
