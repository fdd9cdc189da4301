//! A stand-in for a server of Flowstate in Go: our own service, blind to the fields that we added, and with that
//! server's stricter rules. It redacts nothing.

use std::sync::Arc;

use flowstate_api::descriptor::{self, Kind, Message, Shape};
use flowstate_api::{Code, Status, WorkflowService, json, pb, wire};
use flowstate_engine::Identity;
use flowstate_service::{Caller, Service};
use flowstate_sqlite::{Config, Duty, Settings, Store};
use flowstate_tasks::{EgressPolicy, Tasks};
use serde_json::Value;
use tokio::runtime::Builder;

use super::stub::{Call, Stub, refusal, success};

/// Our own fields are numbered from here.
pub(super) const FIRST_ADDED: u32 = 100;

pub(super) fn start() -> Stub {
    let runtime = Builder::new_multi_thread().worker_threads(1).enable_all().build().unwrap();
    let (folder, tasks) = (tempfile::tempdir().unwrap(), Tasks::new(EgressPolicy::deny_all()));
    let (path, service) = (folder.path().join("go.db"), Service::new(tasks.catalogs().clone()));
    let config = Config { path, tasks, settings: Settings::deployment(), duty: Duty::All, report: Arc::new(drop) };
    let store = runtime.block_on(async { Store::open(config) }).unwrap();
    let service = service.durable(Arc::new(store), Caller { identity: Identity::local(), local: false });
    Stub::start(move |call| {
        let _kept = &folder;
        runtime.block_on(answer(&service, call)).unwrap_or_else(|status| refusal(&status))
    })
}

macro_rules! answer {
    ($($name:literal => $method:ident($request:ident) -> $response:ident;)*) => {
        async fn answer(service: &Service, call: &Call) -> Result<Vec<u8>, Status> {
            match call.method.as_str() {
                $($name => {
                    let response = service.$method(as_read(wire::decode(&call.body).unwrap())?).await?;
                    Ok(success(&json::from_json::<pb::$response>(&known_part(&response))?))
                })*
                other => panic!("{other} is no RPC"),
            }
        }
    };
}

flowstate_api::rpcs!(answer);

fn as_read<M: pb::Message + pb::MessageName>(request: M) -> Result<M, Status> {
    let mut request = known_part(&request);
    let (text, is_get) = (request.to_string(), descriptor::of::<M>().is::<pb::GetRequest>());
    let lacks = |part: &str, field: &str| text.matches(part).count() > text.matches(field).count();
    if text.contains(r#""payload":{}"#)
        || lacks(r#""forEach""#, r#""iterator""#)
        || lacks(r#""retry""#, r#""backoffCoefficient""#)
    {
        return Err(Status::new(Code::InvalidArgument, "a field breaks its rule"));
    }
    if is_get {
        request["revealSensitive"] = true.into();
    }
    Ok(json::from_json(&request)?)
}

fn known_part<M: pb::Message + pb::MessageName>(message: &M) -> Value {
    let mut document = json::to_sparse_json(message);
    strip(descriptor::of::<M>(), &mut document);
    document
}

fn strip(message: &Message, document: &mut Value) {
    let fields = document.as_object_mut().unwrap();
    fields.retain(|name, _| message.field(name).unwrap().number < FIRST_ADDED);
    for (name, value) in fields {
        let field = message.field(name).unwrap();
        let Kind::Message(inner) = field.kind() else { continue };
        match field.shape {
            Shape::Single => strip(inner, value),
            Shape::List => value.as_array_mut().unwrap().iter_mut().for_each(|item| strip(inner, item)),
            Shape::Map(_) => value.as_object_mut().unwrap().values_mut().for_each(|item| strip(inner, item)),
        }
    }
}
