//! The inputs that each target starts from.

use std::collections::{BTreeMap, BTreeSet};
use std::io;

use flowstate_api::buffa::Message;
use flowstate_api::json::to_sparse_json;
use flowstate_api::pb;
use flowstate_engine::{Changes, Review, Run};
use flowstate_flowfile::{EDITION, compile};
use flowstate_fuzz::bundle::Bundle;
use flowstate_fuzz::checks::{sample_run, snapshot_input};
use flowstate_fuzz::drive::drive;
use flowstate_fuzz::samples;
use flowstate_mcp::Rpc;
use flowstate_tasks::{EgressPolicy, Tasks};
use serde_json::json;

use crate::project::{self, Example};

const SCRIPT: [&str; 14] = [
    "break each[1]/book if kilos > 2",
    "step",
    "scope",
    "until s3",
    "info",
    "continue",
    "inspect steps",
    "bt",
    "finish",
    "back",
    "complete p inputs.",
    "delete each[1]/book",
    "next",
    "p inputs.token",
];

/// What seeds are made of.
pub(crate) struct Material {
    examples: Vec<Example>,
    snippets: BTreeSet<String>,
}

impl Material {
    pub(crate) fn gather() -> io::Result<Self> {
        let generated = (0..samples::COUNT).map(samples::workflow).map(|sample| Example {
            workflow: sample.source,
            tests: samples::test_file(true),
            files: sample.files,
        });
        Ok(Self {
            examples: project::examples()?.into_iter().chain(generated).collect(),
            snippets: project::snippets()?,
        })
    }

    fn having(&self, mark: &str) -> impl Iterator<Item = &String> {
        self.snippets.iter().filter(move |snippet| snippet.contains(mark))
    }

    pub(crate) fn expressions(&self) -> Vec<Vec<u8>> {
        let is_expression =
            |text: &&String| flowstate_cel::parse(text).is_ok_and(|ast| ast.root.children().next().is_some());
        let reading = ["m.json.tags[?1]", "l.map(x, x + n)", "s.split('')"].map(String::from);
        self.snippets.iter().filter(is_expression).cloned().chain(reading).map(Vec::from).collect()
    }

    pub(crate) fn flowfiles(&self) -> Vec<Vec<u8>> {
        let head = format!("edition: {EDITION}\nname: sample\n");
        let whole = |part: &String| match part {
            _ if part.contains("edition:") => part.clone(),
            _ if part.trim_start().starts_with("- ") => format!("{head}steps:\n{part}"),
            _ if part.starts_with("{id:") => format!("{head}steps:\n- {part}"),
            _ if part.contains("steps:") => format!("{head}{part}"),
            _ => format!("{head}{part}\nsteps: [{{id: a, value: 1}}]"),
        };
        let parts = ["id: ", "inputs:", "triggers:", "signals:"].into_iter().flat_map(|mark| self.having(mark));
        let examples = self.examples.iter().map(|example| Bundle::write(&example.workflow, &example.files));
        parts.filter(|part| !part.contains("tests:")).map(whole).chain(examples).map(Vec::from).collect()
    }

    pub(crate) fn test_files(&self) -> Vec<Vec<u8>> {
        let examples = self.examples.iter().map(|Example { workflow, tests, files }| {
            Bundle::write(tests, &[&[("workflow.yaml".into(), workflow.clone())], &files[..]].concat())
        });
        let files = self.having("tests:").cloned().chain([samples::test_file(false)]);
        files.chain(examples).map(Vec::from).collect()
    }

    pub(crate) fn scripts(&self) -> Vec<Vec<u8>> {
        let verbs = ["inspect ", "p ", "break ", "until ", "complete ", "help", "breakpoints", "quit"];
        let commands = self.snippets.iter().filter(|text| verbs.iter().any(|verb| text.starts_with(verb)));
        let whole = (0..2 * samples::COUNT).map(|pick| (pick, SCRIPT.join("\n")));
        let short = commands.map(|command| (samples::COUNT, format!("step\n{command}\ncontinue")));
        whole.chain(short).map(|(pick, script)| [&[pick], script.as_bytes()].concat()).collect()
    }

    pub(crate) fn tool_calls(&self) -> Vec<Vec<u8>> {
        let mut calls = Vec::from_iter(Rpc::all().map(|rpc| (rpc.tool_name(), rpc.empty_request())));
        let mut add = |tool: &str, arguments| calls.push((format!("flowstate_{tool}"), arguments));
        add("docs", json!({"topic": "testing"}));
        add("get_catalog", json!({"task": "http"}));
        add("get", json!({"workflowId": "a", "wait": "1s"}));
        add("signal", json!({"workflowId": "a", "name": "go", "payload": {"approved": true, "n": [1.5, null]}}));
        add("debug", json!({"workflowId": "a", "commands": SCRIPT}));
        for Example { workflow, tests, files } in &self.examples {
            let files = BTreeMap::from_iter(files.clone());
            let file = json!({"name": "a.yaml", "source": workflow});
            add("validate", json!({"files": [file]}));
            add("compile", json!({"file": file}));
            add("run", json!({"source": workflow, "inputs": {"n": 1}, "requestId": "a"}));
            add("run_local", json!({"source": workflow, "files": files, "inputs": {}, "signals": {}}));
            add("test", json!({"workflow": workflow, "tests": tests, "files": files}));
            add("debug", json!({"workflow": workflow, "tests": tests, "files": files, "commands": SCRIPT}));
        }
        for workflow in self.compiled().take(3) {
            add("run", json!({"workflow": to_sparse_json(&workflow)}));
        }
        calls
            .into_iter()
            .map(|(name, arguments)| json!({"name": name, "arguments": arguments}).to_string().into())
            .collect()
    }

    pub(crate) fn workflows(&self) -> Vec<Vec<u8>> {
        self.compiled()
            .flat_map(|workflow| [to_sparse_json(&workflow).to_string().into(), workflow.encode_to_vec()])
            .collect()
    }

    pub(crate) fn settings(&self) -> Vec<Vec<u8>> {
        let files = ["egress:", "exec:", "issuers:", "deny:", "secrets:\n  allow", "mcpServers"]
            .into_iter()
            .flat_map(|mark| self.having(mark));
        let words = ["*.example.com:8443", "[::1]:80", "https://Example.com/", "127.0.0.1", "5/s", "100/d"];
        files.map(String::as_str).chain(words).map(Vec::from).collect()
    }

    pub(crate) fn schedules(&self) -> Vec<Vec<u8>> {
        let lines = self.having(" * ").chain(self.having("@every")).filter(|line| line.len() < 64);
        lines
            .flat_map(|line| {
                ["", "\nAmerica/Toronto", "\nAustralia/Lord_Howe"].map(|zone| format!("{line}{zone}").into())
            })
            .collect()
    }

    fn compiled(&self) -> impl Iterator<Item = pb::Workflow> {
        let catalog = samples::catalog();
        self.flowfiles().into_iter().filter_map(move |input| {
            let bundle = Bundle::read(&input);
            compile("sample.yaml", bundle.main, &catalog, &bundle.files()).ok()
        })
    }
}

/// The states that the samples pass through, resumed runs included, with their events and task requests.
pub(crate) fn snapshots() -> Vec<Vec<u8>> {
    let mut seeds = Vec::new();
    for (pick, seed) in (0..samples::COUNT).flat_map(|pick| (0..6).map(move |seed| (pick, seed))) {
        let headed = |stored: &[u8]| [&[pick, seed, 1], stored].concat();
        let mut keep = |run: &Run| {
            seeds.push(snapshot_input(pick, &run.snapshot()));
            seeds.extend(run.tasks_in_flight().map(|request| headed(&request.encode())));
        };
        keep(sample_run(pick));
        let journal = drive(sample_run(pick).clone(), seed.into(), &mut keep);
        let events = Vec::from_iter(journal.entries.iter().map(|entry| headed(&entry.event)));
        let resume = |review: Review| {
            review.resume(&Changes::default(), &Tasks::new(EgressPolicy::deny_all()), review.end().now())
        };
        if let Some(resumed) = Review::of(journal, || false).and_then(|review| resume(review.ok()?).ok()) {
            keep(&resumed.run);
        }
        seeds.extend(events);
    }
    seeds
}

/// The snapshots and events in the stores that the first release wrote.
pub(crate) fn first_release_blobs() -> rusqlite::Result<Vec<Vec<u8>>> {
    let mut seeds = Vec::new();
    for name in ["format-1", "format-1-killed", "snapshot-2"] {
        let uri = format!("file:{}/crates/sqlite/tests/fixtures/{name}.db?immutable=1", project::ROOT);
        let db = rusqlite::Connection::open(uri)?;
        let sql = "SELECT event, previous IS NULL FROM journal UNION SELECT state, true FROM snapshots";
        let mut select = db.prepare(sql)?;
        for row in select.query_map([], |row| row.try_into())? {
            let (bytes, is_snapshot): (Vec<u8>, bool) = row?;
            seeds.push(if is_snapshot { snapshot_input(0, &bytes) } else { [&[0, 0, 1], &bytes[..]].concat() });
        }
    }
    Ok(seeds)
}
