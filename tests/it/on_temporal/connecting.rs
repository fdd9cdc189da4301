//! Flags, variables and profiles; TLS and API keys.

use std::sync::{Arc, Mutex};

use flowstate_testkit::temporal::DevServer;
use hyper::body::Incoming;
use hyper::{Request, client, server, service};
use hyper_util::rt::{TokioExecutor, TokioIo};
use rustls::pki_types::PrivateKeyDer;
use rustls::server::WebPkiClientVerifier;
use rustls::{RootCertStore, ServerConfig};
use tokio::net::{TcpListener, TcpStream};
use tokio_rustls::TlsAcceptor;

use super::{UNVERSIONED, Worker};
use crate::support::{DOUBLE, Project, Ran, Server};

#[test]
fn settings_that_cannot_work_are_refused_by_name() {
    let project = Project::new();
    let cases = [
        ("worker --temporal-namespace a", "--build-id"),
        ("worker --temporal-namespace a --build-id b", "--deployment-name"),
        ("worker --temporal-namespace a --tenant blue", "--task-queue-prefix"),
        ("worker --temporal-namespace a --tenant Blue --task-queue q", "--tenant"),
        ("worker --temporal-namespace a --task-queue-prefix p", "--tenant"),
        ("worker --temporal-namespace a --task-queue-prefix p_q --tenant blue", "letters, digits"),
        ("worker --temporal-namespace a --db runs.db", "one or the other"),
        ("worker --task-queue q", "--temporal-address"),
        ("server --insecure-no-auth --task-queue-prefix p", "--temporal-address"),
    ];
    for (line, words) in cases {
        project.flow(&Vec::from_iter(line.split(' '))).refuses(&[words]);
    }
    let server = ["server", "--insecure-no-auth", "--temporal-namespace", "a"];
    project.flow_with(("FLOWSTATE_MAX_STEPS_PER_RUN", "0"), &server).refuses(&["whole number"]);
    project.flow_with(("TEMPORAL_PROFILE", "prod"), &["server", "dev"]).refuses(&["TEMPORAL_PROFILE is set"]);
    assert!(!project.store().exists());
}

/// Passes calls on to `upstream` from those who show the client certificate, and notes each one's `authorization`.
async fn gateway(listener: TcpListener, tls: ServerConfig, upstream: String, seen: Arc<Mutex<Vec<String>>>) {
    let acceptor = TlsAcceptor::from(Arc::new(tls));
    while let Ok((stream, _)) = listener.accept().await {
        let Ok(stream) = acceptor.accept(stream).await else { continue };
        let onward = TokioIo::new(TcpStream::connect(&upstream).await.unwrap());
        let (sender, connection) = client::conn::http2::handshake(TokioExecutor::new(), onward).await.unwrap();
        let seen = seen.clone();
        let relay = service::service_fn(move |mut request: Request<Incoming>| {
            let key = request.headers_mut().remove("authorization");
            seen.lock().unwrap().push(key.map(|key| key.to_str().unwrap().into()).unwrap_or_default());
            sender.clone().send_request(request)
        });
        tokio::spawn(connection);
        tokio::spawn(
            server::conn::http2::Builder::new(TokioExecutor::new()).serve_connection(TokioIo::new(stream), relay),
        );
    }
}

#[test]
#[ignore = "needs Temporal; .ci/run starts it"]
fn a_profile_or_variables_give_tls_a_client_certificate_and_an_api_key() {
    let temporal = DevServer::start(None);
    let project = Project::with(DOUBLE);
    let seen = Arc::<Mutex<Vec<String>>>::default();
    let [host, caller] =
        ["temporal.test", "caller.test"].map(|name| rcgen::generate_simple_self_signed([name.into()]).unwrap());
    let pem = |label: &str, der: &[u8]| {
        use base64::Engine;
        format!(
            "-----BEGIN {label}-----\n{}\n-----END {label}-----\n",
            base64::engine::general_purpose::STANDARD.encode(der)
        )
    };
    project
        .write("ca.pem", pem("CERTIFICATE", host.cert.der()))
        .write("cert.pem", pem("CERTIFICATE", caller.cert.der()));
    project.write("key.pem", pem("PRIVATE KEY", &caller.signing_key.serialize_der()));
    let mut callers = RootCertStore::empty();
    callers.add(caller.cert.der().clone()).unwrap();
    let provider = Arc::new(rustls::crypto::aws_lc_rs::default_provider());
    let mut tls = ServerConfig::builder_with_provider(provider.clone())
        .with_safe_default_protocol_versions()
        .unwrap()
        .with_client_cert_verifier(
            WebPkiClientVerifier::builder_with_provider(callers.into(), provider).build().unwrap(),
        )
        .with_single_cert(vec![host.cert.der().clone()], PrivateKeyDer::Pkcs8(host.signing_key.serialize_der().into()))
        .unwrap();
    tls.alpn_protocols = vec![b"h2".to_vec()];
    let runtime = tokio::runtime::Runtime::new().unwrap();
    let listener = runtime.block_on(TcpListener::bind("127.0.0.1:0")).unwrap();
    let address = listener.local_addr().unwrap().to_string();
    runtime.spawn(gateway(listener, tls, temporal.address.clone(), seen.clone()));

    let variables = [
        ("TEMPORAL_ADDRESS", address.as_str()),
        ("TEMPORAL_API_KEY", "the-key"),
        ("TEMPORAL_TLS_SERVER_NAME", "temporal.test"),
        ("TEMPORAL_TLS_CLIENT_CERT_PATH", "cert.pem"),
        ("TEMPORAL_TLS_CLIENT_KEY_PATH", "key.pem"),
    ];
    let worker = || {
        let mut command = project.command(&["worker", UNVERSIONED]);
        command.envs(variables).env("TEMPORAL_NAMESPACE", "second");
        command
    };
    let trusting = ("TEMPORAL_TLS_SERVER_CA_CERT_PATH", "ca.pem");
    Ran::from(worker().output().unwrap()).refuses(&["cannot reach Temporal", "certificate"]);
    Ran::from(worker().envs([trusting, ("TEMPORAL_NAMESPACE", "absent")]).output().unwrap())
        .refuses(&["absent", "create the namespace"]);
    let _worker = Worker::spawn(worker().envs([trusting]));

    let profile = format!(
        "[profile.prod]\naddress = '{address}'\nnamespace = 'second'\napi_key = 'the-key'\n[profile.prod.tls]\n\
         server_name = 'temporal.test'\nserver_ca_cert_path = 'ca.pem'\nclient_cert_path = 'cert.pem'\nclient_key_path = 'key.pem'\n"
    );
    project.write("temporal.toml", profile);
    let mut command = Server::command(&project, &["--insecure-no-auth", "--temporal-profile", "prod"]);
    let server = Server::spawn(command.env("TEMPORAL_CONFIG_FILE", "temporal.toml"));
    assert_eq!(project.flow(&["run", "w.yaml", "--address", &server.url]).outputs()["result"], 42);
    let seen = seen.lock().unwrap();
    assert!(!seen.is_empty() && seen.iter().all(|key| key == "Bearer the-key"), "{seen:?}");
}
