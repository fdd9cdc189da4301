//! Each tenant has a process of its own.

use flowstate_testkit::issuer::Issuer;
use serde_json::json;

use super::{Served, tool, workflow};
use crate::support::Server;

#[test]
fn tenants_do_not_share_a_process_and_the_first_starts_no_second() {
    let served = Served::with(json!([tool("act")]));
    let issuer = Issuer::start();
    served.before("act", r#"echo "$$" >>callers"#);
    served.0.write("auth.yaml", issuer.policy());
    let server = Server::start(&served.0, &["--auth-policy", "auth.yaml", "--mcp-config", "servers.json"]);
    let run_as = |subject, tenant| {
        let request = json!({"source": workflow("[{id: a, s.act: {}}]"), "wait": "50s"});
        assert_eq!(server.call(&issuer.token(subject, tenant), "Run", request)["status"], "STATUS_COMPLETED");
        served.lines("callers").pop().unwrap()
    };

    let red = run_as("clerk", "red");
    assert_eq!(run_as("controller", "red"), red);
    assert_eq!(served.lines("starts"), [&*red]);
    let blue = run_as("clerk", "blue");
    assert_eq!(run_as("clerk", "red"), red);
    assert_eq!(served.lines("starts"), [red, blue]);
    server.stop();
}
