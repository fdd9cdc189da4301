//! A small service over Connect and gRPC, whose methods are each one request and one answer.

use axum::Router;
use axum::body::{Body, Bytes};
use axum::extract::Request;
use axum::routing::post;
use connectrpc::dispatcher::{
    RequestStream, StreamingResult, UnaryResult, unimplemented_streaming, unimplemented_unary,
};
use connectrpc::{CodecFormat, ConnectRpcService, Dispatcher, MethodDescriptor, Payload, RequestContext};
use flowstate_api::{Code, Status, quoted};
use flowstate_service::Caller;
use http_body_util::Full;
use tower::ServiceExt;

use crate::read_body;
use crate::refusal::connect_error;

const MAX_BODY_BYTES: usize = 256 << 10;

/// One request.
pub(super) struct Call {
    pub(super) method: String,
    pub(super) body: Bytes,
    pub(super) format: CodecFormat,
    /// Set if somebody has signed in.
    pub(super) caller: Option<Caller>,
}

impl Call {
    pub(super) fn unknown(&self) -> Status {
        Status::new(Code::Unimplemented, format!("this service has no method {}", quoted(&self.method)))
    }
}

/// Takes only POST, so that nothing which follows a link can make a call.
pub(super) fn routes<F, A>(service: &str, answer: F) -> Router
where
    F: Fn(Call) -> A + Send + Sync + 'static,
    A: Future<Output = Result<Vec<u8>, Status>> + Send + 'static,
{
    let limits =
        connectrpc::Limits::default().with_max_request_body_size(MAX_BODY_BYTES).with_max_message_size(MAX_BODY_BYTES);
    let framing = ConnectRpcService::new(Methods(answer)).with_limits(limits);
    let handle = move |request: Request| async move {
        let (head, body) = request.into_parts();
        let body = match read_body(&head, body, MAX_BODY_BYTES).await {
            Ok(body) => body,
            Err(refusal) => return refusal.answer(&head),
        };
        let Ok(response) = framing.oneshot(Request::from_parts(head, Full::new(body))).await;
        response.map(Body::new)
    };
    Router::new().route(&format!("/{service}/{{method}}"), post(handle))
}

struct Methods<F>(F);

impl<F, A> Dispatcher for Methods<F>
where
    F: Fn(Call) -> A + Send + Sync + 'static,
    A: Future<Output = Result<Vec<u8>, Status>> + Send + 'static,
{
    fn lookup(&self, _: &str) -> Option<MethodDescriptor> {
        Some(MethodDescriptor::unary(false))
    }

    fn call_unary(&self, path: &str, context: RequestContext, request: Payload, format: CodecFormat) -> UnaryResult {
        let method = path.rsplit('/').next().unwrap_or_default().into();
        let caller = context.extensions().get().cloned();
        let answer = self.0(Call { method, body: request.bytes().clone(), format, caller });
        Box::pin(async move { Ok(connectrpc::Response::new(Bytes::from(answer.await.map_err(connect_error)?).into())) })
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
