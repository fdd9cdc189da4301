//! The answer about a debugging session, and its ladder.

use flowstate_api::pb;
use flowstate_api::pb::debug_run_response::Fragment;
use flowstate_rehearse::debug::Transcript;
use serde_json::{Value, json};

use crate::size::bound::{Bound, Document, Rung};
use crate::tools::test::report::Report;

pub(super) struct Account {
    session: Vec<Fragment>,
    script: Vec<String>,
    /// None for a durable run, which has no verdict.
    report: Option<pb::TestReport>,
    /// The most that the report may take.
    report_bytes: usize,
    /// What was left out of each part.
    session_loss: Option<String>,
    script_loss: Option<String>,
    report_loss: Option<String>,
}

impl Account {
    pub(super) fn new(transcript: Transcript, script: Vec<String>, report: pb::TestReport) -> Self {
        Self { report: Some(report), ..Self::of_run(transcript.into_message(script)) }
    }

    pub(super) fn of_run(pb::DebugRunResponse { session, script, dropped, .. }: pb::DebugRunResponse) -> Self {
        let session_loss = (dropped > 0).then(|| format!("{dropped} fragments from the middle of `session`"));
        Self {
            session,
            script,
            report: None,
            report_bytes: usize::MAX,
            session_loss,
            script_loss: None,
            report_loss: None,
        }
    }

    /// For a test file that was refused, or a case that had its verdict without a run.
    pub(super) fn of_no_session(report: pb::TestReport) -> Self {
        Self { report: Some(report), ..Self::of_run(Default::default()) }
    }

    fn report(&self) -> Option<Report> {
        self.report.clone().map(|report| Report::within(report, self.report_bytes))
    }

    fn json(&self) -> Value {
        self.wrap(self.report().map(|report| report.json()).unwrap_or_default())
    }

    fn note(&self) -> Option<String> {
        let losses = [&self.script_loss, &self.session_loss, &self.report_loss];
        let losses: Vec<_> = losses.into_iter().flatten().map(String::as_str).collect();
        (!losses.is_empty()).then(|| format!("Left out for size: {}.", losses.join("; ")))
    }

    fn wrap(&self, report: Value) -> Value {
        let or_null = |items: Vec<Value>| if items.is_empty() { Value::Null } else { items.into() };
        let session = self.session.iter().map(|Fragment { text, tone }| json!({"text": text, "tone": tone}));
        let script = self.script.iter().map(|command| command.as_str().into());
        let mut answer =
            json!({"session": or_null(session.collect()), "script": or_null(script.collect()), "report": report});
        answer.as_object_mut().into_iter().for_each(|members| members.retain(|_, member| !member.is_null()));
        if let Some(note) = self.note() {
            answer["note"] = note.into();
        }
        answer
    }

    fn drop_script(&mut self, _: Bound) {
        if !std::mem::take(&mut self.script).is_empty() {
            self.script_loss = Some("`script`".into());
        }
    }

    fn keep_last_quarter(&mut self, _: Bound) {
        let dropped = self.session.len() - self.session.len().div_ceil(4);
        if dropped > 0 {
            self.session.drain(..dropped);
            let earlier = self.session_loss.take().map(|loss| format!("{loss}, and then "));
            self.session_loss = Some(earlier.unwrap_or_default() + "all but the last quarter of `session`");
        }
    }

    fn drop_session(&mut self, _: Bound) {
        if !std::mem::take(&mut self.session).is_empty() {
            self.session_loss = Some("`session`".into());
        }
    }

    fn shrink_report(&mut self, bound: Bound) {
        self.report_loss = Some("the details of `report`".into());
        let wrapper = self.wrap(json!({})).to_string().len() - "{}".len();
        self.report_bytes = bound.bytes().saturating_sub(wrapper);
    }
}

impl Document for Account {
    const LADDER: &[Rung<Self>] =
        &[Self::drop_script, Self::keep_last_quarter, Self::drop_session, Self::shrink_report];

    fn text(&self) -> String {
        self.json().to_string()
    }

    fn structured(&self) -> Option<Value> {
        self.note().is_none().then(|| self.json())
    }

    fn is_error(&self) -> bool {
        self.report().is_some_and(|report| report.is_error())
    }

    fn remedy(&self) -> String {
        "flowstate_test gives the verdict alone".into()
    }
}
