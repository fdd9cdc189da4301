//! Kills the service at seeded moments, while its runs wait for grants, run agents, write state and send notifications.

use std::collections::{BTreeMap, BTreeSet};
use std::thread;
use std::time::Duration;

use fastrand::Rng;
use serde_json::{Value, json};

use super::api::Api;
use super::model_api::{Says, reply, text};
use super::steps;
use crate::support::{Agent, Project, eventually};

/// An MCP server with the one tool `write`. It is slow, so that kills find calls in flight.
fn tool_server() -> Api {
    Api::answering(|request| {
        let Ok(message) = serde_json::from_str::<Value>(&request.body) else {
            return (405, String::new(), String::new());
        };
        let result = match message["method"].as_str().unwrap() {
            "initialize" => {
                json!({"protocolVersion": "2025-06-18", "capabilities": {"tools": {}}, "serverInfo": {"name": "s", "version": "1"}})
            }
            "tools/list" => {
                json!({"tools": [{"name": "write", "inputSchema": {"type": "object", "properties": {"key": {"type": "string"}}}}]})
            }
            "tools/call" => {
                thread::sleep(SLOW);
                json!({"content": [{"type": "text", "text": "written"}]})
            }
            _ => return (202, String::new(), String::new()),
        };
        (
            200,
            "Content-Type: application/json\r\n".into(),
            json!({"jsonrpc": "2.0", "id": message["id"], "result": result}).to_string(),
        )
    })
}

const SLOW: Duration = Duration::from_millis(20);

/// A model that writes its prompt with the tool, and then says that it is done.
fn model() -> Api {
    Api::answering(|request| {
        thread::sleep(SLOW);
        let says = match &request.json()["messages"].as_array().unwrap()[..] {
            [.., last] if last["role"] == "tool" => text("Done."),
            messages => Says::Calls(vec![("s__write", json!({"key": messages.last().unwrap()["content"]}))]),
        };
        reply(request, &says)
    })
}

struct Night {
    project: Project,
    /// An agent's host, which starts the runs and executes none.
    host: Agent,
    shop: Api,
    tools: Api,
    phone: Api,
    /// The workflow id of each run, by its key.
    runs: Vec<String>,
    open: BTreeSet<usize>,
    granted: BTreeSet<usize>,
    approved: BTreeSet<usize>,
}

impl Night {
    fn new() -> Self {
        let project = Project::new();
        let (shop, tools, phone) = (Api::ok(), tool_server(), Api::ok());
        project.add_model("chat", &model(), "");
        project.add_channel("webhook", &phone, "--on gate.opened,permission.requested,run.failed,run.completed");
        project.type_in(&format!("tools add s {} --header Authorization:none", tools.url("/mcp"))).exits(0);
        // With another profile it executes none of `agent`'s runs, even while the service is down.
        let host = Agent::connect(&mut project.command(&["mcp", "--profile", "onlooker"]));
        let source = steps(&[
            &format!(
                "{{id: order, retry: {{interval: 1ms}}, http: {{method: POST, url: '{}'}}}}",
                shop.url("/${inputs.key}")
            ),
            "{id: fix, agent: {model: m, prompt: '${inputs.key}', tools: [s.write]}}",
            "{id: keep, retry: {attempts: 99, interval: 1ms, backoff: 1}, state: {set: '${inputs.key}', value: true}}",
        ]);
        project.write("w.yaml", source + "inputs: {key: {type: string, required: true}}\n");
        project.type_in("save w.yaml --profile agent --offer").exits(0);
        Self {
            project,
            host,
            shop,
            tools,
            phone,
            runs: Vec::new(),
            open: BTreeSet::new(),
            granted: BTreeSet::new(),
            approved: BTreeSet::new(),
        }
    }

    fn start(&mut self) {
        let key = self.runs.len();
        self.runs.push(self.host.start(json!({"workflowName": "sample", "inputs": {"key": key.to_string()}})));
        self.open.insert(key);
    }

    fn get(&mut self, key: usize) -> Value {
        self.host.call("flowstate_get", json!({"workflowId": self.runs[key], "steps": ["keep"]})).json()
    }

    /// Does what the person does: grants each request once, and approves each call once.
    fn attend(&mut self) {
        for key in self.open.clone() {
            let run = self.get(key);
            let id = &self.runs[key];
            if run["status"] != "STATUS_RUNNING" {
                self.open.remove(&key);
            } else if run["pendingPermissions"][0].is_object() && self.granted.insert(key) {
                self.project.flow(&["allow", "--run", id]).exits(0);
            } else if let Some(gate) = run["progress"]["pendingWaits"][0]["address"].as_str()
                && self.approved.insert(key)
            {
                self.project
                    .flow(&["signal", id, "approve_tool", "--gate", gate, "--data", r#"{"approved": true}"#])
                    .exits(0);
            }
        }
    }

    /// How often each key was ordered, and how often it was written.
    fn effects(&self) -> BTreeMap<usize, (usize, usize)> {
        let mut effects = BTreeMap::<_, (usize, usize)>::new();
        for target in self.shop.targets() {
            let key = target[1..].parse().unwrap();
            assert!(self.granted.contains(&key), "run {key} reached its host with no grant");
            effects.entry(key).or_default().0 += 1;
        }
        let messages = self.tools.requests().into_iter().filter_map(|it| serde_json::from_str::<Value>(&it.body).ok());
        for call in messages.filter(|message| message["method"] == "tools/call") {
            let key = call["params"]["arguments"]["key"].as_str().unwrap().parse().unwrap();
            assert!(self.approved.contains(&key), "run {key} wrote with no approval");
            effects.entry(key).or_default().1 += 1;
        }
        effects
    }

    /// How many events of `kind` the channel was sent. A message that was sent again counts once.
    fn told(&self, kind: &str) -> usize {
        let mut messages = BTreeMap::new();
        for request in self.phone.requests() {
            // A kill can cut a request short.
            let Ok(message) = serde_json::from_str::<Value>(&request.body) else { continue };
            if message["type"] == kind {
                let count = message["data"]["count"].as_u64().unwrap() as usize;
                let earlier = messages.insert(request.header("webhook-id").to_owned(), count);
                assert!(earlier.is_none_or(|earlier| earlier == count), "a message changed when it was sent again");
            }
        }
        messages.values().sum()
    }
}

/// Kills the service `kills` times, lets every run end, and checks them. Gives how many completed, and how many had a
/// write in flight at a kill.
fn survive(kills: u32) -> (usize, usize) {
    let mut rng = Rng::with_seed(kills.into());
    let mut night = Night::new();
    // A channel gets `run.completed` once a service has seen it.
    let service = night.project.service();
    let db = rusqlite::Connection::open(night.project.store()).unwrap();
    eventually(|| db.query_row("SELECT 1 FROM subscriptions WHERE event = 'run.completed'", [], |_| Ok(())).is_ok());
    drop((service, db));

    for _ in 0..kills {
        if night.open.len() < 6 {
            night.start();
        }
        let is_attended_while_up = rng.bool();
        if !is_attended_while_up {
            night.attend();
        }
        let service = night.project.service();
        if is_attended_while_up {
            night.attend();
        }
        thread::sleep(Duration::from_micros(rng.u64(0..300_000)));
        drop(service);
        night.effects();
    }

    let _service = night.project.service();
    let ending = std::cell::RefCell::new(&mut night);
    eventually(|| {
        ending.borrow_mut().attend();
        ending.borrow().open.is_empty()
    });
    let effects = night.effects();
    let mut completed = 0;
    for key in 0..night.runs.len() {
        let run = night.get(key);
        let (ordered, written) = effects.get(&key).copied().unwrap_or_default();
        if run["status"] == "STATUS_COMPLETED" {
            completed += 1;
            assert_eq!((ordered, written, &run["outputs"]["steps"]["keep"]["version"]), (1, 1, &json!(1)), "{run}");
        } else {
            assert!(run["error"]["kind"] == "UpstreamUnknown" && ordered <= 1 && written <= ordered, "{run}");
        }
    }
    let failed = night.runs.len() - completed;
    eventually(|| night.told("run.completed") >= completed && night.told("run.failed") >= failed);
    assert_eq!((night.told("run.completed"), night.told("run.failed")), (completed, failed));
    // Questions are summed up once a minute, so the last ones may still wait. None is lost: each is sent or in the outbox.
    let db = rusqlite::Connection::open(night.project.store()).unwrap();
    for (kind, asked) in [("permission.requested", night.granted.len()), ("gate.opened", night.approved.len())] {
        let sql = "SELECT count(*) FROM outbox JOIN subscriptions USING (event) WHERE event = ? AND id > sent";
        let waiting = || db.query_row(sql, [kind], |row| row.get::<_, u32>(0)).unwrap() as usize;
        eventually(|| night.told(kind) + waiting() == asked);
    }
    (completed, failed)
}

#[test]
fn twenty_kills_of_the_service_lose_and_repeat_nothing() {
    survive(20);
}

#[test]
#[ignore = "takes a minute for every 200 kills; KILLS sets their number"]
fn two_hundred_kills_of_the_service_lose_and_repeat_nothing() {
    let kills = std::env::var("KILLS").map_or(200, |kills| kills.parse().unwrap());
    let (completed, unknown) = survive(kills);
    println!("{kills} kills: {completed} runs completed, and {unknown} stopped at a write that a kill had cut off");
    assert!(completed > 0 && unknown > 0, "the test showed little");
}
