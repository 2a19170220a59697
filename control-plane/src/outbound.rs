//! How this program makes HTTP requests of its own.

use reqwest::{Client, ClientBuilder, redirect};
use url::{Host, Url};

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
    #[expect(deprecated, reason = "all TLS in this project is on ring")]
    let _ = rustls::crypto::ring::default_provider().install_default();
    let client = Client::builder().redirect(redirect::Policy::none());
    // Loading the trust store is slow, and fails on a host that has none.
    let client = if url.scheme() == "http" { client.tls_certs_only([]) } else { client };
    if is_loopback(url) { client.no_proxy() } else { client }
}
