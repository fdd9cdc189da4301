//! Tokens with no identity provider, roles, claims in the shapes that providers give, and edits with no restart.

use flowstate_api::descriptor;
use flowstate_testkit::issuer::{AUDIENCE, Issuer, Key};
use serde_json::{Value, json};

use super::GATED;
use crate::support::{Project, Server, assert_mentions};

const ROLES: [&str; 4] = ["viewer", "approver", "author", "operator"];

/// What a viewer may call. An approver may also call Signal, and an author the rest.
const READS: [&str; 15] = [
    "Get",
    "GetTimeline",
    "List",
    "Validate",
    "Compile",
    "GetCatalog",
    "ListSchedules",
    "DescribeSchedule",
    "GetWorkflow",
    "ListWorkflows",
    "GetStatus",
    "GetSteps",
    "GetStep",
    "DescribeWorkflow",
    "GetChange",
];

fn token(project: &Project, arguments: &[&str]) -> String {
    project.flow(&[&["token", "create"], arguments].concat()).exits(0).stdout.trim().into()
}

fn may(role: &str, method: &str) -> bool {
    match role {
        "viewer" => READS.contains(&method),
        "approver" => READS.contains(&method) || method == "Signal",
        _ => true,
    }
}

fn lacks_role(answer: &Value) -> bool {
    answer.to_string().contains("needs the role")
}

fn post(server: &Server, token: &str, path: &str, request: &Value) -> Value {
    server.http.post(format!("{}{path}", server.url)).bearer_auth(token).json(request).send().unwrap().json().unwrap()
}

/// One request of MCP's stateless revision.
fn mcp(server: &Server, token: &str, method: &str, mut params: Value) -> Value {
    const VERSION: &str = "2026-07-28";
    params["_meta"] = json!({
        "io.modelcontextprotocol/protocolVersion": VERSION,
        "io.modelcontextprotocol/clientInfo": {"name": "test", "version": "1"},
        "io.modelcontextprotocol/clientCapabilities": {},
    });
    let mut request = server.http.post(format!("{}/mcp", server.url)).bearer_auth(token);
    request = request.header("accept", "application/json, text/event-stream");
    request = request.header("mcp-protocol-version", VERSION).header("mcp-method", method);
    if let Some(name) = params["name"].as_str() {
        request = request.header("mcp-name", name);
    }
    let message = json!({"jsonrpc": "2.0", "id": 1, "method": method, "params": params});
    let text = request.json(&message).send().unwrap().text().unwrap();
    serde_json::from_str(text.rsplit("data: ").next().unwrap().trim()).unwrap_or_else(|_| panic!("{text}"))
}

fn is_missing(tool_answer: &Value) -> bool {
    let text = tool_answer["content"].to_string();
    tool_answer["isError"] == true && ["no such", "no workflow is saved"].iter().any(|words| text.contains(words))
}

fn start_gated(server: &Server, token: &str) -> Value {
    server.call(token, "Run", json!({"source": GATED, "wait": "50s"}))["workflowId"].clone()
}

/// The least request of `method` that reaches the service. It names the run `id`, and the workflow or schedule `gated`.
fn request_for(method: &descriptor::Method, id: &Value) -> Value {
    match method.name.as_str() {
        "Run" | "CreateSchedule" | "SaveWorkflow" => json!({"source": GATED}),
        "SignalWithStart" => json!({"source": GATED, "entityKey": "one", "name": "go"}),
        "Signal" => json!({"workflowId": id, "name": "go"}),
        "GetStep" => json!({"workflowId": id, "address": "gate"}),
        "Validate" => json!({"files": [{"name": "a.yaml", "source": "YQ=="}]}),
        "Compile" => json!({"file": {"name": "a.yaml", "source": "YQ=="}}),
        "List" | "ListSchedules" | "ListWorkflows" | "GetCatalog" | "GetStatus" | "GetChange" => json!({}),
        name if name.ends_with("Schedule") || name.ends_with("Workflow") => json!({"name": "gated"}),
        _ => json!({"workflowId": id}),
    }
}

#[test]
fn every_rpc_tool_and_console_route_is_held_to_every_role() {
    let project = Project::new();
    let tokens = ROLES.map(|role| (role, token(&project, &[role, "--role", role])));
    let server = Server::start(&project, &["--mcp", "--signals-from", "agent"]);
    let nobodys = json!("no-such-run");
    for (role, token) in &tokens {
        for method in descriptor::methods() {
            for prefix in ["", "/console/api"] {
                let path = format!("{prefix}/flowstate.v1.WorkflowService/{}", method.name);
                let answer = post(&server, token, &path, &request_for(method, &nobodys));
                assert_eq!(lacks_role(&answer), !may(role, &method.name), "{role} at {path}: {answer}");
            }
        }
        macro_rules! names {
            ($($name:literal => $method:ident($request:ident) -> $response:ident;)*) => { [$($name),*] };
        }
        for method in flowstate_api::operator_rpcs!(names) {
            let path = format!("/flowstate.v1.OperatorService/{method}");
            let answer = post(&server, token, &format!("/console/api{path}"), &json!({}));
            assert_eq!(lacks_role(&answer), *role != "operator", "{role} at {path}: {answer}");
            assert_eq!(post(&server, token, &path, &json!({}))["code"], "unimplemented");
        }
        let reveal = json!({"workflowId": nobodys, "revealSensitive": true});
        let evaluate = json!({"workflowId": nobodys, "address": "gate", "expression": "size(inputs.pin)"});
        for (method, request) in [("Get", &reveal), ("GetTimeline", &reveal), ("GetStep", &evaluate)] {
            let answer = server.call(token, method, request.clone());
            assert_eq!(lacks_role(&answer), matches!(*role, "viewer" | "approver"), "{role}, {method}: {answer}");
        }

        let tools = mcp(&server, token, "tools/list", json!({}))["result"]["tools"].take();
        let mut others = Vec::new();
        for name in tools.as_array().unwrap().iter().map(|tool| tool["name"].as_str().unwrap()) {
            let word = name.trim_start_matches("flowstate_").replace('_', "");
            let Some(method) = descriptor::methods().iter().find(|it| it.name.eq_ignore_ascii_case(&word)) else {
                others.push(name);
                continue;
            };
            let answer =
                mcp(&server, token, "tools/call", json!({"name": name, "arguments": request_for(method, &nobodys)}));
            assert_eq!(lacks_role(&answer), !may(role, &method.name), "{role} calls {name}: {answer}");
        }
        // None of these has an effect, except through the RPCs above.
        assert_eq!(others, ["flowstate_test", "flowstate_debug", "flowstate_docs"]);
    }
}

#[test]
fn no_role_reaches_another_tenants_runs_workflows_or_schedules() {
    let project = Project::new();
    let owner = token(&project, &["owner", "--tenant", "shop"]);
    let outsider = token(&project, &["outsider", "--tenant", "ledger", "--role", "operator"]);
    let server = Server::start(&project, &["--mcp", "--signals-from", "agent"]);
    let id = start_gated(&server, &owner);
    let tools = mcp(&server, &outsider, "tools/list", json!({}))["result"]["tools"].take();
    let tools = Vec::from_iter(tools.as_array().unwrap().iter().map(|tool| tool["name"].as_str().unwrap()));
    let mut tools_called = 0;
    assert_eq!(server.call(&owner, "SaveWorkflow", json!({"source": GATED}))["code"], Value::Null);
    for method in descriptor::methods() {
        let request = request_for(method, &id);
        if request.get("source").is_some() || method.serving.local {
            continue;
        }
        for prefix in ["", "/console/api"] {
            let path = format!("{prefix}/flowstate.v1.WorkflowService/{}", method.name);
            let answer = post(&server, &outsider, &path, &request);
            match request == json!({}) {
                true => assert!(!answer.to_string().contains("gated"), "{path}: {answer}"),
                false => assert_eq!(answer["code"], "not_found", "{path}: {answer}"),
            }
        }
        let is_its_tool =
            |name: &&&str| name.trim_start_matches("flowstate_").replace('_', "").eq_ignore_ascii_case(&method.name);
        if let Some(name) = tools.iter().find(is_its_tool) {
            let answer =
                mcp(&server, &outsider, "tools/call", json!({"name": name, "arguments": request}))["result"].take();
            match request == json!({}) {
                true => assert!(answer.is_object() && !answer.to_string().contains("gated"), "{name}: {answer}"),
                false => assert!(is_missing(&answer), "{name}: {answer}"),
            }
            tools_called += 1;
        }
    }
    assert!(tools_called > 10, "{tools:?}");
    let debugged = mcp(
        &server,
        &outsider,
        "tools/call",
        json!({"name": "flowstate_debug", "arguments": {"workflowId": id, "commands": ["continue"]}}),
    );
    assert!(is_missing(&debugged["result"]), "{debugged}");
    assert_eq!(server.call(&owner, "Get", json!({"workflowId": id}))["status"], "STATUS_RUNNING");
}

#[test]
fn a_token_is_kept_as_a_digest_and_works_until_it_is_revoked_or_expires() {
    let project = Project::new();
    let first = token(&project, &["clerk", "--claim", "team=shop", "--claim", "groups[]=a", "--claim", "groups[]=b"]);
    let server = Server::start(&project, &[]);
    let code = |token: &str| server.call(token, "List", json!({}))["code"].clone();
    let later = token(&project, &["controller", "--role", "approver"]);
    assert_eq!([code(&first), code(&later), code("flow_guess")], [Value::Null, Value::Null, json!("unauthenticated")]);

    let file = project.beside_config("tokens.toml");
    let kept = std::fs::read_to_string(&file).unwrap();
    assert!(!kept.contains(first.trim_start_matches("flow_")), "{kept}");
    let listed = project.flow(&["token", "list"]).exits(0).stdout;
    assert_mentions(&listed, &["clerk", "author", "groups=[a,b] team=shop", "controller", "approver"]);

    project.flow(&["token", "revoke", "clerk"]).exits(0);
    assert_eq!([code(&first), code(&later)], [json!("unauthenticated"), Value::Null]);

    let kept = std::fs::read_to_string(&file).unwrap();
    std::fs::write(&file, kept.replace("expires = \"2", "expires = \"1")).unwrap();
    assert_eq!(code(&later), "unauthenticated");
    server.logged("the token of controller expired");
    assert_eq!(code(&token(&project, &["controller"])), Value::Null);

    std::fs::write(&file, "tokens = 3").unwrap();
    assert_eq!(code(&later), "unavailable");
}

#[test]
fn a_token_that_would_not_do_what_was_meant_is_refused() {
    let project = Project::new();
    token(&project, &["clerk"]);
    let long = format!("note={}", "n".repeat(3000));
    for (arguments, remedy) in [
        (&["create", "clerk"][..], "flow token revoke clerk"),
        (&["create", "a#b"], "letters, digits"),
        (&["create", "guest", "--claim", "role=viewer"], "add --role viewer"),
        (&["create", "guest", "--claim", "team=a", "--claim", "team=b"], "'team[]=VALUE'"),
        (&["create", "guest", "--claim", &long], "2048 bytes"),
        (&["create", "guest", "--expires", "9000d"], "at most 3650d"),
        (&["revoke", "guest"], "flow token list"),
    ] {
        assert_mentions(&project.flow(&[&["token"], arguments].concat()).exits(1).stderr, &[remedy]);
    }
}

/// An issuer with the policy that `more` adds to, and a function that signs a token with these claims added.
fn provider(project: &Project, more: &str) -> (Issuer, impl Fn(Value) -> String + use<>) {
    let issuer = Issuer::start();
    let key = Key::new("ES256", "only");
    issuer.publish(&[&key]);
    let usual = issuer.claims("clerk", "shop");
    project.write("auth.yaml", policy(&usual["iss"], more));
    let sign = move |added: Value| {
        let mut claims = usual.clone();
        claims.as_object_mut().unwrap().extend(added.as_object().unwrap().clone());
        key.sign(&claims)
    };
    (issuer, sign)
}

fn policy(issuer: &Value, more: &str) -> String {
    format!("issuers:\n  - {{name: staff, issuer: {issuer}, audiences: [{AUDIENCE}], {more}}}\n")
}

fn role_of(server: &Server, token: &str) -> Value {
    post(server, token, "/sign-in/flowstate.v1.SignInService/GetSignIn", &json!({}))["caller"]["role"].clone()
}

#[test]
fn lists_nested_claims_and_scopes_decide_who_is_admitted_and_in_which_role() {
    let project = Project::new();
    let rules = "require: [{claim: scope, any_of: [runs]}], role_claim: realm_access.roles, \
                 role_map: {admins: operator, staff: viewer}";
    let (_issuer, sign) = provider(&project, rules);
    let server = Server::start(&project, &["--auth-policy", "auth.yaml"]);
    for (scope, roles, role) in [
        ("openid runs", json!(["staff"]), json!("viewer")),
        ("runs", json!(["admins", "staff", "other"]), json!("operator")),
        ("runs", json!("staff"), json!("viewer")),
        ("runs", json!(["operator"]), Value::Null),
        ("openid runs.read", json!(["admins"]), Value::Null),
    ] {
        let token = sign(json!({"scope": scope, "realm_access": {"roles": roles}}));
        assert_eq!(role_of(&server, &token), role, "{scope}, {roles}");
    }
}

#[test]
fn a_signal_rule_matches_a_claim_in_any_shape() {
    let project = Project::new();
    let (_issuer, sign) = provider(&project, "");
    let server =
        Server::start(&project, &["--auth-policy", "auth.yaml", "--identity-claim", "roles,realm_access.roles"]);
    for allow in [
        "[{claims: {roles: finance}}]",
        "[{claims: {realm_access.roles: finance}}]",
        "\"${'finance' in sender.identity.claims.realm_access.roles}\"",
    ] {
        let source = format!("{GATED}signals: {{go: {{allow: {allow}}}}}\n");
        let id = server.call(&sign(json!({})), "Run", json!({"source": source, "wait": "50s"}))["workflowId"].take();
        for (roles, code) in [(["staff", "finances"], json!("permission_denied")), (["staff", "finance"], Value::Null)]
        {
            let token = sign(json!({"roles": roles, "realm_access": {"roles": roles}}));
            let answer = server.call(&token, "Signal", json!({"workflowId": id, "name": "go"}));
            assert_eq!(answer["code"], code, "{allow}, {roles:?}: {answer}");
        }
    }
}

#[test]
fn an_operators_rule_reads_a_list_and_never_mistakes_one_for_text() {
    let project = Project::new();
    let (_issuer, sign) = provider(&project, "");
    project.write(
        "tasks.yaml",
        "deny: [\"identity.claims.kind == 'guest'\"]\nallow: [\"'staff' in identity.claims.groups\"]",
    );
    let flags = ["--auth-policy", "auth.yaml", "--identity-claim", "kind,groups", "--task-policy", "tasks.yaml"];
    let server = Server::start(&project, &flags);
    let source = "edition: v2026.4\nname: hello\nsteps: [{id: say, log: {message: hello}}]";
    for (kind, groups, status) in [
        (json!("member"), ["staff"], "STATUS_COMPLETED"),
        (json!("member"), ["other"], "STATUS_FAILED"),
        (json!(["guest"]), ["staff"], "STATUS_FAILED"),
    ] {
        let token = sign(json!({"kind": kind, "groups": groups}));
        let answer = server.call(&token, "Run", json!({"source": source, "wait": "50s"}));
        assert_eq!(answer["status"], status, "{kind}, {groups:?}: {answer}");
    }
}

#[test]
fn an_issuer_may_name_the_resource_by_an_id_as_entra_does() {
    let project = Project::new();
    let (issuer, sign) = provider(&project, &format!("resource_audience: {AUDIENCE}, scopes: ['api://flow/runs']"));
    let own = token(&project, &["agent"]);
    let iss = issuer.claims("", "")["iss"].as_str().unwrap().to_owned();
    let resource = ["--protected-resource", "http://localhost:9233/mcp", "--authorization-server", &iss];
    let server = Server::start(&project, &[&["--auth-policy", "auth.yaml", "--mcp"][..], &resource].concat());
    let metadata = server.http.get(format!("{}/.well-known/oauth-protected-resource/mcp", server.url)).send().unwrap();
    assert_eq!(metadata.json::<Value>().unwrap()["scopes_supported"], json!(["api://flow/runs"]));
    for (token, is_admitted) in [(sign(json!({})), true), (own, true), (sign(json!({"aud": "another-api"})), false)] {
        assert_eq!(mcp(&server, &token, "tools/list", json!({}))["result"].is_object(), is_admitted);
    }
}

#[test]
fn an_edited_policy_is_followed_and_a_broken_edit_is_not() {
    let project = Project::new();
    let (issuer, sign) = provider(&project, "");
    let server = Server::start(&project, &["--auth-policy", "auth.yaml"]);
    let token = sign(json!({}));
    assert_eq!(role_of(&server, &token), "author");
    let edit = |text: &str, words: &str| {
        flowstate_runtime::replace_file(&project.path("auth.yaml"), text).unwrap();
        server.logged(words);
        role_of(&server, &token)
    };
    let as_viewer = policy(&issuer.claims("", "")["iss"], "default_role: viewer");
    assert_eq!(edit(&as_viewer, "the auth policy changed, and is now in use"), "viewer");
    assert_eq!(edit(&as_viewer.replace("viewer", "boss"), "the old one stays in use"), "viewer");
    assert_eq!(issuer.fetches(), 1);
    assert_eq!(edit("issuers: []", "the auth policy changed, and is now in use"), Value::Null);
}

#[test]
fn a_tenant_at_its_limit_of_open_runs_starts_no_more_in_any_way() {
    let project = Project::new();
    let [shop, ledger] = ["shop", "ledger"].map(|name| token(&project, &[name, "--tenant", name]));
    project.write("auth.yaml", "limits: {default: {open_runs: 1}, tenants: {shop: {open_runs: 2}}}");
    let server = Server::start(&project, &["--auth-policy", "auth.yaml"]);
    let run =
        |token: &str, request_id: &str| server.call(token, "Run", json!({"source": GATED, "requestId": request_id}));
    let failing = "edition: v2026.4\nname: failing\ninputs: {n: {type: int, default: 0}}\nsteps: [{id: share, value: '${1 / inputs.n}'}]";
    let failed = server.call(&shop, "Run", json!({"source": failing, "wait": "50s"}));
    assert_eq!(failed["status"], "STATUS_FAILED", "{failed}");

    let first = run(&shop, "1")["workflowId"].take();
    let codes = [(&shop, "2"), (&shop, "3"), (&shop, "1"), (&ledger, "1"), (&ledger, "2")];
    let (full, taken) = (json!("resource_exhausted"), Value::Null);
    assert_eq!(
        codes.map(|(token, id)| run(token, id)["code"].take()),
        [&taken, &full, &taken, &taken, &full].map(Value::clone)
    );
    let mended = json!({"workflowId": failed["workflowId"], "source": failing.replace("1 /", "1 +")});
    assert_mentions(&server.call(&shop, "ResumeRun", mended.clone()).to_string(), &["2 open runs", "`limits:`"]);
    server.call(&shop, "CreateSchedule", json!({"source": GATED}));
    server.call(&shop, "TriggerSchedule", json!({"name": "gated"}));
    server.logged("schedule gated: a firing started no run");

    server.call(&shop, "Terminate", json!({"workflowId": first}));
    assert_eq!(server.call(&shop, "ResumeRun", mended)["code"], taken);
}

#[test]
fn a_tenant_past_its_rate_is_told_when_to_come_back_and_others_go_on() {
    let project = Project::new();
    let [shop, ledger] = ["shop", "ledger"].map(|name| token(&project, &[name, "--tenant", name]));
    project.write("auth.yaml", "limits: {tenants: {shop: {requests_per_minute: 1}}}");
    let server = Server::start(&project, &["--auth-policy", "auth.yaml"]);
    let list = |token: &str| server.rpc(token, "List", &json!({})).send().unwrap();
    assert_eq!([&shop, &ledger, &ledger].map(|token| list(token).status().as_u16()), [200; 3]);
    let refused = list(&shop);
    assert_eq!((refused.status().as_u16(), refused.headers().contains_key("retry-after")), (429, true));
}

#[test]
fn an_operators_grants_are_for_the_servers_runs_and_leave_it_able_to_start() {
    let project = Project::new();
    let admin = token(&project, &["admin", "--role", "operator"]);
    let operate = |server: &Server, method: &str, request: Value| {
        post(server, &admin, &format!("/console/api/flowstate.v1.OperatorService/{method}"), &request)
    };
    let secret = json!({"name": "KEY", "value": "k-123456", "hosts": ["api.example.com"]});
    let server = Server::start(&project, &[]);
    assert_eq!(operate(&server, "AllowHost", json!({"host": "api.example.com"}))["code"], Value::Null);
    assert_mentions(&operate(&server, "SetSecret", secret.clone()).to_string(), &["`secrets:` section"]);
    assert_eq!(operate(&server, "GetSettings", json!({}))["usualProfiles"], json!(["server"]));
    assert_mentions(&std::fs::read_to_string(project.beside_config("config.toml")).unwrap(), &["profiles.server"]);

    project.write("auth.yaml", "secrets: {allow: ['secret.name == \"KEY\"']}");
    let server = Server::start(&project, &["--auth-policy", "auth.yaml"]);
    assert_eq!(operate(&server, "SetSecret", secret)["code"], Value::Null);
}
