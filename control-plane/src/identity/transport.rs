//! Carries the OpenID library's requests over our own HTTP client.

use std::{io, time::Duration};

use anyhow::ensure;
use futures_util::future::BoxFuture;
use openidconnect::{AsyncHttpClient, HttpRequest, HttpResponse};
use url::Url;

use crate::outbound;

pub const PATIENCE: Duration = Duration::from_secs(10);
const ANSWER_BYTES: usize = 1 << 20;

#[derive(Clone, Debug)]
pub struct Transport {
    client: reqwest::Client,
    /// Whether the provider is on this machine, and so may do without TLS.
    is_local: bool,
}

impl Transport {
    pub fn to(issuer: &Url) -> reqwest::Result<Self> {
        let client = outbound::client(issuer).timeout(PATIENCE);
        let client = client.user_agent(concat!("flowlink/", env!("CARGO_PKG_VERSION"))).build()?;
        Ok(Self { client, is_local: outbound::is_loopback(issuer) })
    }

    async fn send(&self, request: HttpRequest) -> anyhow::Result<HttpResponse> {
        let request = reqwest::Request::try_from(request)?;
        let url = request.url();
        let is_private = url.scheme() == "https" || self.is_local && outbound::is_loopback(url);
        ensure!(is_private, "the provider names {url}, which does not start with https://");
        let mut answer = self.client.execute(request).await?;
        let mut response = HttpResponse::default();
        *response.status_mut() = answer.status();
        *response.headers_mut() = answer.headers().clone();
        while let Some(chunk) = answer.chunk().await? {
            response.body_mut().extend_from_slice(&chunk);
            ensure!(response.body().len() <= ANSWER_BYTES, "the provider's answer is over 1 MiB");
        }
        Ok(response)
    }
}

impl<'c> AsyncHttpClient<'c> for Transport {
    type Error = io::Error;
    type Future = BoxFuture<'c, io::Result<HttpResponse>>;

    fn call(&'c self, request: HttpRequest) -> Self::Future {
        Box::pin(async { self.send(request).await.map_err(io::Error::other) })
    }
}
