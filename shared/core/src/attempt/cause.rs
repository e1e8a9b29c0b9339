//! What is known about a failure beyond its class. All of it is safe to show to merchants.

crate::named_enum! {
    /// The names are stored with attempts, so they never change.
    pub enum Cause {
        /// The request for an OAuth token failed, so nothing was sent to the endpoint.
        TokenRequest = "token_request",
        /// The endpoint closed a kept connection as the request left.
        StaleConnection = "stale_connection",
        MalformedAnswer = "malformed_answer",
        NotTls = "not_tls",
        HandshakeCut = "tls_handshake_cut",
        NoSharedProtocol = "tls_no_shared_protocol",
        NoSharedCipher = "tls_no_shared_cipher",
        ClientCertificateRequired = "client_certificate_required",
        CertificateExpired = "certificate_expired",
        CertificateNotYetValid = "certificate_not_yet_valid",
        CertificateUntrusted = "certificate_untrusted",
        CertificateMisnamed = "certificate_misnamed",
        CertificateInvalid = "certificate_invalid",
    }
}

impl Cause {
    /// What went wrong, in words that continue a sentence.
    pub fn explanation(self) -> &'static str {
        match self {
            Self::TokenRequest => "the request for an OAuth token failed, so nothing was sent to the endpoint",
            Self::StaleConnection => "the endpoint closed a kept connection as the request left",
            Self::MalformedAnswer => "the server's answer could not be read as HTTP",
            Self::NotTls => "the server answered without TLS",
            Self::HandshakeCut => "the server closed or reset the connection during the TLS handshake",
            Self::NoSharedProtocol => "the server speaks neither TLS 1.2 nor TLS 1.3",
            Self::NoSharedCipher => "the server refused the TLS handshake, most likely for want of a shared cipher",
            Self::ClientCertificateRequired => "the server asks for a TLS client certificate",
            Self::CertificateExpired => "the server's TLS certificate has expired",
            Self::CertificateNotYetValid => "the server's TLS certificate is not valid yet",
            Self::CertificateUntrusted => "the server's TLS certificate does not come from a trusted authority",
            Self::CertificateMisnamed => "the server has no TLS certificate for the URL's host name",
            Self::CertificateInvalid => "the server's TLS certificate is damaged, or of a kind that is not accepted",
        }
    }

    /// What to do about it, as a sentence.
    pub fn fix(self) -> &'static str {
        match self {
            Self::TokenRequest => "Check the token URL and the client's id and secret, and that the issuer is up.",
            Self::StaleConnection => "Let the endpoint keep idle connections open for at least two seconds.",
            Self::MalformedAnswer => {
                "Answer with an HTTP/1.1 status line and at most one Content-Length, which must be a number."
            }
            Self::NotTls => "Check the URL's port, and that the server has TLS switched on there.",
            Self::HandshakeCut => {
                "Check that no firewall cuts the connection, and that the server offers TLS 1.3, or TLS 1.2 with \
                 ECDHE and an AES-GCM or ChaCha20 cipher."
            }
            Self::NoSharedProtocol => "Switch on TLS 1.2 or TLS 1.3 on the server.",
            Self::NoSharedCipher => {
                "Offer TLS 1.3, or TLS 1.2 with ECDHE and an AES-GCM or ChaCha20 cipher (CBC ciphers and RSA key \
                 exchange are not accepted), and do not require a client certificate."
            }
            Self::ClientCertificateRequired => {
                "Let this URL be reached without a client certificate, and verify each request's signature."
            }
            Self::CertificateExpired => "Renew the certificate.",
            Self::CertificateNotYetValid => "Install a certificate that is valid now.",
            Self::CertificateUntrusted => {
                "Use a certificate from a public authority, and send its intermediate certificates with it."
            }
            Self::CertificateMisnamed => {
                "Correct the URL, or add its host to the certificate's subject alternative names."
            }
            Self::CertificateInvalid => {
                "Install a server certificate signed with SHA-256 or better, whose key is RSA of at least 2048 bits, \
                 P-256 or P-384."
            }
        }
    }
}
