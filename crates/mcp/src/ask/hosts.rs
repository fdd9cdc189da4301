//! Asking the person whether to allow the public hosts that an answer says are lacking.

use std::time::Duration;

use flowstate_api::{Refusal, json, pb, time};
use futures_util::future::BoxFuture;
use serde_json::{Value, json};

use super::{Question, Topic, quoted};
use crate::Call;
use crate::settings::ToolSettings;

/// The most hosts that one form names.
const MAX_HOSTS: usize = 8;
/// How long the answer then waits for the run to take the choice up, and to go on.
const SETTLE_TRIES: usize = 20;
const SETTLE_PAUSE: Duration = Duration::from_millis(100);
const FOLLOW_TIME: Duration = Duration::from_secs(3);

/// What a person chose.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Choice {
    /// Allow it to one run.
    ThisRun,
    /// Allow it to the profile.
    Always,
    /// Do not allow it. A run that asks for it fails.
    No,
}

/// Carries out a person's choices for the one profile of a server.
pub trait Granter: Send + Sync {
    /// Those of `needs` that the person may be asked about, and has not been yet: public hosts of this profile. With a
    /// `workflow_id`, that run must have this profile too.
    fn to_ask<'a>(&'a self, workflow_id: Option<&'a str>, needs: Vec<pb::Need>) -> BoxFuture<'a, Vec<String>>;

    /// Carries out `choice` for `hosts`.
    fn carry_out<'a>(
        &'a self,
        workflow_id: Option<&'a str>,
        hosts: &'a [String],
        choice: Choice,
    ) -> BoxFuture<'a, Result<(), Refusal>>;
}

#[derive(Clone)]
pub(crate) struct Asked {
    hosts: Vec<String>,
    workflow_id: Option<String>,
    /// The RPC's own answer, which is given once the person has replied.
    response: json::Document,
}

impl std::fmt::Debug for Asked {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Asked").field("hosts", &self.hosts).finish_non_exhaustive()
    }
}

/// The question that `response` calls for, if any.
pub(crate) async fn question(response: &json::Document, settings: &ToolSettings, call: &Call) -> Option<Question> {
    let granter = settings.granter.as_ref().filter(|_| call.can_ask)?;
    let (workflow_id, needs) = lacking(response).filter(|(_, needs)| !needs.is_empty())?;
    let hosts = granter.to_ask(workflow_id.as_deref(), needs.into_iter().take(MAX_HOSTS).collect()).await;
    hosts.first()?;
    let choices = if workflow_id.is_some() { &["this run", "always", "no"][..] } else { &["always", "no"] };
    Some(Question {
        message: format!(
            "A workflow that the agent runs wants to send requests to {}. Allow that?",
            quoted(&hosts.join(", "))
        ),
        form: json!({
            "type": "object",
            "properties": {"allow": {"type": "string", "title": "Allow", "enum": choices}},
            "required": ["allow"],
        }),
        topic: Topic::Hosts(Box::new(Asked { hosts, workflow_id, response: response.clone() })),
    })
}

/// The open run that an answer is about, and what that lacks. Validating asks for nothing.
fn lacking(response: &json::Document) -> Option<(Option<String>, Vec<pb::Need>)> {
    let waited_for = |run: &pb::GetResponse| {
        Vec::from_iter(run.pending_permissions.iter().cloned().map(
            |pb::PendingPermission { kind, name, profile, private, method, .. }| pb::Need {
                kind,
                name,
                profile,
                private,
                method,
                ..Default::default()
            },
        ))
    };
    let is_open = |status| status == pb::run_response::Status::STATUS_RUNNING;
    if let Some(run) = response.message::<pb::GetResponse>() {
        return Some((Some(run.workflow_id.clone()), waited_for(&run)));
    }
    if let Some(started) = response.message::<pb::RunResponse>() {
        let needs = [waited_for(&started.run), started.needs].concat();
        return is_open(started.status).then_some((Some(started.workflow_id), needs));
    }
    let saved = response.message::<pb::SaveWorkflowResponse>().map(|saved| saved.needs);
    Some((None, saved.or_else(|| Some(response.message::<pb::CreateScheduleResponse>()?.needs))?))
}

/// Carries out the person's choice. Gives the RPC's answer as it is now, and a note on what they chose.
pub(crate) async fn conclude(
    asked: Asked,
    content: Option<Value>,
    settings: &ToolSettings,
    call: &Call,
) -> (json::Document, String) {
    let Asked { hosts, workflow_id, response } = asked;
    let listed = hosts.join(", ");
    let (choice, note) = match content.unwrap_or_default()["allow"].as_str() {
        Some("this run") if workflow_id.is_some() => {
            (Choice::ThisRun, format!("The user allowed {listed} for this run."))
        }
        Some("always") => (Choice::Always, format!("The user allowed {listed}.")),
        Some("no") => (Choice::No, format!("The user was asked, and does not allow {listed}.")),
        _ => {
            return (response, format!("The user was asked about {listed}, and gave no answer. Pass the commands on."));
        }
    };
    let Some(granter) = &settings.granter else { return (response, note) };
    if let Err(why) = granter.carry_out(workflow_id.as_deref(), &hosts, choice).await {
        return (response, format!("The user's choice about {listed} could not be carried out: {why}"));
    }
    let keep_others = |needs: &mut Vec<pb::Need>| {
        needs.retain(|need| choice == Choice::No || need.kind != "host" || !hosts.contains(&need.name))
    };
    let read_again =
        async |run: pb::GetResponse| settled(&run.workflow_id, &hosts, settings, call).await.unwrap_or(run);
    let response = if let Some(run) = response.message::<pb::GetResponse>() {
        json::Document::of(&read_again(run).await)
    } else if let Some(mut started) = response.message::<pb::RunResponse>() {
        keep_others(&mut started.needs);
        if let Some(run) = started.run.take() {
            started.run = read_again(run).await.into();
            started.status = started.run.status;
        }
        if started.status != pb::run_response::Status::STATUS_RUNNING {
            started.notice.clear();
        }
        json::Document::of(&started)
    } else if let Some(mut saved) = response.message::<pb::SaveWorkflowResponse>() {
        keep_others(&mut saved.needs);
        json::Document::of(&saved)
    } else if let Some(mut created) = response.message::<pb::CreateScheduleResponse>() {
        keep_others(&mut created.needs);
        json::Document::of(&created)
    } else {
        response
    };
    (response, note)
}

/// The run, once it no longer waits for `hosts` and has had a moment to go on.
async fn settled(workflow_id: &str, hosts: &[String], settings: &ToolSettings, call: &Call) -> Option<pb::GetResponse> {
    let request = pb::GetRequest {
        workflow_id: workflow_id.into(),
        wait: time::duration(FOLLOW_TIME).into(),
        reveal_sensitive: settings.reveals(),
        ..Default::default()
    };
    let mut run = None;
    for _ in 0..SETTLE_TRIES {
        let read = run.insert(call.link.service().ok()?.get(request.clone()).await.ok()?);
        if !read.pending_permissions.iter().any(|request| hosts.contains(&request.name)) {
            break;
        }
        tokio::time::sleep(SETTLE_PAUSE).await;
    }
    run
}
