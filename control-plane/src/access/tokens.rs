//! Makes, checks and revokes tokens.

use std::{
    collections::{HashMap, HashSet},
    sync::Arc,
};

use flowlink_proto::{Refusal, RefusalKind, Secret};
use tokio::sync::RwLock;

use super::{Caller, NewToken, Token, TokenId};
use crate::{
    audit::{Commit, Entry, Event, Ledger},
    clock,
    store::{Store, StoreError, sql, to_json},
};

#[derive(Debug)]
pub struct Tokens {
    store: Store,
    ledger: Ledger,
    /// The tokens in use, by hash.
    known: RwLock<HashMap<String, Arc<Caller>>>,
    /// Held to read while a token is loaded, so that a revocation cannot slip in before it is cached.
    revoking: RwLock<()>,
}

impl Tokens {
    pub const PREFIX: &str = "flk_";

    pub fn new(store: Store, ledger: Ledger) -> Self {
        Self { store, ledger, known: RwLock::default(), revoking: RwLock::default() }
    }

    /// The holder of `secret`, if it is a live token.
    pub async fn authenticate(&self, secret: &Secret) -> Result<Option<Arc<Caller>>, StoreError> {
        let hash = secret.hash();
        // Another replica may have revoked it, so a shared database is asked every time.
        if !self.store.is_shared()
            && let Some(caller) = self.known.read().await.get(&hash)
        {
            return Ok(caller.token.is_live().then(|| Arc::clone(caller)));
        }
        let _loading = self.revoking.read().await;
        let Some(token) = self.find(secret).await?.filter(Token::is_live) else { return Ok(None) };
        let mut known = self.known.write().await;
        Ok(Some(Arc::clone(known.entry(hash).or_insert_with(|| Arc::new(Caller::new(token))))))
    }

    pub async fn find(&self, secret: &Secret) -> Result<Option<Token>, StoreError> {
        self.store.first(sql!("SELECT * FROM tokens WHERE hash = $1", secret.hash())).await
    }

    pub async fn list(&self) -> Result<Vec<Token>, StoreError> {
        self.store.all(sql!("SELECT * FROM tokens ORDER BY created_at, name")).await
    }

    /// Makes `secret` a token.
    pub async fn create(
        &self,
        actor: &str,
        new: &NewToken,
        secret: &Secret,
    ) -> Result<Token, Refusal> {
        let mut token = new.to_token()?;
        let mut number = 1;
        while !self.insert(actor, &token, secret).await? {
            if !new.numbered {
                let message = format!("There is already a token named {}", token.name);
                return Err(Refusal::new(RefusalKind::Conflict, message)
                    .next("Choose another name, or revoke that token first."));
            }
            number += 1;
            token.name = format!("{}-{number}", new.name);
        }
        Ok(token)
    }

    async fn insert(
        &self,
        actor: &str,
        token: &Token,
        secret: &Secret,
    ) -> Result<bool, StoreError> {
        let scopes: Vec<_> = token.scopes.iter().map(ToString::to_string).collect();
        let entry = Entry::new(actor, Event::TokenCreated)
            .fact("name", &token.name)
            .fact("id", token.id.as_str())
            .fact("role", token.role)
            .fact("scopes", scopes.join(" "))
            .optional_fact("agents", token.agents.as_ref())
            .optional_fact("expires", token.expires_at);
        let insert = sql!(
            "INSERT INTO tokens (id, name, hash, role, scopes, agents, created_at, expires_at)
             VALUES ($1, $2, $3, $4, $5, $6, $7, $8)
             ON CONFLICT (name) WHERE revoked_at IS NULL DO NOTHING",
            token.id.as_str(),
            &token.name,
            secret.hash(),
            token.role.to_string(),
            to_json(&token.scopes),
            token.agents.as_ref().map(ToString::to_string),
            token.created_at,
            token.expires_at,
        );
        self.ledger.commit(Commit::recorded(entry, [insert])).await
    }

    /// Revokes the token with this name or id. Its next call is refused.
    pub async fn revoke(&self, actor: &str, name: &str) -> Result<Token, Refusal> {
        let select = "SELECT * FROM tokens WHERE revoked_at IS NULL AND (name = $1 OR id = $1)";
        let token: Token = self.store.first(sql!(select, name)).await?.ok_or_else(|| {
            Refusal::invalid(format!("There is no token named {name:.80} to revoke"))
                .next("`flowlink token list` shows the tokens.")
        })?;
        let (id, now) = (token.id.as_str(), clock::now());
        let entry = Entry::new(actor, Event::TokenRevoked).fact("name", &token.name).fact("id", id);
        let update = "UPDATE tokens SET revoked_at = $1 WHERE id = $2 AND revoked_at IS NULL";
        self.ledger.commit(Commit::recorded(entry, [sql!(update, now, id)])).await?;
        self.forget(|id| *id == token.id).await;
        Ok(Token { revoked_at: Some(now), ..token })
    }

    /// Lets the calls in progress know of what other replicas have revoked.
    pub async fn drop_revoked(&self) -> Result<(), StoreError> {
        let select = sql!("SELECT id FROM tokens WHERE revoked_at IS NOT NULL");
        let revoked: HashSet<String> =
            self.store.all(select).await?.into_iter().map(|(id,)| id).collect();
        self.forget(|id| revoked.contains(id.as_str())).await;
        Ok(())
    }

    async fn forget(&self, is_revoked: impl Fn(&TokenId) -> bool) {
        let _revoking = self.revoking.write().await;
        let mut known = self.known.write().await;
        for (_, caller) in known.extract_if(|_, caller| is_revoked(&caller.token.id)) {
            caller.revoke();
        }
    }
}
