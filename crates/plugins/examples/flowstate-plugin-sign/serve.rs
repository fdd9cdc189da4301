//! The plugin's side of the protocol: the handshake, the token and the three calls.

use std::error::Error;
use std::fs::File;
use std::{env, io, process, thread};

use connectrpc::ConnectError;
use flowstate_api::pb::plugin::health_response::Status;
use flowstate_api::pb::plugin::{DescribeResponse, ExecuteRequest, ExecuteResponse, HealthResponse, PluginManifest};
use flowstate_api::pb::{self, Message};
use flowstate_api::{value, wire};
use flowstate_cel::Map;
use http::{Request, Response, StatusCode};
use http_body_util::{BodyExt, Full};
use hyper::body::{Bytes, Incoming};
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper_util::rt::TokioIo;
use tokio::net::UnixListener;

/// Serves tasks with `execute`, until the host goes away.
pub(crate) async fn serve<F>(manifest: PluginManifest, execute: fn(pb::Task) -> F) -> Result<(), Box<dyn Error>>
where
    F: Future<Output = Result<Map, ConnectError>> + Send + 'static,
{
    let setting = |name| {
        env::var(format!("FLOWSTATE_PLUGIN_{name}"))
            .map_err(|_| "this is a plugin; give its directory to flow --plugin-dir")
    };
    if !setting("PROTOCOL_VERSIONS")?.split(',').any(|version| version == "3") {
        return Err("this plugin speaks version 3 of the protocol, and the host does not".into());
    }
    let socket = setting("SOCKET")?;
    let token = setting("TOKEN")?;
    let mut host = File::open(format!("/dev/fd/{}", setting("HOST_FD")?))?;
    thread::spawn(move || {
        let _ends_when_the_host_does = io::copy(&mut host, &mut io::sink());
        process::exit(0)
    });

    let listener = UnixListener::bind(&socket)?;
    println!("FLOWSTATE-PLUGIN|1|3|unix|{socket}");
    loop {
        let (stream, _) = listener.accept().await?;
        let manifest = manifest.clone();
        let token = token.clone();
        tokio::spawn(async move {
            let service = service_fn(|request| async { respond(answer(request, &token, &manifest, execute).await) });
            http1::Builder::new().serve_connection(TokioIo::new(stream), service).await
        });
    }
}

async fn answer<F: Future<Output = Result<Map, ConnectError>>>(
    request: Request<Incoming>,
    token: &str,
    manifest: &PluginManifest,
    execute: fn(pb::Task) -> F,
) -> Result<Vec<u8>, ConnectError> {
    if request.headers().get("flowstate-plugin-token").is_none_or(|given| given != token) {
        return Err(ConnectError::permission_denied("the token is wrong"));
    }
    match request.uri().path().trim_start_matches("/flowstate.plugin.v1.") {
        "PluginService/Describe" => Ok(DescribeResponse { manifest: manifest.clone().into() }.encode_to_vec()),
        "PluginService/Health" => {
            Ok(HealthResponse { status: Status::STATUS_SERVING.into(), ..Default::default() }.encode_to_vec())
        }
        "TaskService/Execute" => {
            let body = request.collect().await.map_err(unreadable)?.to_bytes();
            let request: ExecuteRequest = wire::decode(&body).map_err(unreadable)?;
            let named_values = value::named(&execute(request.task.into_option().unwrap_or_default()).await?);
            let outputs = pb::node::Outputs { named_values }.into();
            Ok(ExecuteResponse { outputs, ..Default::default() }.encode_to_vec())
        }
        other => Err(ConnectError::unimplemented(other)),
    }
}

fn unreadable(error: impl Error) -> ConnectError {
    ConnectError::invalid_argument(error.to_string())
}

fn respond(answer: Result<Vec<u8>, ConnectError>) -> http::Result<Response<Full<Bytes>>> {
    let (status, content_type, body) = match answer {
        Ok(message) => (StatusCode::OK, "application/proto", message.into()),
        Err(error) => (error.http_status(), "application/json", error.to_json()),
    };
    Response::builder().status(status).header("content-type", content_type).body(Full::new(body))
}
