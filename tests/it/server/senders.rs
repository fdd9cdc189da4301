//! Deliveries as real senders sign and encode them.

use std::io::Write;
use std::time::SystemTime;

use aws_lc_rs::hmac;
use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use serde_json::{Value, json};

use crate::support::{Project, Server, assert_mentions, flowfile};

/// It is base64 after its prefix, as Standard Webhooks needs.
const KEY: &str = "whsec_c2VjcmV0LWZvci10ZXN0cw==";
const SCHEMES: [&str; 5] = ["github", "shopify", "linear", "slack", "standard_webhooks"];
const FORM: (&str, &str) = ("content-type", "application/x-www-form-urlencoded");

struct Site {
    server: Server,
    _project: Project,
}

impl Site {
    /// It has a webhook for each scheme, which takes all but what is `skipped`.
    fn start() -> Self {
        let hook = |scheme| {
            format!(
                "  - webhook: {scheme}\n    verify: {{{scheme}: \"${{secret('env:KEY')}}\"}}\n    when: ${{event.body.id != 'skipped'}}\n    \
                 idempotency_key: ${{event.body.id}}\n    with: {{id: '${{event.body.id}}'}}\n"
            )
        };
        let body = format!(
            "inputs: {{id: {{type: string}}}}\nsteps: [{{id: a, value: 1}}]\ntriggers:\n{}",
            SCHEMES.map(hook).concat()
        );
        let project = Project::with(flowfile(&body));
        let flags = ["dev", "--webhook", "w.yaml", "--secret-env", "KEY", "--webhook-max-bytes", "2000"];
        Self {
            server: Server::spawn(Server::command(&project, &flags).env("FLOWSTATE_SECRET_KEY", KEY)),
            _project: project,
        }
    }

    fn send(&self, scheme: &str, signature: Vec<(&str, String)>, more: &[(&str, &str)], body: &[u8]) -> (u16, String) {
        let mut request =
            self.server.http.post(format!("{}/webhooks/sample/{scheme}", self.server.url)).body(body.to_vec());
        for (name, value) in signature.iter().map(|(name, value)| (*name, value.as_str())).chain(more.iter().copied()) {
            request = request.header(name, value);
        }
        let response = request.send().unwrap();
        (response.status().as_u16(), response.text().unwrap())
    }

    fn deliver(&self, scheme: &str, more: &[(&str, &str)], body: &str) -> (u16, String) {
        self.send(scheme, signed(scheme, body.as_bytes(), 0), more, body.as_bytes())
    }

    /// The input of each run, oldest first.
    fn ids(&self) -> Vec<Value> {
        let runs = self.server.call("", "List", json!({}))["runs"].take();
        let inputs =
            |run: &Value| self.server.call("", "Get", json!({"workflowId": run["workflowId"], "include": ["inputs"]}));
        runs.as_array()
            .into_iter()
            .flatten()
            .rev()
            .map(|run| inputs(run)["inputs"]["id"]["literal"]["stringValue"].take())
            .collect()
    }
}

/// The headers with which `scheme` signed `body`, `age` seconds ago.
fn signed(scheme: &str, body: &[u8], age: u64) -> Vec<(&'static str, String)> {
    let time = (SystemTime::UNIX_EPOCH.elapsed().unwrap().as_secs() - age).to_string();
    let mac = |key: &[u8], prefix: &str| {
        hmac::sign(&hmac::Key::new(hmac::HMAC_SHA256, key), &[prefix.as_bytes(), body].concat())
    };
    let plain = mac(KEY.as_bytes(), "");
    match scheme {
        "github" => vec![("X-Hub-Signature-256", format!("sha256={}", hex::encode(plain)))],
        "shopify" => vec![("X-Shopify-Hmac-Sha256", STANDARD.encode(plain))],
        "linear" => vec![("Linear-Signature", hex::encode(plain))],
        "slack" => vec![
            ("X-Slack-Signature", format!("v0={}", hex::encode(mac(KEY.as_bytes(), &format!("v0:{time}:"))))),
            ("X-Slack-Request-Timestamp", time),
        ],
        _ => vec![
            (
                "webhook-signature",
                format!("v1,b2xk v1,{}", STANDARD.encode(mac(b"secret-for-tests", &format!("m1.{time}.")))),
            ),
            ("webhook-id", "m1".into()),
            ("webhook-timestamp", time),
        ],
    }
}

#[test]
fn each_scheme_takes_its_own_fresh_signature_of_this_body_and_no_other() {
    let site = Site::start();
    for scheme in SCHEMES {
        let body = json!({"id": scheme}).to_string().into_bytes();
        let others = SCHEMES.iter().filter(|other| **other != scheme).map(|other| signed(other, &body, 0));
        let stale = ["slack", "standard_webhooks"].contains(&scheme).then(|| signed(scheme, &body, 600));
        for wrong in others.chain([signed(scheme, b"{}", 0), Vec::new()]).chain(stale) {
            assert_eq!(site.send(scheme, wrong.clone(), &[], &body).0, 404, "{scheme}: {wrong:?}");
        }
        let (status, answer) = site.send(scheme, signed(scheme, &body, 0), &[], &body);
        assert_eq!((status, answer.is_empty()), if scheme == "slack" { (200, true) } else { (202, false) });
    }
    assert_eq!(site.ids(), SCHEMES);
}

#[test]
fn what_is_declined_a_ping_and_a_challenge_start_nothing() {
    let site = Site::start();
    assert_eq!(site.deliver("github", &[], r#"{"id": "skipped"}"#).0, 204);
    assert_eq!(site.deliver("github", &[("X-GitHub-Event", "ping")], r#"{"zen": "z"}"#).0, 204);
    assert_eq!(site.send("github", Vec::new(), &[("X-GitHub-Event", "ping")], b"{}").0, 404);
    let challenge = site.deliver("slack", &[], r#"{"type": "url_verification", "challenge": "<c>"}"#);
    assert_eq!(challenge, (200, r#"{"challenge":"<c>"}"#.into()));
    let (status, answer) = site.deliver("github", &[], r#"{"other": 1}"#);
    assert!(status == 422 && answer.contains("`when`") && !answer.contains("no such key"), "{answer}");
    assert_mentions(&site.server.logged("webhook_unmappable").to_string(), &["no such key"]);
    assert_eq!(site.ids(), [""; 0]);
}

#[test]
fn a_form_reads_as_its_sender_means_it() {
    let site = Site::start();
    site.deliver("github", &[FORM], "payload=%7B%22id%22%3A+%22a+%C3%BC%22%7D");
    site.deliver("github", &[FORM], r#"{"id": "b+c"}"#);
    site.deliver("slack", &[FORM], "id=c%26d&command=%2Fdeploy");
    assert_eq!(site.deliver("slack", &[FORM], "id=1&id=2").0, 400);
    assert_eq!(site.deliver("github", &[FORM], "id=1").0, 400);
    assert_eq!(site.ids(), ["a ü", "b+c", "c&d"]);
}

#[test]
fn gzip_may_be_signed_before_or_after_and_is_held_to_the_limit() {
    let site = Site::start();
    let gzip = |text: &str| {
        let mut encoder = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::default());
        encoder.write_all(text.as_bytes()).unwrap();
        encoder.finish().unwrap()
    };
    let send = |signed_bytes: &[u8], body: &[u8]| {
        site.send("github", signed("github", signed_bytes, 0), &[("content-encoding", "gzip")], body).0
    };
    let [first, second] = [r#"{"id": "after"}"#, r#"{"id": "before"}"#];
    let large = json!({"id": "x".repeat(2000)}).to_string();
    assert_eq!([send(&gzip(first), &gzip(first)), send(second.as_bytes(), &gzip(second))], [202, 202]);
    assert_eq!([send(&gzip(&large), &gzip(&large)), send(b"no gzip", b"no gzip")], [413, 400]);
    assert_eq!([send(b"other", &gzip(first)), send(b"other", &gzip(&large)), send(b"other", b"no gzip")], [404; 3]);
    assert_eq!(site.deliver("github", &[], &large).0, 413);
    assert_eq!(site.ids(), ["after", "before"]);
}

#[test]
fn validation_wants_a_when_that_reads_the_event_and_gives_a_bool() {
    for (when, words) in [
        ("true", "does not read `event`"),
        ("size(event.body)", "true or false"),
        ("event.body.a == inputs.a", "only `event`"),
    ] {
        let hook = format!(
            "{{webhook: w, verify: {{github: \"${{secret('env:K')}}\"}}, idempotency_key: event.body.id, when: '{when}'}}"
        );
        let ran = Project::with(flowfile(&format!("steps: [{{id: a, value: 1}}]\ntriggers: [{hook}]")))
            .flow(&["validate", "w.yaml"])
            .exits(1);
        assert_mentions(&(ran.stdout + &ran.stderr), &[words]);
    }
}
