//! The configuration file, and what a server is started with.

use std::collections::BTreeSet;

use serde_json::json;

use super::{Served, tool, workflow};
use crate::secrets::ran;
use crate::support::{Lines, Running, as_saved, assert_mentions, repository};

#[test]
fn a_child_gets_the_usual_variables_and_what_the_file_gives() {
    let served = Served::with(json!([tool("get")]));
    let env = json!({"PLAIN": "$${a}", "PORT": 80, "TERM": null, "FILLED": "${GIVEN}/${env:GIVEN}/${UNSET:-else}", "API_KEY": "${HIDDEN}", "DB": "pg://me:open%20sesame@db/x"});
    served.configure(json!({"env": env}));
    served.before("get", "env > env; echo \"using $API_KEY\" >&2");
    served.say("get", "the key is hunter2-hunter2, open sesame");
    let mut command = served.command("task run s.get");
    let of_flow = |name: &str| name.starts_with("FLOWSTATE_") || name == "PATH";
    for (name, _) in std::env::vars().filter(|(name, _)| !of_flow(name)) {
        command.env_remove(name);
    }
    command.env("USER", "me").env("TERM", "dumb").env("HTTPS_PROXY", "http://proxy.test");
    let called = ran(command.env("GIVEN", "g").env("HIDDEN", "hunter2-hunter2").env("HOME", "/nowhere")).exits(0);
    assert_mentions(&called.stdout, &["the key is [REDACTED], [REDACTED]"]);
    assert_mentions(&called.stderr, &["s: using [REDACTED]"]);

    let of_the_shell = ["PWD=", "OLDPWD=", "SHLVL=", "_=", "PATH="];
    let seen = served.lines("env").into_iter().filter(|line| !of_the_shell.iter().any(|name| line.starts_with(name)));
    let expected = [
        "API_KEY=hunter2-hunter2",
        "DB=pg://me:open%20sesame@db/x",
        "FILLED=g/g/else",
        "HOME=/nowhere",
        "HTTPS_PROXY=http://proxy.test",
        "PLAIN=${a}",
        "PORT=80",
        "USER=me",
    ];
    assert_eq!(BTreeSet::from_iter(seen), BTreeSet::from(expected.map(String::from)));
    assert!(served.lines("env").contains(&format!("PATH={}", std::env::var("PATH").unwrap())));
}

#[test]
fn a_hosts_own_file_works_as_it_is_saved() {
    let served = Served::with(json!([tool("get")]));
    let entry = json!({"type": "stdio", "command": "sh", "args": [repository("tests/it/support/mcp-server.sh")], "autoApprove": []});
    let itself = json!({"command": "flow", "args": ["mcp", "--mcp-config", "servers.json"]});
    let off = json!({"type": "sse", "url": "${UNSET}", "disabled": true});
    let file = json!({"theme": "\\\"//*", "mcpServers": {"my tools": entry, "flowstate": itself, "old": off}});
    for saved in as_saved(&serde_json::to_string_pretty(&file).unwrap().replace("  ", "\t").replacen(
        '\n',
        " // \"é: \n/* {\n */\u{a0}",
        1,
    )) {
        served.0.write("servers.json", saved).write("elsewhere/.keep", "");
        let mut command = served.command("tasks --mcp-config ../servers.json");
        let listed = ran(command.current_dir(served.0.path("elsewhere"))).exits(0);
        let names = Vec::from_iter(listed.stdout.lines().filter_map(|line| line.split(' ').next()));
        assert_eq!(
            (names, listed.stderr.contains("MCP server")),
            (vec!["agent", "exec", "http", "llm", "log", "my_tools.get", "state", "tool"], false)
        );
    }
}

#[test]
fn a_short_task_name_is_not_taken_for_a_misspelt_key() {
    let served = Served::with(json!([]));
    served.0.write("w.yaml", workflow("[{id: a, s.echo: {}}, {id: b, s.lep: {}}]"));
    let faults = served.flow("validate w.yaml").exits(1).stdout;
    assert_mentions(&faults, &["unknown task `s.echo`", "unknown task `s.lep`"]);
}

#[test]
fn a_broken_entry_is_absent_with_its_position_and_the_others_work() {
    let served = Served::with(json!([tool("get")]));
    let cases = [
        (r#""s": 5"#, "2:6:", "must be a mapping"),
        (r#""s": {"command": "x", "allowedTools": []}"#, "2:23:", "unknown key `allowedTools`"),
        (r#""s": {"command": "x", "envFile": "gone"}"#, "2:34:", "`envFile` cannot be used"),
        (r#""s": {"command": "${input:api-key}"}"#, "2:18:", "set the variable FLOWSTATE_MCP_INPUT_API_KEY"),
        (r#""s": {"command": "x", "tool": ["a"]}"#, "2:23:", "did you mean `tools`"),
        (r#""s": {"command": " "}"#, "2:18:", "`command` is empty"),
        (r#""s": {"args": []}"#, "2:1:", "either a `command` or a `url`"),
        (r#""s": {"command": "x", "args": "-y z"}"#, "2:31:", "must be a list"),
        (r#""s": {"command": "x", "tools": null}"#, "2:32:", "must be a list"),
        (r#""s": {"command": "${UNSET}"}"#, "2:18:", "\"UNSET\" is not set"),
        (r#""s": {"command": "x", "secretInputs": ["a"]}"#, "2:39:", r#"{"TOOL": ["INPUT"]}"#),
        (r#""s": {"command": "x", "startTimeout": 5}"#, "2:39:", "such as \"30s\""),
        (r#""s": {"type": "sse", "url": "https://tools.test"}"#, "2:15:", "streamable HTTP"),
        (r#""s": {"url": "http://tools.test"}"#, "2:14:", "https://"),
        (r#""s": {"url": "https://tools.test", "headers": {"A": "b\nc"}}"#, "2:48:", "on one line"),
        (r#""a.b": {"command": "x"}, "a_b": {"command": "x"}"#, "2:26:", "also `a_b.*`"),
    ];
    let sound = json!({"command": "sh", "args": [repository("tests/it/support/mcp-server.sh")]});
    for (servers, position, fault) in cases {
        served.0.write("servers.json", format!("{{\"mcpServers\": {{\n{servers}, \"sound\": {sound}\n}}}}"));
        let prefix = if servers.contains("a_b") { "a_b" } else { "s" };
        served.flow(&format!("task run {prefix}.get")).refuses(&["is left out", position, fault]);
        assert_mentions(&served.flow("task run sound.get").exits(0).stdout, &["done"]);
    }
}

#[test]
fn a_file_of_vs_code_is_read_with_its_variables_and_keys() {
    let served = Served::with(json!([tool("get")]));
    let env = json!({"BOTH": "entry", "AT": "${workspaceFolder}${/}x", "MINE": "${userHome}", "ASKED": "${input:pin}/${input:zone}"});
    let entry = json!({
        "type": "local", "command": "sh", "args": [repository("tests/it/support/mcp-server.sh")], "env": env,
        "envFile": "${workspaceFolder}/.env", "gallery": true, "version": "1", "dev": {}, "oauth": {}, "colour": "red",
    });
    let inputs = json!([{"id": "pin", "password": true}, {"id": "zone", "default": "north"}]);
    served.0.write(".vscode/mcp.json", json!({"servers": {"s": entry}, "inputs": inputs}).to_string());
    served.before("get", "env > env");
    served.say("get", "correct-horse and battery-staple");
    let workspace = served.0.path("").canonicalize().unwrap();
    for saved in as_saved("# ours\nBOTH=file\nexport API_KEY=\"battery-staple\"\n") {
        served.0.write(".env", saved);
        let mut command = served.command("task run s.get --mcp-config .vscode/mcp.json");
        let called = ran(command.env("HOME", "/nowhere").env("FLOWSTATE_MCP_INPUT_PIN", "correct-horse")).exits(0);
        assert_mentions(&called.stdout, &["[REDACTED] and [REDACTED]"]);
        let at = format!("AT={}/x", workspace.display());
        for line in ["BOTH=entry", &at, "MINE=/nowhere", "ASKED=correct-horse/north", "API_KEY=battery-staple"] {
            assert!(served.lines("env").iter().any(|seen| seen == line), "{line}");
        }
    }
}

#[test]
fn a_broken_file_stops_the_start_with_its_position() {
    let served = Served::with(json!([]));
    served.0.write("servers.json", "{\"mcpServers\": {\n\"s\": {\"command\": \"x\" \"args\": []}\n}}");
    served.flow("mcp").refuses(&["servers.json:2:21:", "invalid JSON: expected comma"]);
    served.0.write("servers.json", r#"{"mcpservers": {}}"#);
    served.flow("worker").refuses(&["servers.json:1:1: the file has no `mcpServers`"]);
}

#[test]
fn a_worker_that_names_the_same_file_executes_a_run_with_the_servers_that_it_now_holds() {
    let served = Served::with(json!([tool("get"), tool("put")]));
    served.configure(json!({"tools": ["get"]}));
    served.0.write("w.yaml", workflow("[{id: a, s.get: {}}, {id: b, log: {message: through}}]"));
    let started = served.flow("run w.yaml --detach").exits(0);
    assert_mentions(&started.stderr, &["flow worker --db ", " --mcp-config /"]);
    served.0.flow(&["adopt", "--all"]).refuses(&["uses the task \"s.get\"", "nothing was adopted"]);
    served.configure(json!({"tools": ["get", "put"]}));
    let mut worker = Running(served.command("worker").spawn().unwrap());
    let said = Lines::of(worker.0.stderr.take().unwrap());
    said.until("through");
    assert_eq!(served.calls().len(), 1);

    served.0.write("w.yaml", workflow("[{id: ask, wait_for_signal: go}, {id: a, s.get: {}}]"));
    let id = served.flow("run w.yaml --detach").exits(0).stdout;
    served.configure(json!({"tools": ["put"]}));
    said.until("the permissions were edited");
    served.0.flow(&["signal", id.trim(), "go"]).exits(0);
    assert_mentions(&served.0.flow(&["watch", id.trim()]).exits(1).stderr, &["unknown task \"s.get\""]);
    assert_eq!(served.calls().len(), 1);
}
