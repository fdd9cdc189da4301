//! Why Temporal cannot be used.

/// Why a connection or a worker cannot be had, or has failed.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// The environment or Temporal's configuration file is at fault.
    #[error("cannot use the settings for Temporal: {0}; check the TEMPORAL_* variables")]
    Settings(String),
    /// A payload codec is configured.
    #[error("this build cannot use a payload codec; unset TEMPORAL_CODEC_ENDPOINT, or the profile's `codec`")]
    Codec,
    /// Nothing answered.
    #[error("cannot reach Temporal at {address}: {cause}; check that it is up, its address, and TEMPORAL_TLS")]
    Unreachable {
        /// Where it was looked for.
        address: String,
        /// Why it was not found.
        cause: String,
    },
    /// The object store cannot be written or read.
    #[error("cannot use the object store {place}: {cause}; check --object-store, and for S3 the AWS_* variables")]
    Objects {
        /// As it was named.
        place: String,
        /// Why not.
        cause: String,
    },
    /// The namespace cannot be used.
    #[error("{0}; create the namespace, or name another")]
    Namespace(String),
    /// The worker could not start, go on, or replay a history.
    #[error("{0}")]
    Worker(String),
}
