//! Both servers under the official conformance suite, and behind the official client.

use super::{SERVE, SERVER, Site};
use crate::support::{Ran, assert_mentions, outside, repository};

fn conforms(command: &[&str]) {
    // The suite wants a foreign `Host` refused, which is the rule for a resource on this machine.
    let site = Site::named("http://localhost/mcp", command, &[]);
    let token = site.token("suite", "red", |_| {});
    let mut node = outside("node");
    node.args(["--test", "--test-reporter=tap"]).arg(repository("outside/remote/conformance.test.js"));
    let ran = Ran::from(node.env("MCP_URL", site.url()).env("MCP_TOKEN", token).output().unwrap());
    assert!(ran.code == Some(0), "{}\n{}", ran.stdout, ran.stderr);
    assert_mentions(
        &ran.stdout,
        &["server-initialize at 2025-11-25", "server-stateless at 2026-07-28", "\n# skipped 0\n"],
    );
}

#[test]
#[ignore = "needs Node.js; .ci/run installs it"]
fn mcp_serve_passes_the_conformance_scenarios_that_apply() {
    conforms(SERVE);
}

#[test]
#[ignore = "needs Node.js; .ci/run installs it"]
fn the_server_passes_the_conformance_scenarios_that_apply() {
    conforms(SERVER);
}
