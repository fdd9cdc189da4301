//! A workflow's `manual:` rules: who may make it run, and whether they must say why.

use flowstate_api::{Code, Status, pb};

use flowstate_cel::Map;
use flowstate_engine::{Guarded, Predicate};

use crate::Caller;
use crate::durable::Durable;

/// Something that `manual:` rules govern.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Action {
    Start,
    CreateSchedule,
    TriggerSchedule,
    Backfill,
}

impl Action {
    fn phrase(self) -> &'static str {
        match self {
            Self::Start => "be started",
            Self::CreateSchedule => "have its schedule created",
            Self::TriggerSchedule => "have its schedule triggered",
            Self::Backfill => "have its schedule backfilled",
        }
    }
}

impl Caller {
    /// Whether `allowed_principals` lets the caller in. Two issuers can each have a subject of the same name.
    pub(crate) fn is_allowed_by(&self, manual: &pb::ManualTrigger) -> bool {
        let allowed = &manual.allowed_principals;
        allowed.is_empty()
            || allowed.contains(&self.identity.principal())
            || (!self.has_other_issuers && allowed.contains(&self.identity.subject))
    }

    /// What to add to a refusal, if only the missing issuer kept the caller out.
    pub(crate) fn issuer_advice(&self, manual: &pb::ManualTrigger) -> String {
        if !manual.allowed_principals.contains(&self.identity.subject) {
            return String::new();
        }
        format!("; this server trusts several issuers, so list the caller as {:?}", self.identity.principal())
    }
}

impl Durable {
    /// Says why `manual.allow` refuses the caller, if it does.
    pub(crate) fn check_allow(&self, manual: &pb::ManualTrigger, inputs: &Map) -> Result<(), &'static str> {
        if manual.allow.is_empty() {
            return Ok(());
        }
        if self.caller.identity.subject.is_empty() || self.caller.identity.issuer.is_empty() {
            return Err("the caller is anonymous");
        }
        Predicate::new(&manual.allow, Guarded::Start).or(Err("`allow` is not valid"))?.judge(
            &self.sender(false),
            None,
            inputs,
        )
    }

    /// `manual: denied` does not stop a schedule from being created, since that is how such a workflow runs at all.
    pub(crate) fn check_manual_rules(
        &self,
        workflow: &str,
        manual: &pb::ManualTrigger,
        action: Action,
        reason: &str,
        inputs: &Map,
    ) -> Result<(), Status> {
        let phrase = action.phrase();
        let subject = &self.caller.identity.subject;
        let refusal = if manual.denied && action != Action::CreateSchedule {
            format!("cannot {phrase} by hand: it has `manual: denied`")
        } else if !self.caller.is_allowed_by(manual) {
            let advice = self.caller.issuer_advice(manual);
            format!("cannot {phrase} by {subject:?}, who is not among its `allowed_principals`{advice}")
        } else if let Err(why) = self.check_allow(manual, inputs) {
            format!("cannot {phrase} by {subject:?}: {why}")
        } else if manual.require_reason && reason.trim().is_empty() {
            format!("requires a reason to {phrase}; give `reason`")
        } else {
            return Ok(());
        };
        Err(Status::new(Code::PermissionDenied, format!("workflow {workflow:?} {refusal}")))
    }
}
