//! The object store. A large payload is kept there, and the history holds only its digest.

use std::path::Path;
use std::sync::Arc;

use flowstate_api::{Code, Status};
use flowstate_tasks::files::private_folder;
use flowstate_tasks::innermost;
use futures_util::future::BoxFuture;
use object_store::aws::AmazonS3Builder;
use object_store::local::LocalFileSystem;
use object_store::prefix::PrefixStore;
use object_store::{ObjectStore, ObjectStoreExt};
use sha2::{Digest, Sha256};
use temporalio_common::data_converters::PayloadConversionError;
use temporalio_common::payload_visitor::{AsyncPayloadVisitor, PayloadField, PayloadFieldData, PayloadVisitable};

use crate::Error;
use crate::payloads::{FORMAT_KEY, MAX_INLINE_BYTES, OBJECT_KEY};
use crate::protos::common::Payload;

/// Without a store, it leaves every payload as it is.
#[derive(Clone, Default)]
pub(crate) struct Objects(Option<Arc<dyn ObjectStore>>);

impl Objects {
    /// Opens `s3://BUCKET/PREFIX` or a folder, and checks that it can be written and read.
    pub(crate) async fn open(place: &str) -> Result<Self, Error> {
        let unusable = |cause: String| Error::Objects { place: place.into(), cause };
        let store: Arc<dyn ObjectStore> = match place.split_once("://") {
            Some(("s3", rest)) => {
                let (bucket, prefix) = rest.split_once('/').unwrap_or((rest, ""));
                let s3 = AmazonS3Builder::from_env().with_bucket_name(bucket).build();
                Arc::new(PrefixStore::new(s3.map_err(|error| unusable(innermost(&error)))?, prefix))
            }
            Some(_) => return Err(unusable("it is neither s3://BUCKET nor a folder".into())),
            None => {
                let path = Path::new(place);
                let folder = private_folder(path)
                    .and_then(|()| path.canonicalize())
                    .map_err(|error| unusable(error.to_string()))?;
                let files = LocalFileSystem::new_with_prefix(folder).map_err(|error| unusable(innermost(&error)))?;
                Arc::new(files.with_fsync(true))
            }
        };
        let probe = "probe".into();
        store.put(&probe, "flowstate".into()).await.map_err(|error| unusable(innermost(&error)))?;
        store.get(&probe).await.map_err(|error| unusable(innermost(&error)))?;
        Ok(Self(Some(store)))
    }

    pub(crate) fn is_set(&self) -> bool {
        self.0.is_some()
    }

    /// Moves the large payloads of `message` to the store.
    pub(crate) async fn put_all(&self, message: &mut impl PayloadVisitable) -> Result<(), Status> {
        self.visit(message, Direction::Put).await
    }

    /// Brings back the payloads of `message` that are in the store.
    pub(crate) async fn fetch_all(&self, message: &mut impl PayloadVisitable) -> Result<(), Status> {
        self.visit(message, Direction::Fetch).await
    }

    async fn visit(&self, message: &mut impl PayloadVisitable, direction: Direction) -> Result<(), Status> {
        let mut visitor = Visitor { objects: self, direction, outcome: Ok(()) };
        if self.is_set() {
            let _faults_are_in_the_outcome = message.visit_payloads_mut(&mut visitor).await;
        }
        visitor.outcome
    }

    /// Moves `payload` to the store if it is ours, and has over `most` bytes.
    pub(crate) async fn put(&self, payload: &mut Payload, most: usize) -> Result<(), Status> {
        let is_large = payload.data.len() > most && payload.metadata.contains_key(FORMAT_KEY);
        let Some(store) = self.0.as_ref().filter(|_| is_large) else { return Ok(()) };
        let name = hex::encode(Sha256::digest(&payload.data));
        store.put(&name.as_str().into(), payload.data.clone().into()).await.map_err(|error| unavailable(&error))?;
        payload.data = Vec::new();
        payload.metadata.insert(OBJECT_KEY.into(), name.into());
        Ok(())
    }

    pub(crate) async fn fetch(&self, payload: &mut Payload) -> Result<(), Status> {
        let Some((store, name)) = self.0.as_ref().zip(payload.metadata.get(OBJECT_KEY)) else { return Ok(()) };
        let name = String::from_utf8_lossy(name).into_owned();
        let lost = || {
            let message =
                format!("the object {name} is missing or damaged; check --object-store, or restore it from a backup");
            Status::new(Code::FailedPrecondition, message)
        };
        let bytes = match async { store.get(&name.as_str().into()).await?.bytes().await }.await {
            Err(object_store::Error::NotFound { .. }) => return Err(lost()),
            read => read.map_err(|error| unavailable(&error))?,
        };
        if hex::encode(Sha256::digest(&bytes)) != name {
            return Err(lost());
        }
        payload.data = bytes.into();
        payload.metadata.remove(OBJECT_KEY);
        Ok(())
    }
}

/// The cause can name the store's hosts, so it goes to the log and not to the caller.
fn unavailable(error: &object_store::Error) -> Status {
    tracing::warn!(cause = innermost(error), "a call to the object store failed");
    Status::new(Code::Unavailable, "the object store is unavailable; try again shortly")
}

#[derive(Clone, Copy)]
enum Direction {
    Put,
    Fetch,
}

struct Visitor<'a> {
    objects: &'a Objects,
    direction: Direction,
    outcome: Result<(), Status>,
}

impl AsyncPayloadVisitor for Visitor<'_> {
    fn visit<'a>(&'a mut self, field: PayloadField<'a>) -> BoxFuture<'a, Result<(), PayloadConversionError>> {
        let payloads = match field.data {
            PayloadFieldData::Single(payload) => std::slice::from_mut(payload),
            PayloadFieldData::Repeated(payloads) => payloads,
            PayloadFieldData::Payloads(message) => &mut message.payloads,
        };
        Box::pin(async move {
            for payload in payloads {
                match self.direction {
                    _ if self.outcome.is_err() => break,
                    Direction::Put => self.outcome = self.objects.put(payload, MAX_INLINE_BYTES).await,
                    Direction::Fetch => self.outcome = self.objects.fetch(payload).await,
                }
            }
            Ok(())
        })
    }
}
