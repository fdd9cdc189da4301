//! Why a server cannot be set up.

use std::io;

use crate::Address;

/// Why a server cannot be set up as asked.
#[derive(Debug, thiserror::Error)]
pub enum SetupError {
    /// Plain traffic would leave this machine.
    #[error("{0} can be reached from other machines, so it needs TLS")]
    NeedsTls(Address),
    /// Something else listens there.
    #[error("{0} is in use; stop what listens there, or choose another port")]
    AddressInUse(Address),
    /// The system refused the address.
    #[error("cannot listen on {0}: {1}; choose an address of this machine and a free port")]
    CannotListen(Address, io::Error),
    /// The certificate file has no certificate.
    #[error("it holds no certificate; it needs one or more `BEGIN CERTIFICATE` blocks")]
    NoCertificate,
    /// The key file has no key.
    #[error("it holds no private key; it needs one in PEM form, with no passphrase")]
    NoKey,
    /// The key is another certificate's.
    #[error("the key is not that of the first certificate; give a matching pair")]
    KeyMismatch,
    /// TLS refused the certificate or the key for another reason.
    #[error(transparent)]
    Tls(rustls::Error),
    /// A protected resource names no issuer.
    #[error("hosts must know where to get a token")]
    NoAuthorizationServer,
    /// A protected resource names an issuer that the auth policy does not trust for it.
    #[error(
        "{issuer} would issue tokens that this server refuses: the auth policy needs an OIDC entry with exactly that \
         `issuer`, and with {resource} among its `audiences`"
    )]
    UntrustedAuthorizationServer {
        /// The issuer.
        issuer: String,
        /// The resource's URL.
        resource: String,
    },
}
