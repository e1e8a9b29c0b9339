//! What is known about a failure beyond its class. All of it is safe to show to merchants.

crate::named_enum! {
    pub enum Cause {
        /// The request for an OAuth token failed, so nothing was sent to the endpoint.
        TokenRequest = "token_request",
        /// The endpoint closed a kept connection as the request left.
        StaleConnection = "stale_connection",
    }
}

impl Cause {
    /// What went wrong, in words that continue a sentence.
    pub fn explanation(self) -> &'static str {
        match self {
            Self::TokenRequest => "the request for an OAuth token failed, so nothing was sent to the endpoint",
            Self::StaleConnection => "the endpoint closed a kept connection as the request left",
        }
    }

    /// What to do about it, as a sentence.
    pub fn fix(self) -> &'static str {
        match self {
            Self::TokenRequest => "Check the token URL and the client's id and secret, and that the issuer is up.",
            Self::StaleConnection => "Let the endpoint keep idle connections open for at least two seconds.",
        }
    }
}
