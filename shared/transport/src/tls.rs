//! The process's one TLS configuration.

use rustls::pki_types::{CertificateDer, pem::PemObject};
use rustls::{ClientConfig, RootCertStore};
use std::sync::Arc;

/// Trusts Mozilla's roots, which are compiled in so that a cold start reads no files, and those in `extra_pem`.
pub fn tls_config(extra_pem: Option<&[u8]>) -> Result<ClientConfig, String> {
    let mut roots = RootCertStore { roots: webpki_roots::TLS_SERVER_ROOTS.into() };
    if let Some(pem) = extra_pem {
        let certificates: Result<Vec<_>, _> = CertificateDer::pem_slice_iter(pem).collect();
        let (added, refused) = roots.add_parsable_certificates(certificates.map_err(|error| error.to_string())?);
        if added == 0 || refused > 0 {
            return Err("expected PEM certificates, each starting with -----BEGIN CERTIFICATE-----".into());
        }
    }
    #[allow(deprecated, reason = "ring has no post-quantum key exchange, but is small and starts at once")]
    let provider = rustls::crypto::ring::default_provider();
    let builder = ClientConfig::builder_with_provider(Arc::new(provider));
    let builder = builder.with_safe_default_protocol_versions().map_err(|error| error.to_string())?;
    Ok(builder.with_root_certificates(roots).with_no_client_auth())
}
