//! `flow setup`.

use std::fs;

use serde_json::{Value, json};

use crate::support::{Project, Ran, as_saved, assert_mentions};

const FLOW: &str = env!("CARGO_BIN_EXE_flow");

fn setup(project: &Project, arguments: &[&str]) -> Ran {
    let mut command = project.command(&[&["setup"], arguments].concat());
    command.env("HOME", project.path(".home")).env("PATH", "").env_remove("CODEX_HOME").env_remove("CLAUDE_CONFIG_DIR");
    command.output().unwrap().into()
}

#[test]
fn each_host_gets_an_absolute_path_in_its_own_file_after_the_change_is_shown() {
    let hosts = [
        ("claude-code", ".claude.json"),
        ("claude-desktop", "Claude/claude_desktop_config.json"),
        ("cursor", ".cursor/mcp.json"),
        ("vscode", "Code/User/mcp.json"),
        ("codex", ".codex/config.toml"),
    ];
    for (host, file) in hosts {
        let project = Project::new();
        let shown = setup(&project, &[host]).exits(1);
        assert_mentions(&shown.stdout, &[file, "+ ", FLOW]);
        assert!(shown.stderr.contains("--yes") && !project.path(".home").exists());

        let path = setup(&project, &[host, "--yes"]).exits(0).stdout.lines().next().unwrap().to_owned();
        let text = fs::read_to_string(path).unwrap();
        let parsed = || serde_json::from_str::<Value>(&text).unwrap();
        match host {
            "codex" => assert_eq!(text, format!("[mcp_servers.flowstate]\ncommand = {FLOW:?}\nargs = [\"mcp\"]\n")),
            "vscode" => assert_eq!(
                parsed(),
                json!({"servers": {"flowstate": {"type": "stdio", "command": FLOW, "args": ["mcp"]}}})
            ),
            _ => assert_eq!(parsed(), json!({"mcpServers": {"flowstate": {"command": FLOW, "args": ["mcp"]}}})),
        }
        assert_mentions(&setup(&project, &[host]).exits(0).stdout, &["already"]);
    }
}

#[test]
fn the_rest_of_the_file_is_kept_and_its_secrets_are_not_shown() {
    let json = "{\n  // mine\n  \"big\": 12345678901234567890123,\n  \"mcpServers\": {\n    \"flowstate\": {\"command\": \"flow\", \"args\": [\"mcp\", \"--db\", \"x\"], \"env\": {\"K\": \"hunter2\"}},\n  },\n}\n";
    let toml = "# mine\nmodel = 'm'\n\n[mcp_servers.flowstate]\ncommand = \"flow\" # here\nargs = ['mcp', '--db', 'x']\nenv = {K = 'hunter2'}\n";
    for (host, text) in [("cursor", json), ("codex", toml)] {
        let expected = text.replace("\"flow\"", &format!("{FLOW:?}"));
        let forms = as_saved(text).map(|bytes| (bytes, expected.replace('\n', "\r\n")));
        for (bytes, expected) in forms.into_iter().chain([(text.into(), expected)]) {
            let project = Project::new();
            let shown = setup(project.write("file", bytes), &[host, "--file", "file", "-y"]).exits(0).stdout;
            assert!(shown.contains("- ") && !shown.contains("hunter2"), "{shown}");
            assert_eq!(fs::read_to_string(project.path("file")).unwrap(), expected);
        }
    }
}

#[test]
fn a_file_that_cannot_be_understood_is_left_alone() {
    let cases = [
        ("cursor", "{\"mcpServers\": {", "line 1"),
        ("cursor", "[]", "JSON object"),
        ("cursor", "{\"mcpServers\": []}", "`mcpServers` is not"),
        ("cursor", "{\"mcpServers\": {\"flowstate\": {\"url\": \"https://flow.example.com\"}}}", "remote"),
        ("codex", "a = 1\nb = \n", "line 2"),
        ("codex", "mcp_servers = 1", "`mcp_servers` is not"),
    ];
    for (host, text, words) in cases {
        let project = Project::new();
        setup(project.write("file", text), &[host, "--file", "file", "-y"]).refuses(&["not changed", words]);
        assert_eq!(fs::read_to_string(project.path("file")).unwrap(), text);
    }
}

#[test]
fn a_flow_in_the_cache_of_npx_is_not_installed_and_tells_the_agent_where_it_is() {
    // It is beside the built one, so that it can be a link to that.
    let folder = tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR")).unwrap();
    let cached = folder.path().join("_npx/flow");
    std::fs::create_dir(folder.path().join("_npx")).unwrap();
    std::fs::hard_link(env!("CARGO_BIN_EXE_flow"), &cached).unwrap();
    let project = Project::using(cached.into(), "/usr/bin:/bin".into());
    for command in ["up --print", "setup cursor --yes --file host.json"] {
        project.type_in(command).refuses(&["is in a cache", "npm install --global flowstate-rs"]);
    }
    let hello =
        json!({"protocolVersion": "2025-11-25", "capabilities": {}, "clientInfo": {"name": "t", "version": "1"}});
    let request = json!({"jsonrpc": "2.0", "id": 1, "method": "initialize", "params": hello});
    let answer = project.pipe(format!("{request}\n"), &["mcp"]).json();
    assert_mentions(answer["result"]["instructions"].as_str().unwrap(), &["has no `flow` command", "_npx/flow"]);
}
