//! Checks a server's certificate as far as `sslmode` asks.

use std::path::Path;
use std::sync::Arc;

use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::client::{verify_server_cert_signed_by_trust_anchor, verify_server_name};
use rustls::crypto::{self, WebPkiSupportedAlgorithms};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer, ServerName, UnixTime};
use rustls::server::ParsedCertificate;
use rustls::{
    CertificateError, ClientConfig, DigitallySignedStruct, RootCertStore, SignatureScheme,
};
use tablegate_core::{Error, Result};
use tokio_postgres_rustls::MakeRustlsConnect;

/// How much of the server's certificate must be right.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(super) enum Verify {
    Nothing,
    Issuer,
    /// The issuer and the host's name.
    Name,
}

/// The TLS parameters of a URL. The texts are paths of PEM files.
pub(super) struct Tls {
    pub(super) verify: Verify,
    /// The system's if there is none.
    pub(super) roots: Option<String>,
    pub(super) certificate: Option<String>,
    pub(super) key: Option<String>,
}

impl Tls {
    pub(super) fn connector(&self, base: &Path) -> Result<MakeRustlsConnect> {
        let certificates = |parameter, path| {
            let all = CertificateDer::pem_file_iter(base.join(path)).and_then(Iterator::collect);
            all.map_err(|cause| unusable(parameter, cause))
        };
        let trusted: Vec<_> = match (self.verify, &self.roots) {
            (Verify::Nothing, _) => Vec::new(),
            (_, Some(path)) => certificates("sslrootcert", path)?,
            (_, None) => rustls_native_certs::load_native_certs().certs,
        };
        let mut roots = RootCertStore::empty();
        roots.add_parsable_certificates(trusted.iter().cloned());
        if roots.is_empty() && self.verify != Verify::Nothing {
            return Err(unusable("sslrootcert", "there is no certificate to trust"));
        }

        #[allow(deprecated, reason = "the other provider needs a build of AWS-LC")]
        let provider = Arc::new(crypto::ring::default_provider());
        let algorithms = provider.signature_verification_algorithms;
        let verifier = Verifier { verify: self.verify, trusted, roots, algorithms };
        let builder = ClientConfig::builder_with_provider(provider)
            .with_safe_default_protocol_versions()
            .map_err(|cause| unusable("sslmode", cause))?
            .dangerous()
            .with_custom_certificate_verifier(Arc::new(verifier));
        let mut config = match self.certificate.as_ref().zip(self.key.as_ref()) {
            None => builder.with_no_client_auth(),
            Some((certificate, key)) => {
                // A PEM error may quote a line of the key.
                let key = PrivateKeyDer::from_pem_file(base.join(key))
                    .map_err(|_| unusable("sslkey", "it is no readable, unencrypted PEM key"))?;
                builder
                    .with_client_auth_cert(certificates("sslcert", certificate)?, key)
                    .map_err(|cause| unusable("sslcert", cause))?
            }
        };
        config.alpn_protocols = vec![b"postgresql".to_vec()];
        Ok(MakeRustlsConnect::new(config))
    }
}

fn unusable(parameter: &str, cause: impl std::fmt::Display) -> Error {
    Error::input(format!("cannot use `{parameter}`: {cause}"))
}

#[derive(Debug)]
struct Verifier {
    verify: Verify,
    trusted: Vec<CertificateDer<'static>>,
    roots: RootCertStore,
    algorithms: WebPkiSupportedAlgorithms,
}

impl ServerCertVerifier for Verifier {
    fn verify_server_cert(
        &self,
        certificate: &CertificateDer<'_>,
        intermediates: &[CertificateDer<'_>],
        name: &ServerName<'_>,
        _ocsp: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, rustls::Error> {
        if self.verify != Verify::Nothing {
            let parsed = ParsedCertificate::try_from(certificate)?;
            let (roots, all) = (&self.roots, self.algorithms.all);
            match verify_server_cert_signed_by_trust_anchor(&parsed, roots, intermediates, now, all)
            {
                // A self-signed certificate is often marked as an authority, which rustls refuses
                // in a server, after it has checked the dates.
                Err(rustls::Error::InvalidCertificate(CertificateError::Other(_)))
                    if self.trusted.contains(certificate) => {}
                checked => checked?,
            }
            if self.verify == Verify::Name {
                verify_server_name(&parsed, name)?;
            }
        }
        Ok(ServerCertVerified::assertion())
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        crypto::verify_tls12_signature(message, certificate, signature, &self.algorithms)
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        crypto::verify_tls13_signature(message, certificate, signature, &self.algorithms)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.algorithms.supported_schemes()
    }
}
