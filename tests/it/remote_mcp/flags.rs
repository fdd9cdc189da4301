//! What stops a server from starting.

use flowstate_testkit::issuer::Issuer;

use super::{RESOURCE, SERVE, SERVER, Site, trusting};
use crate::support::assert_mentions;

#[test]
fn a_setting_that_would_leave_it_open_or_unreachable_is_refused_with_the_remedy() {
    let issuer = Issuer::start();
    let project = trusting(&issuer, RESOURCE);
    let policy = ["--auth-policy", "auth.yaml"];
    let resource = ["--protected-resource", RESOURCE];
    let server = ["--authorization-server", &issuer.url];
    let refuses = |command: &[&str], flags: &[[&str; 2]], words: &[&str]| {
        project.flow(&[command, flags.as_flattened(), &["--listen", "127.0.0.1:0"]].concat()).refuses(words);
    };
    for command in [SERVE, SERVER] {
        refuses(command, &[resource, server], &["--auth-policy"]);
        refuses(command, &[policy, resource], &["give --authorization-server"]);
        refuses(command, &[policy, server], &["needs --protected-resource"]);
        refuses(
            command,
            &[policy, resource, ["--authorization-server", "https://other.example"]],
            &["other.example", "`issuer`"],
        );
        refuses(command, &[policy, server, ["--protected-resource", "https://other.example/mcp"]], &["`audiences`"]);
        refuses(command, &[policy, server, ["--protected-resource", "https://flow.example/mcp/"]], &["slash"]);
    }
    refuses(SERVE, &[policy], &["give --protected-resource"]);
    refuses(&["mcp", "serve", "--reveal-sensitive"], &[policy, resource, server], &["every caller"]);
    refuses(&["mcp", "serve", "--insecure-no-auth"], &[resource, server], &["flow server dev --mcp"]);
    refuses(&["server", "dev", "--mcp"], &[policy, resource, server], &["checks no tokens"]);
    project.flow(&[SERVE, &policy, &resource, &server, &["--listen", "0.0.0.0:0"]].concat()).refuses(&["needs TLS"]);

    let elsewhere = "https://flow.example/tools";
    let flags = [SERVER, &policy, &server, &["--protected-resource", elsewhere, "--listen", "127.0.0.1:0"]].concat();
    trusting(&issuer, elsewhere).flow(&flags).refuses(&["end --protected-resource with /mcp"]);
}

#[test]
fn a_limit_must_be_positive_and_needs_an_endpoint() {
    let project = crate::support::Project::new();
    for limit in ["max-request-bytes", "max-sessions", "max-session-requests", "test-timeout"] {
        let flag = format!("--{limit}");
        let renamed = format!("--mcp-{limit}");
        assert_mentions(&project.flow(&["mcp", "serve", &flag, "0"]).exits(2).stderr, &["invalid value", &flag]);
        assert_mentions(
            &project.flow(&["server", "--mcp", &renamed, "0"]).exits(2).stderr,
            &["invalid value", &renamed],
        );
    }
    assert_mentions(&project.flow(&["server", "--mcp-max-sessions", "5"]).exits(2).stderr, &["required", "--mcp\n"]);
}

#[test]
fn an_issuer_whose_keys_cannot_be_had_only_warns() {
    let issuer = Issuer::start();
    issuer.answer_keys_with("down for maintenance");
    let url = issuer.url.clone();
    let flags = ["--auth-policy", "auth.yaml", "--protected-resource", RESOURCE, "--authorization-server", &url];
    let site = Site::launch(issuer, RESOURCE, &[SERVE, &flags].concat());
    assert_mentions(site.server.log.until("WARN").lines().last().unwrap(), &[&url]);
    assert_eq!(site.client(super::Era::Stateless, "a", "red").knock().status(), 503);
}
