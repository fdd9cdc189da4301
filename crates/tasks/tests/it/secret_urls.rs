//! A `url` that is a secret is requested, and never shown.

use flowstate_engine::ErrorKind::{InvalidInput, PolicyDenied};

use crate::harness::{LOOPBACK, assert_fails, attempt, body, http, tasks};
use crate::server::{Answer, Server, closed_port, redirect, reply};

const PATH: &str = "/hooks/k3y0fTheH00kThatIsLong?sig=an0therL0ngS3cretValue";

fn secret(url: &str) -> String {
    format!("secret text:{url}")
}

#[tokio::test]
async fn it_is_requested_and_its_parts_are_scrubbed_from_the_response() {
    let echo = |path: &str| format!("{path} k3y0fTheH00kThatIsLong an0therL0ngS3cretValue hooks");
    let server = Server::start(None, move |request| reply(200, &[], echo(request.path()))).await;
    let outcome = attempt(&tasks(LOOPBACK), &http(&secret(&server.url(PATH)), "'query': {'n': 1}")).await;
    assert_eq!(body(outcome), "[REDACTED]&n=1 [REDACTED] [REDACTED] hooks");
    assert_eq!(server.last().path(), format!("{PATH}&n=1"));
}

#[tokio::test]
async fn no_failure_shows_any_of_it() {
    let (_held, port) = closed_port();
    let mut urls = vec![format!("http://API.test:{port}{PATH}"), format!("http://missing.test{PATH}")];
    let answers = [
        reply(404, &[], format!("Cannot POST {PATH}")),
        redirect(307, "k3y0fTheH00kThatIsLong/"),
        redirect(301, "http://api.test/hooks/k3y0fTheH00kThatIsLong/"),
        Answer::SendAndClose(Vec::new()),
    ];
    for answer in answers {
        urls.push(Server::answering(answer).await.url(PATH));
    }
    urls.push(urls[2].replace("http:", "https:"));
    for settings in [LOOPBACK, "", "schemes: [https]", "deny: [\"method == 'POST'\"]"] {
        for url in &urls {
            // This harness names a secret by its own text, so the reference has to be taken out.
            let error = attempt(&tasks(settings), &http(&secret(url), "'method': 'POST'")).await.unwrap_err();
            let cause = error.cause.replace(&format!("text:{url}"), "").to_lowercase();
            for part in ["k3y0f", "an0ther", "api.test", "missing.test"] {
                assert!(!cause.contains(part), "{settings}: {cause}");
            }
        }
    }
}

#[tokio::test]
async fn the_egress_policy_judges_it_and_it_must_be_a_url() {
    let server = Server::ok().await;
    let denying = tasks(&format!("{LOOPBACK}, deny: [\"path.startsWith('/hooks')\"]"));
    assert_fails(attempt(&denying, &http(&secret(&server.url(PATH)), "")).await, PolicyDenied, "policy: [REDACTED] (");
    assert_fails(attempt(&denying, &http("secret safe:token", "")).await, InvalidInput, "safe:token is not a URL");
    assert_eq!(server.connections(), 0);
}
