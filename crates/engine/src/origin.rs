//! Who started a run and how: the `run` and `trigger` roots.

use std::collections::BTreeMap;

use flowstate_cel::json::{self, Numbers};
use flowstate_cel::{Map, Timestamp, Value};

use crate::Plan;
use crate::plan::OnDemand;

/// Somebody who starts a run or sends a signal. The default is nobody.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Identity {
    /// Who it is, as the issuer names them.
    pub subject: String,
    /// Who vouches for the subject.
    pub issuer: String,
    /// The tenant.
    pub namespace: String,
    /// The deployment that authenticated it.
    pub deployment: String,
    /// The claims that the deployment chose to carry.
    pub claims: BTreeMap<String, String>,
    /// Those of them that are not text, such as a list of groups, as JSON.
    #[doc(hidden)]
    pub json_claims: BTreeMap<String, String>,
}

impl Identity {
    /// The single user of a terminal or of `flow mcp`.
    pub fn local() -> Self {
        Self {
            subject: "local-user".into(),
            issuer: "flowstate:local".into(),
            deployment: "local".into(),
            ..Self::default()
        }
    }

    /// `issuer#subject`, or nothing for nobody.
    pub fn principal(&self) -> String {
        if self.issuer.is_empty() && self.subject.is_empty() {
            return String::new();
        }
        format!("{}#{}", self.issuer, self.subject)
    }

    /// The same, or nothing if either half is missing. Expressions see this as `principal`.
    pub(crate) fn whole_principal(&self) -> String {
        if self.issuer.is_empty() || self.subject.is_empty() { String::new() } else { self.principal() }
    }

    /// The identity as the operator's policy rules see it.
    pub fn to_value(&self) -> Value {
        self.fields().into()
    }

    /// Whether a claim is `wanted`, or is a list that has it. Dots in `name` may lead into a nested claim.
    pub(crate) fn has_claim(&self, name: &str, wanted: &str) -> bool {
        let fields = self.fields();
        let claims = fields.field("claims");
        let nested = || name.split('.').try_fold(claims?, |outer, part| outer.as_map()?.field(part));
        let is_wanted = |value: &Value| match value {
            Value::Bool(_) | Value::Int(_) => value.to_string() == wanted,
            other => other.as_str() == Some(wanted),
        };
        match claims.and_then(|claims| claims.as_map()?.field(name)).or_else(nested) {
            Some(Value::List(items)) => items.iter().any(is_wanted),
            single => single.is_some_and(is_wanted),
        }
    }

    pub(crate) fn fields(&self) -> Map {
        let texts = self.claims.iter().map(|(name, value)| (name.as_str(), value.as_str().into()));
        let others = self
            .json_claims
            .iter()
            .filter_map(|(name, value)| Some((name.as_str(), json::parse(value.as_bytes(), Numbers::AsWritten).ok()?)));
        Map::from_iter([
            ("subject", self.subject.as_str().into()),
            ("issuer", self.issuer.as_str().into()),
            ("namespace", self.namespace.as_str().into()),
            ("claims", Value::Map(texts.chain(others).collect())),
        ])
    }
}

/// What started a run.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Trigger {
    /// `manual`, `schedule` or `webhook`.
    pub kind: String,
    /// The schedule's or webhook's name.
    pub name: String,
    /// The subject that the run was started as.
    pub principal: String,
    /// The webhook delivery's id.
    pub delivery_id: String,
    /// The moment that a schedule meant.
    pub scheduled_at: Option<Timestamp>,
}

impl Default for Trigger {
    fn default() -> Self {
        Self {
            kind: "manual".into(),
            name: String::new(),
            principal: String::new(),
            delivery_id: String::new(),
            scheduled_at: None,
        }
    }
}

impl Trigger {
    pub(crate) fn to_value(&self, plan: &Plan) -> Value {
        let texts = [
            ("kind", &self.kind),
            ("name", &self.name),
            ("principal", &self.principal),
            ("delivery_id", &self.delivery_id),
        ];
        let mut fields = Map::from_iter(texts.map(|(name, text)| (name, text.as_str().into())));
        if plan.names(OnDemand::ScheduledAt) {
            fields.insert("scheduled_at", self.scheduled_at.unwrap_or(Timestamp::UNIX_EPOCH).into());
        }
        fields.into()
    }
}

/// What a run knows of its own start.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Origin {
    /// `run.workflow_id`.
    pub workflow_id: String,
    /// `run.run_id`.
    pub run_id: String,
    /// `run.local`.
    pub local: bool,
    /// `run.identity`.
    pub identity: Identity,
    /// Whom `distinct_from_starter` refuses. With none recorded it refuses everyone.
    pub starter: Option<Identity>,
    /// `trigger`.
    pub trigger: Trigger,
}

impl Origin {
    /// A run in this process, started by hand.
    pub fn local(identity: Identity) -> Self {
        Self {
            workflow_id: "local".into(),
            run_id: "local".into(),
            local: true,
            starter: Some(identity.clone()),
            identity,
            trigger: Trigger::default(),
        }
    }

    pub(crate) fn to_value(&self, plan: &Plan, started_at: Timestamp) -> Value {
        let mut identity = self.identity.fields();
        if plan.names(OnDemand::Principal) {
            identity.insert("principal", self.identity.whole_principal().into());
        }
        let mut fields = Map::from_iter([
            ("workflow_id", self.workflow_id.as_str().into()),
            ("run_id", self.run_id.as_str().into()),
            ("local", self.local.into()),
            ("identity", identity.into()),
        ]);
        if plan.names(OnDemand::StartedAt) {
            fields.insert("started_at", started_at.into());
        }
        fields.into()
    }
}

pub(crate) fn record<const N: usize>(fields: [(&str, Value); N]) -> Value {
    Map::from_iter(fields).into()
}
