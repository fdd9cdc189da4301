//! One unary call: Connect, in binary protobuf.

use std::time::Duration;

use connectrpc::{ConnectError, ErrorCode};
use flowstate_api::Refusal;
use flowstate_api::pb::{Message, MessageName};
use flowstate_api::{Code, Status, descriptor, wire};
use flowstate_tasks::{cause_of, describe, innermost};
use http::header::{AUTHORIZATION, CONTENT_TYPE};
use http::{Response, StatusCode};
use http_body_util::{BodyExt, LengthLimitError, Limited};
use reqwest::redirect::Policy;
use reqwest::{Certificate, Identity, RequestBuilder};

use super::{ServerUrl, Token};

/// For a whole call, beside the time that it asks the server to wait.
const CALL_TIMEOUT: Duration = Duration::from_secs(30);
const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);
const MAX_ANSWER_BYTES: usize = 512 << 20;
/// The most that is kept of the text of a server's error.
const MAX_ERROR_BYTES: usize = 64 << 10;

const PROTO: &str = "application/proto";

/// What a client trusts and presents. The default is the machine's authorities, and no certificate.
#[derive(Default)]
pub struct ClientTls {
    roots: Option<Vec<Certificate>>,
    identity: Option<Identity>,
}

impl ClientTls {
    /// Trusts the certificates in `pem`, in place of the machine's.
    pub fn trust(&mut self, pem: &str) -> Result<(), &'static str> {
        let roots = Certificate::from_pem_bundle(pem.as_bytes()).ok().filter(|roots| !roots.is_empty());
        self.roots = Some(roots.ok_or("it holds no certificate; give one or more in PEM form")?);
        Ok(())
    }

    /// Presents this certificate chain to a server that asks for one.
    pub fn present(&mut self, chain: &str, key: &str) -> Result<(), &'static str> {
        let identity = Identity::from_pem(format!("{chain}\n{key}").as_bytes());
        self.identity = Some(identity.map_err(|_| "give a certificate and its unencrypted private key, in PEM form")?);
        Ok(())
    }
}

/// A fault in a client's settings that a failed call points to.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Misconfigured {
    /// Nothing answers at the address.
    NobodyThere,
    /// The server's certificate is not trusted.
    Untrusted,
    /// The address has `https`, and the server does not speak TLS.
    NeedsHttp,
    /// The address has `http`, and what answered is not HTTP.
    NeedsHttps,
    /// The address redirects.
    Redirected,
    /// Something in front of the server forbids the call.
    Forbidden,
    /// What answered is another service.
    OtherService,
    /// The server wants a token, and the client has none.
    NoToken,
}

/// Words the remedy for a fault, in terms of the caller's own settings.
pub(super) type Advice = fn(Misconfigured) -> &'static str;

pub(super) struct Transport {
    advice: Advice,
    pub(super) url: ServerUrl,
    token: Option<Token>,
    http: reqwest::Client,
}

impl Transport {
    pub(super) fn new(url: ServerUrl, token: Option<Token>, tls: &ClientTls, advice: Advice) -> Result<Self, Refusal> {
        let mut http = reqwest::Client::builder()
            .user_agent(concat!("flowstate/", env!("CARGO_PKG_VERSION")))
            .redirect(Policy::none())
            .connect_timeout(CONNECT_TIMEOUT);
        if url.is_loopback() {
            http = http.no_proxy();
        }
        // Plain HTTP needs none of the machine's certificates, which are slow to load and may be missing.
        if let Some(roots) = tls.roots.clone().or_else(|| (!url.is_secure()).then(Vec::new)) {
            http = http.tls_certs_only(roots);
        }
        if let Some(identity) = tls.identity.clone() {
            http = http.identity(identity);
        }
        let http = http.build().map_err(|error| format!("cannot set up TLS for {url}: {}", describe(&error)))?;
        Ok(Self { advice, url, token, http })
    }

    pub(super) async fn call<A: Message + MessageName>(
        &self,
        method: &str,
        request: &impl Message,
    ) -> Result<A, Status> {
        self.call_waiting(method, request, Duration::ZERO).await
    }

    /// A call that asks the server to wait this long.
    pub(super) async fn call_waiting<A: Message + MessageName>(
        &self,
        method: &str,
        request: &impl Message,
        wait: Duration,
    ) -> Result<A, Status> {
        let mut post = self.post(descriptor::SERVICE, method, request);
        if let Some(token) = &self.token {
            post = post.header(AUTHORIZATION, token.header(self).await?);
        }
        self.send(method, post, CALL_TIMEOUT + wait).await
    }

    /// A call of `SignInService`, which takes no token.
    pub(super) async fn sign_in<A: Message + MessageName>(
        &self,
        method: &str,
        request: &impl Message,
    ) -> Result<A, Status> {
        self.send(method, self.post("sign-in/flowstate.v1.SignInService", method, request), CALL_TIMEOUT).await
    }

    fn post(&self, service: &str, method: &str, request: &impl Message) -> RequestBuilder {
        let post = self.http.post(format!("{}/{service}/{method}", self.url));
        post.header(CONTENT_TYPE, PROTO).header("connect-protocol-version", "1").body(request.encode_to_vec())
    }

    async fn send<A: Message + MessageName>(
        &self,
        method: &str,
        post: RequestBuilder,
        limit: Duration,
    ) -> Result<A, Status> {
        let late = |_| self.unanswered(Code::DeadlineExceeded, method, &format!("{}s passed", limit.as_secs()));
        let response = tokio::time::timeout(limit, self.exchange(method, post)).await.map_err(late)??;
        let is_proto =
            response.headers().get(CONTENT_TYPE).is_some_and(|given| given.as_bytes().starts_with(PROTO.as_bytes()));
        match response.status() {
            StatusCode::OK if is_proto => wire::decode(response.body())
                .map_err(|error| self.unanswered(Code::Internal, method, &error.to_string())),
            status => Err(match serde_json::from_slice(response.body()) {
                Ok(error) if status != StatusCode::OK => self.refusal(method, error),
                _ => self.stranger(method, status),
            }),
        }
    }

    async fn exchange(&self, method: &str, post: RequestBuilder) -> Result<Response<hyper::body::Bytes>, Status> {
        let response = post.send().await.map_err(|error| self.unsent(method, &error))?;
        let (head, body) = Response::from(response).into_parts();
        match Limited::new(body, MAX_ANSWER_BYTES).collect().await {
            Ok(body) => Ok(Response::from_parts(head, body.to_bytes())),
            Err(error) if error.is::<LengthLimitError>() => {
                let cause = format!("the answer is over the limit of {MAX_ANSWER_BYTES} bytes");
                Err(self.unanswered(Code::Internal, method, &cause))
            }
            Err(error) => Err(self.unanswered(Code::Unavailable, method, &innermost(&*error))),
        }
    }

    fn unsent(&self, method: &str, error: &reqwest::Error) -> Status {
        let cause = innermost(error);
        if !error.is_connect() {
            let is_not_http = cause_of::<hyper::Error>(error).is_some_and(hyper::Error::is_parse);
            let hint = if is_not_http { self.remedy(Misconfigured::NeedsHttps) } else { String::new() };
            return self.unanswered(Code::Unavailable, method, &format!("{cause}{hint}"));
        }
        let remedy = self.remedy(match cause_of(error) {
            Some(rustls::Error::InvalidCertificate(_)) => Misconfigured::Untrusted,
            Some(rustls::Error::InvalidMessage(_)) => Misconfigured::NeedsHttp,
            _ => Misconfigured::NobodyThere,
        });
        Status::new(Code::Unavailable, format!("cannot reach the server at {}: {cause}{remedy}", self.url))
    }

    fn remedy(&self, fault: Misconfigured) -> String {
        format!("; {}", (self.advice)(fault))
    }

    /// The error for a call that got no answer, although the request may have arrived.
    fn unanswered(&self, code: Code, method: &str, cause: &str) -> Status {
        let warning = effect_warning(method);
        Status::new(code, format!("the server at {} gave no answer to {method}: {cause}{warning}", self.url))
    }

    /// Something in front of the server answered, or the address is another service's.
    fn stranger(&self, method: &str, status: StatusCode) -> Status {
        let (code, remedy) = match status.as_u16() {
            300..=399 => (Code::FailedPrecondition, self.remedy(Misconfigured::Redirected)),
            401 => (Code::Unauthenticated, self.token_remedy()),
            403 => (Code::PermissionDenied, self.remedy(Misconfigured::Forbidden)),
            429 | 503 => (Code::Unavailable, "; try again later".into()),
            500 | 502 | 504 => (Code::Unavailable, effect_warning(method).into()),
            _ => (Code::Unimplemented, self.remedy(Misconfigured::OtherService)),
        };
        Status::new(
            code,
            format!("{} answered with HTTP {status}, and not as a Flowstate server does{remedy}", self.url),
        )
    }

    fn refusal(&self, method: &str, error: ConnectError) -> Status {
        let code = code_of(error.code);
        let mut message = error.message.unwrap_or_else(|| error.code.as_str().into());
        message.truncate(message.floor_char_boundary(MAX_ERROR_BYTES));
        if code == Code::Unauthenticated && descriptor::method(method).is_some() {
            message = format!("the server at {} refused the caller: {message}{}", self.url, self.token_remedy());
        }
        Status::new(code, message)
    }

    fn token_remedy(&self) -> String {
        match self.token {
            Some(_) => "; renew the token, and check its issuer and audience".into(),
            None => self.remedy(Misconfigured::NoToken),
        }
    }
}

fn effect_warning(method: &str) -> &'static str {
    match descriptor::method(method).is_none_or(|method| method.tool.read_only) {
        true => "",
        false => "; the call may have taken effect, so look before you repeat it",
    }
}

fn code_of(code: ErrorCode) -> Code {
    match code {
        ErrorCode::Canceled => Code::Canceled,
        ErrorCode::InvalidArgument | ErrorCode::OutOfRange => Code::InvalidArgument,
        ErrorCode::DeadlineExceeded => Code::DeadlineExceeded,
        ErrorCode::NotFound => Code::NotFound,
        ErrorCode::AlreadyExists => Code::AlreadyExists,
        ErrorCode::PermissionDenied => Code::PermissionDenied,
        ErrorCode::ResourceExhausted => Code::ResourceExhausted,
        ErrorCode::FailedPrecondition => Code::FailedPrecondition,
        ErrorCode::Unimplemented => Code::Unimplemented,
        ErrorCode::Unavailable | ErrorCode::Aborted => Code::Unavailable,
        ErrorCode::Unauthenticated => Code::Unauthenticated,
        _ => Code::Internal,
    }
}
