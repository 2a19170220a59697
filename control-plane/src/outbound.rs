//! How this program makes HTTP requests of its own.

use flowlink_service::trust;
use reqwest::{Client, ClientBuilder, redirect};
use rustls::crypto::CryptoProvider;
use url::{Host, Url};

/// Where a control plane is, and how to know it.
#[derive(Clone, Debug)]
pub struct Address {
    pub url: Url,
    /// With none, the host's trust store decides.
    pub pin: Option<String>,
}

impl Address {
    pub fn client(&self) -> anyhow::Result<ClientBuilder> {
        anyhow::ensure!(
            self.url.scheme() == "https" || is_loopback(&self.url),
            "a token must not cross a network without TLS: use an https:// address, not {}",
            self.url
        );
        Ok(match &self.pin {
            Some(pin) => {
                client(&self.url).tls_backend_preconfigured(trust::client_config(Some(pin))?)
            }
            None => client(&self.url),
        })
    }
}

pub fn is_loopback(url: &Url) -> bool {
    match url.host() {
        Some(Host::Ipv4(address)) => address.is_loopback(),
        Some(Host::Ipv6(address)) => address.is_loopback(),
        Some(Host::Domain(name)) => name == "localhost",
        None => false,
    }
}

/// A client for `url` alone: it follows no redirect, and takes no proxy to this machine.
pub fn client(url: &Url) -> ClientBuilder {
    let _ = CryptoProvider::clone(&trust::provider()).install_default();
    let client = Client::builder().redirect(redirect::Policy::none());
    // Loading the trust store is slow, and fails on a host that has none.
    let client = if url.scheme() == "http" { client.tls_certs_only([]) } else { client };
    if is_loopback(url) { client.no_proxy() } else { client }
}
