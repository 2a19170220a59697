//! The connection beneath a link: TCP, perhaps through a proxy, and TLS off loopback.

use std::{error::Error, io, sync::Arc};

use flowlink_service::trust;
use hyper_util::client::{
    legacy::connect::{HttpConnector, proxy::Tunnel},
    proxy::matcher::{Intercept, Matcher},
};
use rustls::{CertificateError, pki_types::ServerName};
use tokio::{
    io::{AsyncRead, AsyncWrite},
    net::TcpStream,
};
use tokio_rustls::TlsConnector;
use tokio_tungstenite::tungstenite::http::Uri;
use tower_service::Service;
use url::{Position, Url};

use super::Identity;

/// A small reply then waits behind one chunk of a large one, and not behind a full send buffer.
const UNSENT_BYTES: u32 = 128 * 1024;

pub trait Transport: AsyncRead + AsyncWrite + Send + Unpin {}
impl<T: AsyncRead + AsyncWrite + Send + Unpin> Transport for T {}

pub async fn connect(identity: &Identity) -> io::Result<Box<dyn Transport>> {
    let url = &identity.url;
    let stream = match proxy(url, proxy_setting(url).or_else(|| identity.proxy.clone())) {
        Some(proxy) => tunnel(&proxy, url).await?,
        None => TcpStream::connect(authority(url)).await?,
    };
    stream.set_nodelay(true)?;
    socket2::SockRef::from(&stream).set_tcp_notsent_lowat(UNSENT_BYTES)?;
    if url.scheme() != "https" {
        if !stream.peer_addr()?.ip().is_loopback() {
            return Err(io::Error::other(
                "plain HTTP is for loopback only: the control plane's address must be https",
            ));
        }
        return Ok(Box::new(stream));
    }
    let host = url.host_str().unwrap_or_default().trim_matches(['[', ']']).to_owned();
    let connector = TlsConnector::from(Arc::new(trust::client_config(identity.pin.as_deref())?));
    let secured =
        connector.connect(ServerName::try_from(host).map_err(io::Error::other)?, stream).await;
    Ok(Box::new(secured.map_err(explain)?))
}

fn authority(url: &Url) -> String {
    format!(
        "{}:{}",
        &url[Position::BeforeHost..Position::AfterHost],
        url.port_or_known_default().unwrap_or_default()
    )
}

fn variable(names: &[&str]) -> Option<String> {
    names.iter().find_map(|name| std::env::var(name).ok().filter(|value| !value.is_empty()))
}

/// The proxy that the environment names for `url`.
pub fn proxy_setting(url: &Url) -> Option<String> {
    variable(&["HTTPS_PROXY", "https_proxy"])
        .filter(|setting| proxy(url, Some(setting.clone())).is_some())
}

fn proxy(url: &Url, setting: Option<String>) -> Option<Intercept> {
    let exceptions = variable(&["NO_PROXY", "no_proxy"]).unwrap_or_default();
    // The library takes `*` for every name, and not for every address.
    let setting = setting.filter(|_| exceptions.trim() != "*")?;
    Matcher::builder()
        .https(setting)
        .no(exceptions)
        .build_lossy()
        .intercept(&url.as_str().parse().ok()?)
}

async fn tunnel(proxy: &Intercept, url: &Url) -> io::Result<TcpStream> {
    let mut tunnel = Tunnel::new(proxy.uri().clone(), HttpConnector::new());
    if let Some(credentials) = proxy.basic_auth() {
        tunnel = tunnel.with_auth(credentials.clone());
    }
    let target: Uri = format!("https://{}", authority(url)).parse().map_err(io::Error::other)?;
    let stream = tunnel.call(target).await.map_err(|error| {
        let cause =
            std::iter::successors(Some(&error as &dyn Error), |error| (*error).source()).last();
        io::Error::other(format!("the proxy {} failed: {}", proxy.uri(), cause.unwrap_or(&error)))
    })?;
    Ok(stream.into_inner())
}

fn explain(error: io::Error) -> io::Error {
    io::Error::other(match error.get_ref().and_then(|cause| cause.downcast_ref()) {
        Some(rustls::Error::General(cause)) => cause.clone(),
        Some(rustls::Error::InvalidCertificate(CertificateError::UnknownIssuer)) => {
            "its certificate is not signed by an authority in this host's trust store. Add that authority, or name its file in SSL_CERT_FILE".into()
        }
        Some(rustls::Error::InvalidMessage(_)) => "it does not answer in TLS: check the address and port".into(),
        _ => return error,
    })
}
