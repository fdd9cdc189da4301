//! `WorkflowService` over Connect, gRPC and gRPC-Web. `connectrpc` does the framing, and the schema's own codecs the rest.

use std::sync::{Arc, Mutex};

use axum::body::{Body, Bytes};
use axum::extract::{Request, State};
use axum::response::Response;
use axum::{Extension, Router};
use connectrpc::dispatcher::{
    RequestStream, StreamingResult, UnaryResult, unimplemented_streaming, unimplemented_unary,
};
use connectrpc::{CodecFormat, ConnectRpcService, Dispatcher, MethodDescriptor, Payload, Protocol, RequestContext};
use flowstate_api::{Code, Status, WorkflowService, descriptor, json, nearest, pb, quoted, wire};
use flowstate_service::Caller;
use flowstate_service::effort::MAX_BRIEF_BYTES;
use http::{HeaderMap, Method, StatusCode};
use http_body_util::Full;
use tower::ServiceExt;
use tracing::Instrument;

use crate::lock::lock;
use crate::refusal::{connect_error, note_refusal};
use crate::{HttpRefusal, Served, Services, read_body, telemetry};

/// The largest message, after any decompression.
const MAX_MESSAGE_BYTES: usize = 4 << 20;
/// With the five bytes that gRPC puts before it.
const MAX_BODY_BYTES: usize = MAX_MESSAGE_BYTES + 5;
/// gRPC sends an error's text in two headers, percent-encoded and in base64, and stock clients take 8 KiB of headers.
const MAX_GRPC_ERROR_BYTES: usize = 1600;

/// Passes the caller's service through `connectrpc` to `Methods`. If it is still here afterwards, `connectrpc` refused
/// the request.
type Handover = Arc<Mutex<Option<Served>>>;

#[derive(Clone)]
struct Rpc {
    services: Services,
    framing: ConnectRpcService<Methods>,
}

/// Answers every path that no other route has. It expects the [`Caller`] among a request's extensions.
pub(crate) fn routes(services: Services) -> Router {
    let limits = connectrpc::Limits::default()
        .with_max_request_body_size(MAX_BODY_BYTES)
        .with_max_message_size(MAX_MESSAGE_BYTES);
    let framing = ConnectRpcService::new(Methods).with_limits(limits);
    Router::new().fallback(answer).with_state(Rpc { services, framing })
}

async fn answer(State(rpc): State<Rpc>, Extension(caller): Extension<Caller>, request: Request) -> Response {
    let (mut head, body) = request.into_parts();
    let method = match method_at(head.uri.path().strip_prefix('/').unwrap_or_default()) {
        None => return no_such_method(head.uri.path()).answer(&head),
        Some(_) if head.method != Method::POST => return HttpRefusal::wrong_method("POST").answer(&head),
        Some(method) => method,
    };
    if Protocol::detect(&head.headers).is_none() {
        let message =
            "send `Content-Type: application/json`, or application/proto, application/grpc or application/grpc-web";
        let status = Status::new(Code::InvalidArgument, message);
        return HttpRefusal::new("content_type", StatusCode::UNSUPPORTED_MEDIA_TYPE, status).answer(&head);
    }
    let body = match read_body(&head, body, MAX_BODY_BYTES).await {
        Ok(body) => body,
        Err(refusal) => return refusal.answer(&head),
    };
    let is_brief = rpc.is_brief(method, &head.headers, &body);
    let span = telemetry::request_span(&head.uri.path()[1..], &head.headers);
    let handover = Handover::new(Some(rpc.services.of(caller.clone())).into());
    head.extensions.insert(handover.clone());
    let call = rpc.framing.oneshot(Request::from_parts(head.clone(), Full::new(body))).instrument(span);
    let Ok(response) = match is_brief {
        true => rpc.services.turns().take_once_long(&caller, method, call).await,
        false => rpc.services.turns().take(&caller, method, call).await,
    };
    if lock(&handover).is_some() {
        note_refusal(
            &head,
            "framing",
            "the message is badly framed or compressed, too large once unpacked, or already late",
        );
    }
    response.map(Body::new)
}

impl Rpc {
    /// Whether the call is quick enough for this thread. A compressed body never is, since it may hold a large message.
    fn is_brief(&self, method: &str, headers: &HeaderMap, body: &[u8]) -> bool {
        flowstate_api::descriptor::method(method).is_some_and(|method| method.serving.brief)
            && body.len() <= MAX_BRIEF_BYTES
            && ["content-encoding", "grpc-encoding"]
                .iter()
                .all(|name| headers.get(*name).is_none_or(|it| it == "identity"))
            && self.services.backend().is_brief()
    }
}

fn method_at(path: &str) -> Option<&'static str> {
    let name = path.strip_prefix(descriptor::SERVICE)?.strip_prefix('/')?;
    descriptor::method(name).map(|method| method.name.as_str())
}

fn no_such_method(path: &str) -> HttpRefusal {
    let names = descriptor::methods().iter().map(|method| method.name.as_str());
    let example = nearest(path.rsplit('/').next().unwrap_or_default(), names).unwrap_or("Run");
    let message = format!("nothing is at {}; an RPC's path is like /{}/{example}", quoted(path), descriptor::SERVICE);
    HttpRefusal::new("path", StatusCode::NOT_FOUND, Status::new(Code::Unimplemented, message))
}

/// Hands each message to the service in the [`Handover`] among its request's extensions.
struct Methods;

impl Dispatcher for Methods {
    fn lookup(&self, path: &str) -> Option<MethodDescriptor> {
        // Not idempotent in Connect's sense, which would let a link make the call with GET.
        method_at(path).map(|_| MethodDescriptor::unary(false))
    }

    fn call_unary(&self, path: &str, context: RequestContext, request: Payload, format: CodecFormat) -> UnaryResult {
        let service = context.extensions().get::<Handover>().and_then(|handover| lock(handover).take());
        let Some((method, service)) = method_at(path).zip(service) else {
            return unimplemented_unary(path);
        };
        Box::pin(async move {
            let answer = call(&service, method, request.bytes(), format).await;
            let answer = answer.map_err(|status| connect_error(fitted(status, context.protocol())))?;
            Ok(connectrpc::Response::new(Bytes::from(answer).into()))
        })
    }

    fn call_server_streaming(&self, path: &str, _: RequestContext, _: Bytes, _: CodecFormat) -> StreamingResult {
        unimplemented_streaming(path)
    }

    fn call_client_streaming(&self, path: &str, _: RequestContext, _: RequestStream, _: CodecFormat) -> UnaryResult {
        unimplemented_unary(path)
    }

    fn call_bidi_streaming(&self, path: &str, _: RequestContext, _: RequestStream, _: CodecFormat) -> StreamingResult {
        unimplemented_streaming(path)
    }
}

fn fitted(mut status: Status, protocol: Option<Protocol>) -> Status {
    if protocol != Some(Protocol::Connect) && status.message.len() > MAX_GRPC_ERROR_BYTES {
        let end = status.message.floor_char_boundary(MAX_GRPC_ERROR_BYTES);
        status.message.replace_range(end.., "...(cut short; Validate lists all the faults of a Flowfile)");
    }
    status
}

macro_rules! call {
    ($($name:literal => $method:ident($request:ident) -> $response:ident;)*) => {
        async fn call(service: &Served, method: &'static str, request: &[u8], format: CodecFormat) -> Result<Vec<u8>, Status> {
            let undecoded = |status| service.refuse_undecoded(method, status);
            match method {
                $($name => Ok(encode(&service.$method(decode(request, format).map_err(undecoded)?).await?, format)),)*
                _ => Err(crate::refusal::internal_error()),
            }
        }
    };
}

flowstate_api::rpcs!(call);

pub(crate) fn decode<M: pb::Message + pb::MessageName>(bytes: &[u8], format: CodecFormat) -> Result<M, Status> {
    let invalid = |reason: String| Status::new(Code::InvalidArgument, reason);
    if format != CodecFormat::Json {
        return wire::decode(bytes).map_err(|error| invalid(error.to_string()));
    }
    // `curl --data-binary @file` sends a file with the byte order mark that its editor gave it.
    let (text, _, false) = encoding_rs::UTF_8.decode(bytes) else {
        return Err(invalid("not valid JSON: the body is not UTF-8; send it as UTF-8".into()));
    };
    Ok(json::from_json(&json::parse(text.as_bytes())?)?)
}

pub(crate) fn encode<M: pb::Message + pb::MessageName>(message: &M, format: CodecFormat) -> Vec<u8> {
    match format {
        CodecFormat::Json => json::Document::of(message).sparse().to_string().into_bytes(),
        _ => message.encode_to_vec(),
    }
}
