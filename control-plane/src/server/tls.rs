//! The certificate that each client is shown, kept fresh while the server runs.

use std::{
    net::SocketAddr,
    path::PathBuf,
    sync::{Arc, PoisonError, RwLock},
    time::{Duration, Instant},
};

use anyhow::{Context, bail};
use flowlink_service::trust::{ASKS_FOR_OWN_AUTHORITY, HTTP, provider};
use rustls::{
    ServerConfig,
    pki_types::{CertificateDer, PrivateKeyDer, pem::PemObject},
    server::{ClientHello, ResolvesServerCert},
    sign::CertifiedKey,
};
use tokio::signal::unix::Signal;
use tokio_rustls::TlsAcceptor;

use super::{Config, addresses, authority::Authority};
use crate::plane::Plane;

const LOOK_EVERY: Duration = Duration::from_secs(5);
const REISSUE_EVERY: Duration = Duration::from_hours(30 * 24);

pub struct Tls {
    pub pin: String,
    authority: Authority,
    names: Vec<String>,
    /// The operator's certificate and key.
    files: Option<(PathBuf, PathBuf)>,
    shown: Arc<Shown>,
}

#[derive(Debug, Default)]
struct Shown {
    own: RwLock<Option<Arc<CertifiedKey>>>,
    operators: RwLock<Option<Arc<CertifiedKey>>>,
}

impl ResolvesServerCert for Shown {
    fn resolve(&self, hello: ClientHello) -> Option<Arc<CertifiedKey>> {
        let get = |slot: &RwLock<Option<Arc<CertifiedKey>>>| {
            slot.read().unwrap_or_else(PoisonError::into_inner).clone()
        };
        let has_pin =
            hello.alpn().is_some_and(|mut names| names.any(|name| name == ASKS_FOR_OWN_AUTHORITY));
        get(&self.operators).filter(|_| !has_pin).or_else(|| get(&self.own))
    }
}

impl Tls {
    pub async fn open(
        plane: &Plane,
        config: &Config,
        listening: SocketAddr,
    ) -> anyhow::Result<Self> {
        let files = match (config.tls_cert.clone(), config.tls_key.clone()) {
            (Some(certificate), Some(key)) => Some((certificate, key)),
            (None, None) => None,
            _ => bail!("tls_cert and tls_key go together: set both, or neither"),
        };
        let host = nix::unistd::gethostname().ok().and_then(|name| name.into_string().ok());
        let public =
            plane.public_url.host_str().map(|name| name.trim_matches(['[', ']']).to_owned());
        let addresses =
            addresses::own().into_iter().chain([listening.ip()]).filter(|ip| !ip.is_unspecified());
        let mut names: Vec<_> = addresses
            .map(|ip| ip.to_string())
            .chain(host)
            .chain(public)
            .chain(["localhost".into()])
            .collect();
        names.retain(|name| rustls::pki_types::ServerName::try_from(name.as_str()).is_ok());
        names.sort();
        names.dedup();

        let authority = Authority::open(plane).await?;
        let tls = Self { pin: authority.pin(), authority, names, files, shown: Arc::default() };
        tls.reissue()?;
        tls.load_files()?;
        Ok(tls)
    }

    pub fn acceptor(&self) -> anyhow::Result<TlsAcceptor> {
        let builder = ServerConfig::builder_with_provider(provider())
            .with_safe_default_protocol_versions()?;
        let mut config = builder.with_no_client_auth().with_cert_resolver(self.shown.clone());
        config.alpn_protocols = vec![HTTP.to_vec(), b"http/1.0".to_vec()];
        // Links last for days, so a ticket would be work for nothing.
        config.send_tls13_tickets = 0;
        Ok(Arc::new(config).into())
    }

    fn reissue(&self) -> anyhow::Result<()> {
        *self.shown.own.write().unwrap_or_else(PoisonError::into_inner) =
            Some(self.authority.issue(&self.names)?.into());
        Ok(())
    }

    /// A pair that cannot be used leaves the earlier one in place.
    fn load_files(&self) -> anyhow::Result<()> {
        let Some((certificate, key)) = &self.files else { return Ok(()) };
        let chain = CertificateDer::pem_file_iter(certificate)
            .and_then(Iterator::collect::<Result<Vec<_>, _>>);
        let chain = chain
            .with_context(|| format!("cannot read the certificate {}", certificate.display()))?;
        if self
            .shown
            .operators
            .read()
            .unwrap_or_else(PoisonError::into_inner)
            .as_ref()
            .is_some_and(|shown| shown.cert == chain)
        {
            return Ok(());
        }
        let private = PrivateKeyDer::from_pem_file(key)
            .with_context(|| format!("cannot read the private key {}", key.display()))?;
        let pair = CertifiedKey::from_der(chain, private, &provider()).with_context(|| {
            format!(
                "{} is not a PEM certificate for the key {}",
                certificate.display(),
                key.display()
            )
        })?;
        *self.shown.operators.write().unwrap_or_else(PoisonError::into_inner) = Some(pair.into());
        tracing::info!("using the certificate {}", certificate.display());
        Ok(())
    }
}

/// Picks up a renewed certificate by itself, or at once on SIGHUP. It never returns.
pub async fn keep_fresh(tls: Option<Tls>, mut hangup: Signal) {
    let Some(tls) = tls else { return std::future::pending().await };
    let (mut issued, mut last_fault) = (Instant::now(), String::new());
    loop {
        let _ = tokio::time::timeout(LOOK_EVERY, hangup.recv()).await;
        if issued.elapsed() > REISSUE_EVERY && tls.reissue().is_ok() {
            issued = Instant::now();
        }
        let fault = tls.load_files().err().map(|error| format!("{error:#}")).unwrap_or_default();
        if !fault.is_empty() && fault != last_fault {
            tracing::warn!("the earlier certificate stays in use: {fault}");
        }
        last_fault = fault;
    }
}
