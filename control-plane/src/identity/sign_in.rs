//! OpenID Connect's authorization code flow, with PKCE, by which a person enters the console.

use std::sync::Arc;

use flowlink_proto::Secret;
use openidconnect::{
    AccessToken, AdditionalClaims, AuthType, AuthorizationCode, ClientId, ClientSecret, CsrfToken,
    EndpointMaybeSet, EndpointNotSet, EndpointSet, Nonce, OAuth2TokenResponse, PkceCodeChallenge,
    PkceCodeVerifier, RedirectUrl, Scope, SubjectIdentifier, TokenResponse, UserInfoClaims,
    core::{
        CoreAuthenticationFlow, CoreClient, CoreClientAuthMethod, CoreGenderClaim,
        CoreProviderMetadata,
    },
};
use serde::{Deserialize, Serialize};
use url::Url;

use super::{
    Rejection,
    people::{Claims, People, Person},
    provider::Provider,
    settings::Client,
};

type Discovered = CoreClient<
    EndpointSet,
    EndpointNotSet,
    EndpointNotSet,
    EndpointNotSet,
    EndpointMaybeSet,
    EndpointMaybeSet,
>;

impl AdditionalClaims for Claims {}

#[derive(Debug)]
pub struct SignIn {
    provider: Arc<Provider>,
    people: Arc<People>,
    client: Client,
    callback: Url,
}

/// A sign-in under way. The browser holds it, so any replica can finish it.
#[derive(Debug, Serialize, Deserialize)]
pub struct Attempt {
    state: CsrfToken,
    nonce: Nonce,
    verifier: PkceCodeVerifier,
}

impl Attempt {
    /// Whether the provider's answer is to this attempt, and not to someone else's.
    pub fn has_state(&self, state: &str) -> bool {
        Secret::from(state.to_owned()).hash() == Secret::from(self.state.secret().clone()).hash()
    }
}

fn failed(step: &str, error: impl Into<anyhow::Error>) -> Rejection {
    Rejection::Invalid(format!("The identity provider did not {step}: {:#}", error.into()))
}

impl SignIn {
    pub const CALLBACK_PATH: &str = "oidc/callback";

    pub(super) fn new(
        provider: Arc<Provider>,
        people: Arc<People>,
        client: Client,
        callback: Url,
    ) -> Self {
        Self { provider, people, client, callback }
    }

    /// Where to send the browser, and what it must bring back.
    pub async fn begin(&self) -> Result<(Url, Attempt), Rejection> {
        let metadata = self.provider.metadata().await?;
        let (challenge, verifier) = PkceCodeChallenge::new_random_sha256();
        let (url, state, nonce) = self
            .client(&metadata)
            .authorize_url(
                CoreAuthenticationFlow::AuthorizationCode,
                CsrfToken::new_random,
                Nonce::new_random,
            )
            .add_scopes(self.scopes(&metadata))
            .set_pkce_challenge(challenge)
            .url();
        Ok((url, Attempt { state, nonce, verifier }))
    }

    pub async fn finish(&self, attempt: Attempt, code: String) -> Result<Person, Rejection> {
        let client = self.client(&*self.provider.metadata().await?);
        let exchange = client.exchange_code(AuthorizationCode::new(code));
        let exchange = exchange.map_err(|error| failed("name a token endpoint", error))?;
        let tokens = exchange.set_pkce_verifier(attempt.verifier);
        let tokens = tokens.request_async(&self.provider.transport).await;
        let tokens = tokens.map_err(|error| failed("confirm the sign-in", error))?;
        let invalid = |problem: &str| Rejection::Invalid(problem.to_owned());
        let id_token = tokens.id_token().ok_or_else(|| invalid("The provider gave no ID token"))?;
        let mut claims = self.provider.verify(&id_token.to_string(), &self.client.id).await?;
        if claims.text("nonce") != Some(attempt.nonce.secret()) {
            return Err(invalid("The ID token is for another sign-in"));
        }
        if !self.people.is_described(&claims) {
            self.complete(&mut claims, &client, tokens.access_token()).await?;
        }
        self.people.recognise(&claims)
    }

    /// Many providers keep the address and the groups out of the ID token.
    async fn complete(
        &self,
        claims: &mut Claims,
        client: &Discovered,
        access_token: &AccessToken,
    ) -> Result<(), Rejection> {
        const STEP: &str = "describe the account";
        let subject = SubjectIdentifier::new(claims.text("sub").unwrap_or_default().to_owned());
        let Ok(request) = client.user_info(access_token.clone(), Some(subject)) else {
            return Ok(());
        };
        let info: UserInfoClaims<Claims, CoreGenderClaim> =
            request.request_async(&self.provider.transport).await.map_err(|it| failed(STEP, it))?;
        let info = serde_json::to_value(info).and_then(serde_json::from_value);
        let Claims(mut all) = info.map_err(|error| failed(STEP, error))?;
        all.append(&mut claims.0);
        claims.0 = all;
        Ok(())
    }

    fn client(&self, metadata: &CoreProviderMetadata) -> Discovered {
        let methods = metadata.token_endpoint_auth_methods_supported();
        let takes_basic = methods
            .is_none_or(|methods| methods.contains(&CoreClientAuthMethod::ClientSecretBasic));
        let secret = self.client.secret.as_ref().map(|it| ClientSecret::new(it.expose().into()));
        let id = ClientId::new(self.client.id.clone());
        CoreClient::from_provider_metadata(metadata.clone(), id, secret)
            .set_auth_type(if takes_basic { AuthType::BasicAuth } else { AuthType::RequestBody })
            .set_redirect_uri(RedirectUrl::from_url(self.callback.clone()))
    }

    /// Those beyond `openid`. Some providers need `groups`, and others refuse it.
    fn scopes(&self, metadata: &CoreProviderMetadata) -> Vec<Scope> {
        let scope = |name: &str| Scope::new(name.to_owned());
        if let Some(chosen) = &self.client.scopes {
            return chosen.iter().filter(|name| *name != "openid").map(|it| scope(it)).collect();
        }
        let has_groups =
            metadata.scopes_supported().is_some_and(|it| it.contains(&scope("groups")));
        ["email", "profile"].into_iter().chain(has_groups.then_some("groups")).map(scope).collect()
    }
}
