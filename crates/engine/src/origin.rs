//! Who started a run and how: the `run` and `trigger` roots.

use std::collections::BTreeMap;

use flowstate_cel::{Map, Value};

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

    /// The identity as `run.identity` and policy rules see it.
    pub fn to_value(&self) -> Value {
        let claims: Map = self.claims.iter().map(|(name, value)| (name.as_str(), value.as_str().into())).collect();
        record([
            ("subject", self.subject.as_str().into()),
            ("issuer", self.issuer.as_str().into()),
            ("namespace", self.namespace.as_str().into()),
            ("claims", claims.into()),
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
}

impl Default for Trigger {
    fn default() -> Self {
        Self { kind: "manual".into(), name: String::new(), principal: String::new(), delivery_id: String::new() }
    }
}

impl Trigger {
    pub(crate) fn to_value(&self) -> Value {
        record([
            ("kind", self.kind.as_str().into()),
            ("name", self.name.as_str().into()),
            ("principal", self.principal.as_str().into()),
            ("delivery_id", self.delivery_id.as_str().into()),
        ])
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

    pub(crate) fn to_value(&self) -> Value {
        record([
            ("workflow_id", self.workflow_id.as_str().into()),
            ("run_id", self.run_id.as_str().into()),
            ("local", self.local.into()),
            ("identity", self.identity.to_value()),
        ])
    }
}

pub(crate) fn record<const N: usize>(fields: [(&str, Value); N]) -> Value {
    Map::from_iter(fields).into()
}
