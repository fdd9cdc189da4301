//! A compiled workflow in words, for a person to review. It is made from what runs, and not from the file's text.

use std::collections::BTreeMap;

use flowstate_api::pb::node::Kind;
use flowstate_api::pb::value::{Kind as ValueKind, structure};
use flowstate_api::pb::wait::Kind as WaitKind;
use flowstate_api::{expr, pb, time, value};
use flowstate_cel::{Expr, ExprKind, format_duration};
use flowstate_engine::catalog::{AGENT, LLM, TOOL};

/// Callees can repeat a few lines into very many steps.
const MAX_STEPS: usize = 20_000;

/// The steps of `workflow` and of its callees, each before those that it holds.
pub fn diagram(workflow: &pb::Workflow) -> Vec<pb::DiagramStep> {
    let mut steps = Vec::new();
    add_list(&mut steps, workflow, &workflow.steps, 0);
    if steps.len() > MAX_STEPS {
        steps.truncate(MAX_STEPS);
        steps.push(branch(format!("The diagram ends after {MAX_STEPS} steps, and the workflow has more"), 0));
    }
    steps
}

fn add_list(steps: &mut Vec<pb::DiagramStep>, workflow: &pb::Workflow, list: &[pb::Node], depth: i32) {
    for node in list {
        if steps.len() > MAX_STEPS {
            return;
        }
        steps.push(describe(workflow, node, depth));
        let mut add_branch = |label, list: &[pb::Node]| {
            steps.push(branch(label, depth + 1));
            add_list(steps, workflow, list, depth + 2);
        };
        match &node.kind {
            Some(Kind::Parallel(parallel)) => {
                (1..).zip(&parallel.branches).for_each(|(nth, it)| add_branch(format!("Branch {nth}"), &it.steps));
            }
            Some(Kind::Switch(switch)) => {
                for case in &switch.cases {
                    add_branch(Vec::from_iter(case.values.iter().map(cel)).join(" or "), &case.steps);
                }
                switch.default.as_option().into_iter().for_each(|it| add_branch("Otherwise".into(), &it.steps));
            }
            Some(Kind::ForEach(each)) => add_list(steps, workflow, &each.body, depth + 1),
            Some(Kind::Loop(looping)) => add_list(steps, workflow, &looping.body, depth + 1),
            Some(Kind::Call(call)) if !is_agent(call) => {
                add_list(steps, &call.workflow, &call.workflow.steps, depth + 1)
            }
            _ => {}
        }
    }
}

pub(crate) fn is_agent(call: &pb::Call) -> bool {
    call.source == crate::syntax::AGENT_PATH
}

fn branch(summary: String, depth: i32) -> pb::DiagramStep {
    pb::DiagramStep { kind: "branch".into(), summary, depth, ..Default::default() }
}

fn describe(workflow: &pb::Workflow, node: &pb::Node, depth: i32) -> pb::DiagramStep {
    let mut notes = policy_notes(node);
    let mut inputs = Vec::from_iter(node.vars.iter().map(|(name, value)| format!("vars.{name}: {}", text(value))));
    let (kind, summary) = match &node.kind {
        Some(Kind::Task(task)) => {
            inputs.extend(listed(&task.inputs));
            (task.name.as_str(), task_summary(task))
        }
        Some(Kind::Call(call)) => {
            inputs.extend(listed(&call.arguments));
            let argument = |name| call.arguments.get(name).map(text);
            if is_agent(call) {
                notes.extend(argument("tools").map(|tools| format!("may call {tools}")));
                notes.push(match argument("approve_tools").or_else(|| argument("approve")).as_deref() {
                    None | Some("writes") => "a person approves each call that may write".into(),
                    Some("all") => "a person approves every call".into(),
                    Some("none") => "nobody approves its calls".into(),
                    Some(some) => format!("a person approves only {some}"),
                });
                (AGENT, argument("prompt").unwrap_or_default())
            } else {
                ("call", call.source.clone())
            }
        }
        Some(Kind::ForEach(each)) => {
            notes.extend((each.max_parallel > 1).then(|| format!("{} at a time", each.max_parallel)));
            let name = if each.iterator.is_empty() { "item" } else { &each.iterator };
            ("for_each", format!("Each {name} of {}", cel(&each.items)))
        }
        Some(Kind::Loop(looping)) => ("loop", format!("Until {}", cel(&looping.until))),
        Some(Kind::Parallel(_)) => ("parallel", "All at once".into()),
        Some(Kind::Switch(switch)) => ("switch", format!("By {}", cel(&switch.value))),
        Some(Kind::Value(value)) => ("value", cel(value)),
        Some(Kind::Fail(fail)) => {
            let message = fail.message.as_option().map(|message| format!(": {}", text(message)));
            ("fail", format!("{}{}", fail.error, message.unwrap_or_default()))
        }
        Some(Kind::Wait(wait)) => describe_wait(workflow, wait, &mut notes),
        None => ("", String::new()),
    };
    let undo = node.undo.as_option().map(|undo| &*undo.task);
    inputs.extend(undo.into_iter().flat_map(|task| listed(&task.inputs)).map(|input| format!("undo.{input}")));
    pb::DiagramStep {
        id: node.id.clone(),
        kind: kind.into(),
        depth,
        summary,
        description: node.description.clone().unwrap_or_default(),
        condition: node.condition.as_option().map(cel).unwrap_or_default(),
        undo: undo.map(|task| format!("{} {}", task.name, task_summary(task))).unwrap_or_default(),
        notes,
        inputs,
    }
}

fn describe_wait(workflow: &pb::Workflow, wait: &pb::Wait, notes: &mut Vec<String>) -> (&'static str, String) {
    let (name, prompt) = match &wait.kind {
        Some(WaitKind::Signal(gate)) => (&gate.name, &gate.prompt),
        Some(WaitKind::SignalBatch(gate)) => {
            notes.extend(gate.quorum.as_option().map(|quorum| format!("needs {} approvals", quorum.approve)));
            (&gate.name, &gate.prompt)
        }
        Some(WaitKind::Duration(duration)) => return ("wait", format!("For {}", length(duration))),
        Some(WaitKind::DurationExpr(duration)) => return ("wait", format!("For {}", text(duration))),
        Some(WaitKind::Until(moment)) => return ("wait", format!("Until {}", text(moment))),
        None => return ("wait", String::new()),
    };
    let timeout = wait.timeout.as_option().map(length).or_else(|| wait.timeout_expr.as_option().map(text));
    notes.push(timeout.map_or("no deadline".into(), |timeout| format!("waits up to {timeout}")));
    notes.extend(workflow.signals.contains_key(name).then(|| "a policy says who may answer".into()));
    ("gate", prompt.as_option().map_or_else(|| format!("Waits for the signal {name}"), text))
}

fn policy_notes(node: &pb::Node) -> Vec<String> {
    let attempts = node.policy.retry.max_attempts;
    let notes = [
        (attempts > 1).then(|| format!("up to {attempts} attempts")),
        node.policy.continue_on_error.then(|| "the run goes on if it fails".into()),
        node.r#async.then(|| "in the background".into()),
    ];
    notes.into_iter().flatten().collect()
}

fn task_summary(task: &pb::Task) -> String {
    let input = |name| task.inputs.get(name).map(text);
    let summary = match task.name.as_str() {
        "http" => input("url").map(|url| format!("{} {url}", input("method").as_deref().unwrap_or("GET"))),
        "log" => input("message"),
        "exec" => input("argv"),
        "state" => ["get", "set", "delete"].into_iter().find_map(|verb| Some(format!("{verb} {}", input(verb)?))),
        LLM => input("prompt").or_else(|| input("messages")),
        TOOL => input("name"),
        _ => None,
    };
    summary.unwrap_or_else(|| listed(&task.inputs).join(", "))
}

fn listed(inputs: &BTreeMap<String, pb::Value>) -> Vec<String> {
    // The compiler writes `record`, from `schema`.
    let is_written = |name: &str, value| {
        name != "record" || !matches!(value::from_literal(value), Ok(flowstate_cel::Value::Bytes(_)))
    };
    inputs
        .iter()
        .filter(|(name, value)| is_written(name, value))
        .map(|(name, value)| format!("{name}: {}", text(value)))
        .collect()
}

fn length(duration: &pb::Duration) -> String {
    time::from_duration(duration).map(format_duration).unwrap_or_default()
}

/// As a Flowfile would have it: text is bare, and expressions are in fences.
fn text(written: &pb::Value) -> String {
    match &written.kind {
        Some(ValueKind::Expr(parsed)) => expr::from_pb(parsed).map(|ast| fenced(&ast.root)).unwrap_or_default(),
        _ => value::from_literal(written)
            .ok()
            .and_then(|it| it.as_str().map(String::from))
            .unwrap_or_else(|| cel(written)),
    }
}

/// Turns `"order " + string(id)` back into `order ${id}`.
fn fenced(root: &Expr) -> String {
    let mut pieces = Vec::new();
    let mut rest = root;
    while let ExprKind::Call { target: None, function, args } = &rest.kind
        && let ("_+_", [left, right]) = (function.as_str(), &args[..])
    {
        pieces.push(right);
        rest = left;
    }
    pieces.push(rest);
    let literal = |piece: &Expr| piece.as_const().and_then(|it| it.as_str()).map(String::from);
    if !pieces.iter().any(|piece| literal(piece).is_some()) {
        return format!("${{{root}}}");
    }
    let shown = pieces.into_iter().rev().map(|piece| match &piece.kind {
        ExprKind::Call { target: None, function, args } if function == "string" && args.len() == 1 => {
            format!("${{{}}}", args[0])
        }
        _ => literal(piece).unwrap_or_else(|| format!("${{{piece}}}")),
    });
    shown.collect()
}

pub(crate) fn cel(written: &pb::Value) -> String {
    match &written.kind {
        Some(ValueKind::Expr(parsed)) => expr::from_pb(parsed).map(|ast| ast.root.to_string()).unwrap_or_default(),
        Some(ValueKind::SecretRef(secret)) => format!("secret('{}:{}')", secret.scheme, secret.name),
        Some(ValueKind::Structure(structure)) => match &structure.kind {
            Some(structure::Kind::List(list)) => {
                format!("[{}]", Vec::from_iter(list.values.iter().map(cel)).join(", "))
            }
            Some(structure::Kind::Map(map)) => {
                let entries = map.entries.iter().map(|(name, entry)| format!("{name:?}: {}", cel(entry)));
                format!("{{{}}}", Vec::from_iter(entries).join(", "))
            }
            None => String::new(),
        },
        _ => value::from_literal(written).map(|value| value.to_string()).unwrap_or_default(),
    }
}
