//! What keeps a server from starting, and what it keeps from one start to the next.

use flowstate_testkit::issuer::Issuer;
use reqwest::Certificate;
use serde_json::json;

use super::GATED;
use crate::support::{Lines, Project, Running, Server, Web, as_saved, assert_mentions, fetch};

const POLICY: &str = "issuers: [{name: a, issuer: 'http://127.0.0.1:1', audiences: [a]}]";

fn certify(project: &Project, name: &str) -> String {
    let pair = rcgen::generate_simple_self_signed(["127.0.0.1".to_owned()]).unwrap();
    project.write(&format!("{name}.crt"), pem("CERTIFICATE", pair.cert.der()));
    project.write(&format!("{name}.key"), pem("PRIVATE KEY", &pair.signing_key.serialize_der()));
    pem("CERTIFICATE", pair.cert.der())
}

fn pem(label: &str, der: &[u8]) -> String {
    let text = base64::Engine::encode(&base64::prelude::BASE64_STANDARD, der);
    format!("-----BEGIN {label}-----\n{text}\n-----END {label}-----\n")
}

#[test]
fn an_unsafe_or_broken_setup_does_not_start_or_touch_the_store() {
    let project = Project::new();
    project.write("auth.yaml", POLICY).write("secrets.yaml", "secrets: {}").write("bad.yaml", "issuers: [{name: a}]");
    for name in ["one", "two"] {
        certify(&project, name);
    }
    let cases = [
        ("", "give --auth-policy"),
        ("--insecure-no-auth --auth-policy auth.yaml", "one or the other"),
        ("--auth-policy auth.yaml --listen 0.0.0.0:0", "needs TLS"),
        ("--insecure-no-auth --listen :0 --tls-terminated-upstream", "need tokens"),
        ("dev --listen 0.0.0.0:0", "need tokens"),
        ("dev --listen 9233", "a host and a port"),
        ("dev --listen 127.0.0.1:0 --metrics-listen 9090", "--metrics-listen \"9090\""),
        ("dev --secret-env TOKEN", "need rules"),
        ("--auth-policy secrets.yaml", "no `issuers:`"),
        ("--auth-policy bad.yaml", "bad.yaml:1:11: an issuer has no `audiences`"),
        ("--auth-policy auth.yaml --tls-cert-file one.crt --tls-key-file two.key", "a matching pair"),
        ("--auth-policy auth.yaml --tls-cert-file one.key --tls-key-file one.key", "no certificate"),
        ("--auth-policy auth.yaml --tls-cert-file one.crt --tls-key-file one.crt", "no private key"),
    ];
    for (flags, words) in cases {
        project.flow(&Vec::from_iter(["server"].into_iter().chain(flags.split_whitespace()))).refuses(&[words]);
    }
    let variables = [
        ("FLOWSTATE_AUTH_POLICY", "auth.yaml", "one or the other"),
        ("FLOWSTATE_ADDRESS", "http://0.0.0.0:0/", "need tokens"),
        #[cfg(not(feature = "temporal"))]
        ("TEMPORAL_ADDRESS", "127.0.0.1:1", "TEMPORAL_ADDRESS is set"),
        ("OTEL_TRACES_EXPORTER", "zipkin", "otlp or none"),
    ];
    for (name, value, words) in variables {
        project.flow_with((name, value), &["server", "--insecure-no-auth"]).refuses(&[words]);
    }
    for (flag, words) in [
        #[cfg(not(feature = "temporal"))]
        ("--temporal-address", "--features temporal"),
        ("--tls-acme-hosts", "ACME"),
        ("--tls-client-auth", "client certificate"),
    ] {
        assert_mentions(&project.flow(&["server", flag, "x"]).exits(2).stderr, &[words]);
    }
    assert!(!project.store().exists());
}

#[test]
fn tls_serves_both_versions_of_http_from_files_however_they_were_saved() {
    let project = Project::new();
    let issuer = Issuer::start();
    let certificate = certify(&project, "tls");
    project.write("auth.yaml", issuer.policy());
    for saved in as_saved(&certificate) {
        project.write("tls.crt", saved);
        let mut server = Server::start(
            &project,
            &["--auth-policy", "auth.yaml", "--tls-cert-file", "tls.crt", "--tls-key-file", "tls.key"],
        );
        assert!(server.http.get(server.url.replace("https:", "http:")).send().is_err());
        let trusting = || Server::client().tls_certs_only([Certificate::from_pem(certificate.as_bytes()).unwrap()]);
        for (client, version) in [(trusting(), "HTTP/2.0"), (trusting().http1_only(), "HTTP/1.1")] {
            server.http = client.build().unwrap();
            let response = server.rpc(&issuer.token("clerk", "red"), "List", &json!({})).send().unwrap();
            assert_eq!((response.status().as_u16(), format!("{:?}", response.version())), (200, version.into()));
        }
    }
}

#[test]
fn a_renewed_certificate_is_served_once_its_key_has_come_too() {
    let project = Project::new();
    let [old, new] = ["tls", "renewed"].map(|name| certify(&project, name));
    project.flow(&["token", "create", "clerk"]).exits(0);
    let server = Server::start(&project, &["--tls-cert-file", "tls.crt", "--tls-key-file", "tls.key"]);
    let serves = |certificate: &str| {
        let client = Server::client().tls_certs_only([Certificate::from_pem(certificate.as_bytes()).unwrap()]);
        client.build().unwrap().get(format!("{}/healthz", server.url)).send().is_ok()
    };
    std::fs::rename(project.path("renewed.crt"), project.path("tls.crt")).unwrap();
    server.logged("the old one stays in use");
    assert_eq!([serves(&old), serves(&new)], [true, false]);
    std::fs::rename(project.path("renewed.key"), project.path("tls.key")).unwrap();
    server.logged("the certificate changed, and is now in use");
    assert_eq!([serves(&old), serves(&new)], [false, true]);
}

#[cfg(unix)]
#[test]
fn a_dev_server_without_a_store_leaves_nothing_behind() {
    let project = Project::new();
    std::fs::create_dir(project.path("tmp")).unwrap();
    let server = Server::spawn(
        Server::command(&project, &["dev"]).env_remove("FLOWSTATE_DB").env("TMPDIR", project.path("tmp")),
    );
    assert_eq!(server.call("", "Run", json!({"source": GATED}))["status"], "STATUS_RUNNING");
    assert_eq!(project.path("tmp").read_dir().unwrap().count(), 1);
    assert_mentions(&server.stop(), &["the store is temporary", "no tokens are checked", "stopped"]);
    assert_eq!(project.path("tmp").read_dir().unwrap().count(), 0);
}

#[cfg(unix)]
#[test]
fn what_a_server_accepted_goes_on_under_the_settings_of_the_next_server_or_worker() {
    let project = Project::new();
    let web = Web::serving("reached");
    let source = fetch(&web.url).replace("steps:\n", "steps:\n  - {id: gate, wait_for_signal: {name: go}}\n");
    let first = Server::start(&project, &["dev", "--no-egress"]);
    let ids = [(); 2].map(|()| {
        first.call("", "Run", json!({"source": source, "wait": "50s"}))["workflowId"].as_str().unwrap().to_owned()
    });
    first.stop();
    let allowed = ("FLOWSTATE_ALLOW_LOOPBACK_EGRESS", "true");
    let finish = |id: &str| {
        project.flow(&["signal", id, "go"]).exits(0);
        assert_eq!(project.flow(&["watch", id, "--no-egress", "-o", "json"]).outputs(), json!({"body": "reached"}));
    };
    assert_mentions(&project.flow(&["get", &ids[0], "-o", "json"]).stdout, &["start `flow server` or `flow worker`"]);

    let second = Server::spawn(Server::command(&project, &["dev"]).env(allowed.0, allowed.1));
    finish(&ids[0]);
    second.stop();

    let mut worker = Running(project.command(&["worker"]).env(allowed.0, allowed.1).spawn().unwrap());
    Lines::of(worker.0.stderr.take().unwrap()).until("ready");
    finish(&ids[1]);
}
