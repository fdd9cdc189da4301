use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use flowstate_cel::Value;
use flowstate_engine::ErrorKind::{InvalidInput, PolicyDenied};
use flowstate_tasks::{Scrubber, Secret};

use crate::harness::{LOOPBACK, TOKEN, assert_fails, attempt, cel, http, tasks};
use crate::server::{Server, redirect, reply};

fn scrubber(secrets: &[&str]) -> Scrubber {
    let mut scrubber = Scrubber::default();
    secrets.iter().for_each(|secret| scrubber.add(&Secret::new(*secret)));
    scrubber
}

#[test]
fn every_encoding_is_found() {
    let cases: [(&str, &[&str]); _] = [
        (TOKEN, &["tk/9%20%22%C3%a9\"&z", "tk%252F9%2B%2522%25C3%25A9%2522%2526z", r#"tk/9 \\\"é\\\"&z"#]),
        (TOKEN, &["tk&#x2F;9 &quot;&#233;&#34;&amp;z", r"tk\/9%20%22\u00e9%22&z"]),
        ("a😀", &[r"a\ud83d\ude00", "YfCf%6DIA%3D", "YfCf\r\nmIA="]),
        (TOKEN, &[TOKEN, "tk%2F9+%22%C3%A9%22%26z", "tk%2f9+%22%c3%a9%22%26z", "tk%2F9%20%22%C3%A9%22&z"]),
        (TOKEN, &[r#"tk/9 \"é\"&z"#, r#"tk\/9 \"\u00e9\"&z"#, r#"tk/9 \"\u00E9\"&z"#, r#"tk/9 \"é\"\u0026z"#]),
        ("??>~", &["Pz8+fg==", "Pz8+fg", "Pz8-fg==", "Pz8-fg", "3f3f3e7e", "3F3F3E7E"]),
        (" padded\n", &["padded", r" padded\n"]),
    ];
    for (secret, forms) in cases {
        for form in forms {
            assert_eq!(scrubber(&[secret]).text(&format!("<{form}>")), "<[REDACTED]>", "{form}");
        }
    }
}

#[test]
fn base64_is_found_inside_longer_base64() {
    let secret = "correct horse";
    for (lead, tail) in [("", "!"), (":", ""), ("u:", "!!"), ("Bearer ", "\n"), ("user:", "")] {
        let scrubbed = scrubber(&[secret]).text(&STANDARD.encode(format!("{lead}{secret}{tail}")));
        let (before, after) = scrubbed.split_once("[REDACTED]").unwrap();
        assert_eq!(before.len(), lead.len() * 8 / 6, "{scrubbed}");
        assert!(after.len() <= 4, "{scrubbed}");
    }
}

#[test]
fn what_is_around_a_secret_stays() {
    assert_eq!(scrubber(&["a b"]).text("%41\né a%20b\n\\n é &lt;a+b%\n"), "%41\né [REDACTED]\n\\n é &lt;[REDACTED]%\n");
    assert_eq!(scrubber(&["key"]).text("\nkey\r\nkey\n"), "\n[REDACTED]\r\n[REDACTED]\n");
}

#[tokio::test]
async fn a_secret_in_a_location_goes_to_no_other_origin() {
    let other = Server::ok().await;
    let server = Server::answering(redirect(302, &other.at("http://MixedCase.test", "/"))).await;
    let outcome = attempt(&tasks(LOOPBACK), &http(&server.url("/"), "'bearer': 'secret text:MixedCase'")).await;
    assert_fails(outcome, PolicyDenied, "policy: http://[REDACTED].test:");
    assert_eq!(other.connections(), 0);
}

#[test]
fn overlaps_leave_nothing_and_markers_stay_whole() {
    let cases: [(&[&str], &str, &str); 5] = [
        (&["abcd", "cdef"], "1abcdef2", "1[REDACTED]2"),
        (&["ab", "abcd"], "abcd ab", "[REDACTED] [REDACTED]"),
        (&["E"], "xEx", "x[REDACTED]x"),
        (&[""], "text", "text"),
        (&[], "text", "text"),
    ];
    for (secrets, text, expected) in cases {
        assert_eq!(scrubber(secrets).text(text), expected);
        assert_eq!(scrubber(secrets).text(expected), expected);
    }
}

#[test]
fn values_are_scrubbed_throughout() {
    let scrubbed = scrubber(&["key"]).value(&cel(r"{'key': [b'\xffkey', optional.of('key'), 1]}"));
    assert_eq!(scrubbed, cel(r"{'[REDACTED]': [b'\xff[REDACTED]', optional.of('[REDACTED]'), 1]}"));
    assert_eq!(format!("{:?} {:?}", Secret::new("key"), scrubber(&["key"])), "Secret(..) Scrubber { .. }");
}

#[tokio::test]
async fn expressions_never_see_an_echoed_secret() {
    let server = Server::start(None, |request| {
        let echoed = format!("X-Echo: {}", request.header("authorization").unwrap());
        reply(200, &[&echoed], format!(r#"[{}, "\u0074k/9 \"é\"&z"]"#, request.body))
    })
    .await;
    let inputs = "'method': 'POST', 'bearer': 'secret safe:token', 'json': 'secret safe:token', 'parse_json': true, \
                  'outputs': {'seen': \"= (response.json + response.headers['X-Echo']).map(s, s.reverse())\"}";
    let outputs = attempt(&tasks(LOOPBACK), &http(&server.url("/"), inputs)).await.unwrap();
    assert_eq!(Value::Map(outputs), cel("{'seen': [']DETCADER[', ']DETCADER[', ']DETCADER[ reraeB']}"));
}

#[tokio::test]
async fn errors_are_scrubbed_before_they_are_cut() {
    let bearer = "'bearer': 'secret safe:token'";
    let server = Server::answering(reply(400, &[], "x".repeat(1020) + TOKEN)).await;
    assert_fails(attempt(&tasks(LOOPBACK), &http(&server.url("/"), bearer)).await, InvalidInput, "x[RED...");

    let server = Server::answering(redirect(302, "/?t=tk%2F9+%22%C3%A9%22%26z")).await;
    let outcome = attempt(&tasks("allow_loopback: true, max_redirects: 0"), &http(&server.url("/"), bearer)).await;
    assert_fails(outcome, PolicyDenied, "/?t=[REDACTED] (redirect: ");
}
