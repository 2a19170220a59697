//! A certificate authority that stands in for a public one.

use rcgen::{BasicConstraints, CertificateParams, CertifiedIssuer, DnType, IsCa, KeyPair};

use crate::Scratch;

pub struct Authority {
    issuer: CertifiedIssuer<'static, KeyPair>,
    /// Holds `ca.pem`, and the latest `cert.pem` and `key.pem`.
    pub files: Scratch,
}

impl Authority {
    pub fn named(name: &str) -> Self {
        let mut params = CertificateParams::default();
        params.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
        params.distinguished_name.push(DnType::CommonName, name);
        let issuer = CertifiedIssuer::self_signed(params, KeyPair::generate().unwrap()).unwrap();
        let files = Scratch::new();
        files.write("ca.pem", issuer.pem());
        Self { issuer, files }
    }

    /// Writes a new certificate and key, valid until the start of `year`.
    pub fn issue(&self, name: &str, year: i32) {
        let (mut params, key) =
            (CertificateParams::new([name.to_owned()]).unwrap(), KeyPair::generate().unwrap());
        params.not_after = rcgen::date_time_ymd(year, 1, 1);
        self.files.write("key.pem", key.serialize_pem());
        self.files.write("cert.pem", params.signed_by(&key, &self.issuer).unwrap().pem());
    }
}
