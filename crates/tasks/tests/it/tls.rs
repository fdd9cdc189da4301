use std::convert::Infallible;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use flowstate_engine::ErrorKind::{PolicyDenied, Upstream};
use flowstate_tasks::Network;
use hyper::server::conn::http2;
use hyper::service::service_fn;
use hyper::{Request, Response};
use hyper_util::rt::{TokioExecutor, TokioIo};
use rustls::crypto::aws_lc_rs::default_provider;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use rustls::version::{TLS12, TLS13};
use rustls::{ServerConfig, SupportedProtocolVersion};
use tokio::net::TcpListener;
use tokio_rustls::TlsAcceptor;

use crate::harness::{LOOPBACK, assert_fails, attempt, body, http, network, tasks, tasks_on};
use crate::server::{Answer, Server, redirect, reply};

/// A self-signed certificate for `api.test` and 127.0.0.1.
pub(crate) struct Certificate {
    der: CertificateDer<'static>,
    key: PrivateKeyDer<'static>,
}

impl Certificate {
    pub(crate) fn new() -> Self {
        let made = rcgen::generate_simple_self_signed(["api.test".into(), "127.0.0.1".into()]).unwrap();
        Self { der: made.cert.der().clone(), key: made.signing_key.serialize_der().try_into().unwrap() }
    }

    pub(crate) fn trusted(&self) -> Network {
        let der = self.der.clone();
        network().with_roots(move || vec![der.clone()])
    }

    pub(crate) async fn serve(&self, answer: Answer) -> Arc<Server> {
        Server::start(Some(self.acceptor(&TLS13, "http/1.1")), move |_| answer.clone()).await
    }

    pub(crate) fn acceptor(&self, version: &'static SupportedProtocolVersion, protocol: &str) -> TlsAcceptor {
        let mut config = ServerConfig::builder_with_provider(default_provider().into())
            .with_protocol_versions(&[version])
            .unwrap()
            .with_no_client_auth()
            .with_single_cert(vec![self.der.clone()], self.key.clone_key())
            .unwrap();
        config.alpn_protocols = vec![protocol.into()];
        Arc::new(config).into()
    }
}

#[tokio::test]
async fn roots_load_once_and_only_for_https() {
    let certificate = Certificate::new();
    let plain = Server::ok().await;
    let secure = certificate.serve(reply(200, &[], "safe")).await;
    let loads = Arc::new(AtomicUsize::new(0));
    let counted = loads.clone();
    let load = move || {
        counted.fetch_add(1, Ordering::SeqCst);
        vec![certificate.der.clone()]
    };
    let tasks = tasks_on(LOOPBACK, network().with_roots(load));
    assert_eq!(body(attempt(&tasks, &http(&plain.url("/"), "")).await), "ok");
    assert_eq!(loads.load(Ordering::SeqCst), 0);
    for origin in ["https://api.test", "https://api.test.", "https://127.0.0.1"] {
        assert_eq!(body(attempt(&tasks, &http(&secure.at(origin, "/"), "")).await), "safe");
    }
    assert_eq!(loads.load(Ordering::SeqCst), 1);
}

#[tokio::test]
async fn the_connection_that_chose_http1_carries_the_requests() {
    let certificate = Certificate::new();
    let server = certificate.serve(reply(200, &[], "ok")).await;
    let tasks = tasks_on(LOOPBACK, certificate.trusted());
    assert_eq!(body(attempt(&tasks, &http(&server.at("https://api.test", "/"), "")).await), "ok");
    assert_eq!(server.connections(), 1);
}

#[tokio::test]
async fn an_unproven_server_gets_no_request() {
    let certificate = Certificate::new();
    let server = certificate.serve(reply(200, &[], "")).await;
    let cases = [(Certificate::new().trusted(), "https://api.test"), (certificate.trusted(), "https://other.test")];
    for (network, origin) in cases {
        for inputs in ["", "'method': 'POST'"] {
            let outcome = attempt(&tasks_on(LOOPBACK, network.clone()), &http(&server.at(origin, "/"), inputs)).await;
            assert_fails(outcome, Upstream, "invalid peer certificate");
        }
    }
    let request = http(&server.at("https://api.test", "/"), "'method': 'POST'");
    assert_fails(attempt(&tasks(LOOPBACK), &request).await, Upstream, "no CA certificates; install them");
    assert!(server.received().is_empty());
}

#[tokio::test]
async fn the_minimum_version_holds() {
    let certificate = Certificate::new();
    let cases =
        [(&TLS12, "", true), (&TLS12, "min_tls_version: '1.3'", false), (&TLS13, "min_tls_version: '1.3'", true)];
    for (version, setting, connects) in cases {
        let server = Server::start(Some(certificate.acceptor(version, "http/1.1")), |_| reply(200, &[], "")).await;
        let tasks = tasks_on(&format!("{LOOPBACK}, {setting}"), certificate.trusted());
        let outcome = attempt(&tasks, &http(&server.at("https://api.test", "/"), "")).await;
        assert_eq!(outcome.is_ok(), connects, "{version:?} {setting}: {outcome:?}");
    }
}

#[tokio::test]
async fn https_never_redirects_to_http() {
    let certificate = Certificate::new();
    let plain = Server::ok().await;
    let secure = certificate.serve(redirect(302, &plain.url("/"))).await;
    let outcome =
        attempt(&tasks_on(LOOPBACK, certificate.trusted()), &http(&secure.at("https://api.test", "/"), "")).await;
    assert_fails(outcome, PolicyDenied, "(redirect: https may not redirect to http)");
    assert_eq!(plain.connections(), 0);
}

#[tokio::test]
async fn a_body_may_end_with_a_bare_close_unless_it_was_cut() {
    let certificate = Certificate::new();
    let get = async |response: &str| {
        let server = certificate.serve(Answer::SendAndClose(response.into())).await;
        attempt(&tasks_on(LOOPBACK, certificate.trusted()), &http(&server.at("https://api.test", "/"), "")).await
    };
    assert_eq!(body(get("HTTP/1.1 200 X\r\n\r\nall").await), "all");
    assert_fails(get("HTTP/1.1 200 X\r\nContent-Length: 9\r\n\r\ncut").await, Upstream, "end of file");
}

#[tokio::test]
async fn http2_is_spoken_where_it_is_offered() {
    let certificate = Certificate::new();
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let tls = certificate.acceptor(&TLS13, "h2");
    let url = format!("https://api.test:{}/", listener.local_addr().unwrap().port());
    tokio::spawn(async move {
        while let Ok((stream, _)) = listener.accept().await {
            let answer = service_fn(async |request: Request<_>| {
                Ok::<_, Infallible>(Response::new(format!("{:?}", request.version())))
            });
            let stream = TokioIo::new(tls.accept(stream).await.unwrap());
            tokio::spawn(http2::Builder::new(TokioExecutor::new()).serve_connection(stream, answer));
        }
    });
    for settings in [LOOPBACK, "allow_loopback: true, deny: [\"ip == ''\"]"] {
        let tasks = tasks_on(settings, certificate.trusted());
        let request = http(&url, "'method': 'POST', 'body': 'x'");
        let outcomes = futures_util::future::join_all((0..8).map(|_| attempt(&tasks, &request))).await;
        assert_eq!(outcomes.into_iter().map(body).collect::<Vec<_>>(), ["HTTP/2.0"; 8]);
    }
}

#[tokio::test]
async fn a_handshake_that_never_ends_is_given_up() {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let request = http(&format!("https://{}/", listener.local_addr().unwrap()), "'method': 'POST'");
    let tasks = tasks_on(LOOPBACK, Certificate::new().trusted());
    let (outcome, _held_open) = tokio::join!(attempt(&tasks, &request), async {
        let (stream, _) = listener.accept().await.unwrap();
        stream.peek(&mut [0]).await.unwrap();
        tokio::time::pause();
        stream
    });
    assert_fails(outcome, Upstream, "TLS handshake with 127.0.0.1: timed out after 10s");
}
