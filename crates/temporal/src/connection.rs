//! Reaching Temporal, with the variables and profiles that its own tools read.

use std::fmt;
use std::time::Duration;

use crate::Error;
use crate::objects::Objects;
use flowstate_tasks::innermost;
use temporalio_client::ConnectionOptions;
use temporalio_common::envconfig::{LoadClientConfigProfileOptions, load_client_config_profile};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);

/// What flags say of where Temporal is. Each wins over its `TEMPORAL_*` variable, which wins over the profile.
#[derive(Clone, Debug, Default)]
pub struct Target {
    /// Its host and port.
    pub address: Option<String>,
    /// The namespace.
    pub namespace: Option<String>,
    /// A profile of `temporal.toml`.
    pub profile: Option<String>,
    /// Where large values go: `s3://BUCKET/PREFIX`, or a folder.
    pub object_store: Option<String>,
}

/// A connection to Temporal. It is made again whenever it breaks.
#[derive(Clone)]
pub struct Connection {
    pub(crate) grpc: temporalio_client::Connection,
    pub(crate) namespace: String,
    pub(crate) objects: Objects,
    address: String,
}

impl Connection {
    /// Connects, or says why that failed.
    pub async fn open(target: Target) -> Result<Self, Error> {
        let unusable = |error| Error::Settings(innermost(&error));
        let lookup = LoadClientConfigProfileOptions::builder().maybe_config_file_profile(target.profile).build();
        let mut profile = load_client_config_profile(lookup, None).map_err(unusable)?;
        if profile.codec.as_ref().is_some_and(|codec| codec.endpoint.is_some()) {
            return Err(Error::Codec);
        }
        profile.address = target.address.or(profile.address);
        let namespace = target.namespace.or(profile.namespace.clone()).unwrap_or_else(|| "default".into());
        let mut options = ConnectionOptions::try_from(profile).map_err(unusable)?;
        options.identity = format!("flow-{}", uuid::Uuid::new_v4().simple());
        options.connect_timeout = Some(CONNECT_TIMEOUT);
        let address = options.target.origin().ascii_serialization();
        let grpc = temporalio_client::Connection::connect(options)
            .await
            .map_err(|error| Error::Unreachable { address: address.clone(), cause: innermost(&error) })?;
        let objects = match &target.object_store {
            Some(place) => Objects::open(place).await?,
            None => Objects::default(),
        };
        Ok(Self { grpc, namespace, objects, address })
    }
}

impl fmt::Display for Connection {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Temporal at {}, namespace {}", self.address, self.namespace)
    }
}
