//! Keeps the provider's endpoints and keys fresh, and checks what it has signed.

use std::{
    sync::Arc,
    time::{Duration, Instant},
};

use base64::{Engine, prelude::BASE64_URL_SAFE_NO_PAD};
use openidconnect::{
    ClaimsVerificationError as Fault, ClientId, IssuerUrl, JsonWebTokenType, Nonce,
    SignatureVerificationError,
    core::{CoreIdToken, CoreIdTokenVerifier, CoreProviderMetadata},
};
use tokio::{
    sync::{Notify, watch},
    time::{sleep, timeout},
};
use tokio_util::task::AbortOnDropHandle;

use super::{
    Rejection,
    people::Claims,
    transport::{PATIENCE, Transport},
};

/// The least time between fetches, however many tokens name an unknown key.
const PAUSE: Duration = Duration::from_secs(5);
const REFRESH_EVERY: Duration = Duration::from_mins(5);
/// How long keys outlast an outage of the provider.
const KEPT_FOR: Duration = Duration::from_hours(24);

#[derive(Debug)]
pub struct Provider {
    pub issuer: IssuerUrl,
    pub transport: Transport,
    known: watch::Receiver<Known>,
    wanted: Arc<Notify>,
    _fetcher: AbortOnDropHandle<()>,
}

#[derive(Debug, Default)]
struct Known {
    metadata: Option<(Arc<CoreProviderMetadata>, Instant)>,
    is_failing: bool,
}

impl Provider {
    pub fn start(issuer: IssuerUrl) -> anyhow::Result<Self> {
        let (transport, wanted) = (Transport::to(issuer.url())?, Arc::<Notify>::default());
        let (sender, known) = watch::channel(Known::default());
        let fetcher = keep_fresh(issuer.clone(), transport.clone(), sender, Arc::clone(&wanted));
        let fetcher = AbortOnDropHandle::new(tokio::spawn(fetcher));
        Ok(Self { issuer, transport, known, wanted, _fetcher: fetcher })
    }

    pub async fn metadata(&self) -> Result<Arc<CoreProviderMetadata>, Rejection> {
        let held = self.known.borrow().metadata.clone();
        match held {
            Some((metadata, fetched)) if fetched.elapsed() < KEPT_FOR => Ok(metadata),
            _ => self.refetched().await,
        }
    }

    /// Waits for the next fetch, which all who wait share.
    async fn refetched(&self) -> Result<Arc<CoreProviderMetadata>, Rejection> {
        let mut known = self.known.clone();
        known.mark_unchanged();
        self.wanted.notify_one();
        let has_changed = timeout(PAUSE + PATIENCE, known.changed()).await.is_ok();
        match &*known.borrow() {
            Known { metadata: Some((metadata, _)), is_failing: false } if has_changed => {
                Ok(Arc::clone(metadata))
            }
            _ => Err(Rejection::Unreachable),
        }
    }

    /// The claims of a JWT whose signature, issuer, audience and expiry are good.
    pub async fn verify(&self, jwt: &str, audience: &str) -> Result<Claims, Rejection> {
        let malformed = || {
            Rejection::Invalid(
                "The token is neither FlowLink's nor a JWT with iss, sub, exp and iat".to_owned(),
            )
        };
        // An access token of RFC 9068 has the claims that the library demands of an ID token.
        let token: CoreIdToken = jwt.parse().map_err(|_| malformed())?;
        let mut verdict = self.check(&token, audience, &*self.metadata().await?);
        if verdict == Err(Fault::SignatureVerification(SignatureVerificationError::NoMatchingKey)) {
            verdict = self.check(&token, audience, &*self.refetched().await?);
        }
        verdict.map_err(|fault| Rejection::Invalid(explain(fault)))?;
        let payload = jwt.split('.').nth(1).and_then(|it| BASE64_URL_SAFE_NO_PAD.decode(it).ok());
        payload.and_then(|json| serde_json::from_slice(&json).ok()).ok_or_else(malformed)
    }

    fn check(
        &self,
        token: &CoreIdToken,
        audience: &str,
        metadata: &CoreProviderMetadata,
    ) -> Result<(), Fault> {
        let (audience, keys) = (ClientId::new(audience.to_owned()), metadata.jwks().clone());
        let kinds = ["jwt", "at+jwt"].map(|kind| JsonWebTokenType::new(kind.into()).normalize());
        // A verifier with no secret takes no HMAC, and none takes an unsigned token.
        let verifier = CoreIdTokenVerifier::new_public_client(audience, self.issuer.clone(), keys)
            .allow_any_alg()
            .set_allowed_jose_types(kinds.into_iter().flatten())
            .set_other_audience_verifier_fn(|_| true);
        token.claims(&verifier, |_: Option<&Nonce>| Ok(())).map(drop)
    }
}

fn explain(fault: Fault) -> String {
    match fault {
        Fault::Expired(_) => "The token has expired".to_owned(),
        Fault::InvalidIssuer(detail) => format!("The token has the wrong issuer: {detail}"),
        Fault::InvalidAudience(detail) => format!("The token has the wrong audience: it {detail}"),
        Fault::SignatureVerification(cause) => format!("The token's signature is bad: {cause}"),
        other => format!("The token is not valid: {other}"),
    }
}

async fn keep_fresh(
    issuer: IssuerUrl,
    transport: Transport,
    known: watch::Sender<Known>,
    wanted: Arc<Notify>,
) {
    loop {
        let fetched = CoreProviderMetadata::discover_async(issuer.clone(), &transport).await;
        known.send_modify(|known| match fetched {
            Ok(metadata) => {
                *known =
                    Known { metadata: Some((metadata.into(), Instant::now())), is_failing: false }
            }
            Err(error) if !known.is_failing => {
                let (issuer, error) = (issuer.as_str(), anyhow::Error::new(error));
                tracing::warn!("cannot read the identity provider at {issuer}: {error:#}");
                known.is_failing = true;
            }
            Err(_) => {}
        });
        sleep(PAUSE).await;
        let _ = timeout(REFRESH_EVERY, wanted.notified()).await;
    }
}
