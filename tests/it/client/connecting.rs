//! Addresses, tokens, TLS, and servers that answer badly or not at all.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use base64::Engine;
use flowstate_api::pb::run_response::Status::{STATUS_COMPLETED, STATUS_RUNNING};
use flowstate_api::{Code, pb};
use rustls::server::WebPkiClientVerifier;
use rustls::{RootCertStore, ServerConfig};
use serde_json::json;
use tokio::net::TcpSocket;

use super::stub::{Stub, failure, http, success};
use crate::support::{Agent, DOUBLE, Project, Ran, as_saved, assert_mentions};

fn empty_server() -> Stub {
    Stub::start(|_| success(&pb::ListResponse::default()))
}

fn list(project: &Project, address: &str, flags: &[&str], variables: &[(&str, &str)]) -> Ran {
    let variables = variables.iter().map(|(name, value)| (format!("FLOWSTATE_{name}"), value));
    project.command(&[&["list", "--address", address], flags].concat()).envs(variables).output().unwrap().into()
}

fn last_token(server: &Stub) -> Option<String> {
    server.calls().pop().unwrap().headers.remove("authorization")
}

#[test]
fn the_token_comes_from_the_file_or_else_the_variable() {
    let server = empty_server();
    let project = Project::new();
    project.write("token", "from.file\n");
    let text = ("TOKEN", "from.env");
    let file = ("TOKEN_FILE", "token");
    let cases: [(&[&str], &[_], _); 6] = [
        (&[], &[], None),
        (&[], &[text], Some("Bearer from.env")),
        (&[], &[text, file], Some("Bearer from.file")),
        (&["--token-file", "token"], &[("TOKEN_FILE", "absent")], Some("Bearer from.file")),
        (&["--credential-source", "env"], &[text, file], Some("Bearer from.env")),
        (&[], &[text, file, ("CREDENTIAL_SOURCE", "file")], Some("Bearer from.file")),
    ];
    for (flags, variables, sent) in cases {
        let ran = list(&project, &server.address, flags, variables).exits(0);
        assert_eq!(
            (last_token(&server).as_deref(), ran.stderr),
            (sent, format!("server: http://{}\n", server.address))
        );
    }

    let mut agent =
        Agent::connect(&mut project.command(&["mcp", "--address", &server.address, "--token-file", "token"]));
    for index in 0..3 {
        project.write("token", &as_saved(&format!("renewed.{index}\n"))[index]);
        assert!(!agent.call("flowstate_list", json!({})).is_error);
        assert_eq!(last_token(&server), Some(format!("Bearer renewed.{index}")));
    }
}

#[test]
fn a_setting_that_cannot_work_is_refused_before_anything_is_sent() {
    let server = empty_server();
    let project = Project::with(DOUBLE);
    project.write("empty", "").write("two", "Bearer hunter2").write("long", "x".repeat(70_000));
    let cases: [(&[&str], &str); 11] = [
        (&["--token-file", "absent"], "cannot use the token file absent"),
        (&["--token-file", "empty"], "the token alone"),
        (&["--token-file", "two"], "without `Bearer`"),
        (&["--token-file", "long"], "over the limit"),
        (&["--credential-source", "file"], "needs --token-file"),
        (&["--credential-source", "env"], "needs FLOWSTATE_TOKEN"),
        (&["--credential-source", "gitlab"], "lacks the credential source `gitlab`"),
        (&["--credential-source", "vault"], "use `file` or `env`"),
        (&["--tls-ca-file", "empty"], "start --address with https://"),
        (&["--db", "runs.db"], "--db has no effect"),
        (&["--as-namespace", "acme"], "knows you by your token"),
    ];
    for (flags, words) in cases {
        let ran = list(&project, &server.address, flags, &[]);
        assert!(!ran.stderr.contains("hunter2"));
        ran.refuses(&[words]);
    }
    let at_server = |arguments: &[&str]| project.flow_with(("FLOWSTATE_ADDRESS", &server.address), arguments);
    at_server(&["run", "w.yaml", "--no-egress"]).refuses(&["--no-egress has no effect"]);
    at_server(&["watch", "id", "--plugin-dir", "."]).refuses(&["--plugin-dir has no effect"]);
    at_server(&["prune", "--older-than", "1d"]).refuses(&["works only on a store"]);
    at_server(&["prune", "--older-than", "1d", "--db", "runs.db"]).exits(0);
    at_server(&["run", "local", "w.yaml"]).exits(0);
    project.flow(&["list", "--token-file", "two"]).refuses(&["name one with --address"]);
    assert_eq!(server.calls().len(), 0);
}

#[test]
fn a_token_goes_over_plain_http_to_another_machine_only_when_allowed() {
    // The stub is the proxy, so the name is never looked up.
    let proxy = empty_server();
    let project = Project::new();
    let list = |allowed| {
        let mut command = project.command(&["list", "--address", "http://flow.test:9233"]);
        command.env_clear().env("HTTP_PROXY", format!("http://{}", proxy.address)).env("FLOWSTATE_TOKEN", "t");
        Ran::from(command.env("FLOWSTATE_INSECURE_PLAINTEXT_TOKEN", allowed).output().unwrap())
    };
    list("").refuses(&["could read the token", "FLOWSTATE_INSECURE_PLAINTEXT_TOKEN=true"]);
    assert_eq!(proxy.calls().len(), 0);
    list("true").exits(0);
    assert_eq!(last_token(&proxy).as_deref(), Some("Bearer t"));
}

#[test]
fn tls_trusts_the_named_authority_and_presents_a_certificate() {
    let project = Project::new();
    let pem = |label, der: &[u8]| {
        let text = base64::engine::general_purpose::STANDARD.encode(der);
        format!("-----BEGIN {label}-----\n{text}\n-----END {label}-----\n")
    };
    let [server, client] =
        ["127.0.0.1", "clerk.test"].map(|name| rcgen::generate_simple_self_signed([name.into()]).unwrap());
    project.write("ca.pem", &as_saved(&pem("CERTIFICATE", server.cert.der()))[1]);
    project.write("me.pem", pem("CERTIFICATE", client.cert.der()));
    project.write("me.key", pem("PRIVATE KEY", &client.signing_key.serialize_der()));
    let mut clients = RootCertStore::empty();
    clients.add(client.cert.der().clone()).unwrap();
    let provider = Arc::new(rustls::crypto::aws_lc_rs::default_provider());
    let config = ServerConfig::builder_with_provider(provider.clone())
        .with_safe_default_protocol_versions()
        .unwrap()
        .with_client_cert_verifier(
            WebPkiClientVerifier::builder_with_provider(clients.into(), provider).build().unwrap(),
        )
        .with_single_cert(vec![server.cert.der().clone()], server.signing_key.serialize_der().try_into().unwrap());
    let stub = Stub::start_with(Some(config.unwrap()), |_| success(&pb::ListResponse::default()));
    let list =
        |flags: &str| list(&project, &format!("https://{}", stub.address), &Vec::from_iter(flags.split(' ')), &[]);

    list("--tls-ca-file me.pem").refuses(&["certificate", "--tls-ca-file"]);
    list("--tls-ca-file me.key").refuses(&["me.key", "holds no certificate"]);
    list("--tls-ca-file ca.pem").refuses(&[&stub.address]);
    list("--tls-ca-file ca.pem --tls-client-cert-file me.pem --tls-client-key-file me.pem").refuses(&["private key"]);
    assert_eq!(stub.calls().len(), 0);
    list("--tls-ca-file ca.pem --tls-client-cert-file me.pem --tls-client-key-file me.key").exits(0);
}

#[test]
fn a_bad_answer_is_named_with_its_remedy() {
    let elsewhere = empty_server();
    let proto = "200 OK\r\nContent-Type: application/proto";
    let cases = [
        (Vec::new(), "the call may have taken effect"),
        (http("200 OK\r\nContent-Type: text/html", b""), "not as a Flowstate server does"),
        (http("404 Not Found", b"<html>"), "HTTP 404"),
        (http("500 Internal Server Error", b""), "the call may have taken effect"),
        (http("504 Gateway Timeout", b""), "the call may have taken effect"),
        (http(&format!("307 Moved\r\nLocation: http://{}/", elsewhere.address), b""), "redirects are not followed"),
        (http(proto, b"\xff"), "not a valid flowstate.v1.CancelResponse"),
        (http(proto, &vec![0; (512 << 20) + 1]), "over the limit of 536870912 bytes"),
        (failure(Code::Unauthenticated, "no token"), "no token; give a token with --token-file"),
        (failure(Code::NotFound, "no such \x1b[2Jrun"), "error: no such \\u{1b}[2Jrun"),
    ];
    for (answer, words) in cases {
        let server = Stub::start(move |_| answer.clone());
        Project::new().flow(&["cancel", "id", "--address", &server.address]).refuses(&[words]);
        assert_eq!(server.calls().len(), 1);
    }
    assert_eq!(elsewhere.calls().len(), 0);
}

#[test]
fn an_absent_server_is_named_and_nothing_stands_in_for_it() {
    // Bound, so that nobody else has the port, and not listening.
    let socket = TcpSocket::new_v4().unwrap();
    socket.bind("127.0.0.1:0".parse().unwrap()).unwrap();
    let address = socket.local_addr().unwrap().to_string();
    let project = Project::with(DOUBLE);
    let named = [address.as_str(), "--address", "flow server dev"];
    project.flow(&["run", "w.yaml", "--address", &address]).refuses(&named);

    let mut agent = Agent::connect(project.command(&["mcp", "--as-subject", "me"]).env("FLOWSTATE_ADDRESS", &address));
    for (tool, arguments) in [("flowstate_get_catalog", json!({})), ("flowstate_run", json!({"source": DOUBLE}))] {
        let answer = agent.call(tool, arguments);
        assert!(answer.is_error, "{answer:?}");
        assert_mentions(&answer.text, &named);
    }
    assert!(!agent.call("flowstate_validate", json!({"files": [{"name": "w.yaml", "source": DOUBLE}]})).is_error);
    assert!(!agent.run(DOUBLE).is_error && !project.store().exists());
}

#[test]
fn following_outlasts_a_restart() {
    let calls = AtomicUsize::new(0);
    let server = Stub::start(move |_| {
        let status = match calls.fetch_add(1, Ordering::SeqCst) {
            0 => STATUS_RUNNING,
            1 => return Vec::new(),
            2 => return http("503 Service Unavailable", b""),
            _ => STATUS_COMPLETED,
        };
        let workflow_id = "id".into();
        let run_id = "00000000-0000-4000-8000-000000000001".into();
        success(&pb::GetResponse {
            workflow_id,
            run_id,
            status: status.into(),
            redacted_by_declaration: true,
            ..Default::default()
        })
    });
    let ran = Project::new().flow(&["watch", "id", "--address", &server.address]).exits(0);
    assert_eq!((ran.stderr.matches("asking again").count(), server.calls().len()), (1, 4));
}

#[test]
fn a_start_and_a_signal_to_a_gate_take_one_call_each() {
    let server = Stub::start(|call| match call.method.as_str() {
        "Signal" => success(&pb::SignalResponse::default()),
        _ => failure(Code::Unavailable, "closed for the night"),
    });
    let project = Project::with(DOUBLE);
    project.flow(&["run", "w.yaml", "--address", &server.address]).refuses(&["closed for the night"]);
    project.flow(&["signal", "id", "go", "--gate", "ask", "--address", &server.address]).exits(0);
    assert_eq!(Vec::from_iter(server.calls().into_iter().map(|call| call.method)), ["Run", "Signal"]);
}

#[test]
fn a_run_that_the_server_has_not_redacted_is_not_shown() {
    let server = Stub::start(|_| success(&pb::GetResponse { status: STATUS_COMPLETED.into(), ..Default::default() }));
    Project::new().flow(&["get", "id", "--address", &server.address]).refuses(&["does not withhold sensitive values"]);
}
