//! The server's own certificate authority, which invites pin.

use std::time::{Duration, SystemTime};

use anyhow::Context;
use flowlink_proto::sha256_hex;
use flowlink_service::trust::provider;
use rcgen::{
    BasicConstraints, CertificateParams, DistinguishedName, DnType, ExtendedKeyUsagePurpose, IsCa,
    Issuer, KeyPair, KeyUsagePurpose,
};
use rustls::{
    pki_types::{CertificateDer, pem::PemObject},
    sign::CertifiedKey,
};

use crate::{audit::Commit, plane::Plane, store::sql};

/// The authority's certificate in the data directory, for clients that take a file.
pub const AUTHORITY_FILE: &str = "ca.pem";

/// On either side of now, so that a client's clock may be far out. Apple's clients take 825 days in all.
const VALID_FOR: Duration = Duration::from_hours(365 * 24);

pub struct Authority {
    issuer: Issuer<'static, KeyPair>,
    certificate: CertificateDer<'static>,
}

fn named(name: &str) -> DistinguishedName {
    let mut names = DistinguishedName::new();
    names.push(DnType::CommonName, name);
    names
}

/// The library's default dates never run out.
fn description(key: &KeyPair) -> CertificateParams {
    let mut params = CertificateParams::default();
    params.distinguished_name =
        named(&format!("FlowLink authority {:.8}", sha256_hex(key.public_key_raw())));
    params.is_ca = IsCa::Ca(BasicConstraints::Constrained(0));
    params.key_usages = vec![KeyUsagePurpose::KeyCertSign];
    params
}

impl Authority {
    /// Loads the authority, making it on the first use.
    pub async fn open(plane: &Plane) -> anyhow::Result<Self> {
        let key = KeyPair::generate()?;
        let insert = "INSERT INTO authority (id, private_key, certificate) VALUES (1, $1, $2) ON CONFLICT DO NOTHING";
        let insert = sql!(insert, key.serialize_pem(), description(&key).self_signed(&key)?.pem());
        plane.ledger.commit(Commit::routine([insert])).await?;

        let stored =
            plane.store.first(sql!("SELECT private_key, certificate FROM authority")).await?;
        let (key, certificate): (String, String) =
            stored.context("the authority was not stored")?;
        let file = plane.dir.path().join(AUTHORITY_FILE);
        if std::fs::read_to_string(&file).ok().as_ref() != Some(&certificate) {
            std::fs::write(&file, &certificate)
                .with_context(|| format!("cannot write {}", file.display()))?;
        }
        let key = KeyPair::from_pem(&key)?;
        Ok(Self {
            issuer: Issuer::new(description(&key), key),
            certificate: CertificateDer::from_pem_slice(certificate.as_bytes())?,
        })
    }

    pub fn pin(&self) -> String {
        sha256_hex(&self.certificate)
    }

    /// A new server certificate for these names, with the authority's after it.
    pub fn issue(&self, names: &[String]) -> anyhow::Result<CertifiedKey> {
        let (mut params, key) = (CertificateParams::new(names)?, KeyPair::generate()?);
        params.distinguished_name = named("FlowLink control plane");
        params.extended_key_usages = vec![ExtendedKeyUsagePurpose::ServerAuth];
        params.use_authority_key_identifier_extension = true;
        params.not_before = (SystemTime::now() - VALID_FOR).into();
        params.not_after = (SystemTime::now() + VALID_FOR).into();
        let chain = vec![params.signed_by(&key, &self.issuer)?.into(), self.certificate.clone()];
        let key = rustls::pki_types::PrivatePkcs8KeyDer::from(key.serialize_der());
        Ok(CertifiedKey::from_der(chain, key.into(), &provider())?)
    }
}
