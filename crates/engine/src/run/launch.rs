//! Making a run: what must hold before anything starts.

use std::collections::{BTreeMap, VecDeque};
use std::sync::Arc;

use flowstate_cel::{Map, Timestamp, Value};

use super::Run;
use super::ledger::Bytes;
use super::state::{Block, Inbox, Phase, Role, State};
use super::table::Table;
use crate::inputs::{MustCost, bind};
use crate::plan::{Operand, PolicyTemplate};
use crate::signal::{Policy, Rule};
use crate::{Origin, Plan, Refusal};

/// The most that a workflow and its inputs may hold together.
const MAX_SUBMISSION_BYTES: u64 = 1 << 20;

impl Run {
    /// Binds `inputs` and settles who may signal. Nothing runs until [`Event::Started`](crate::Event::Started).
    pub fn new(plan: Arc<Plan>, inputs: &Map, origin: Origin) -> Result<Self, Refusal> {
        let workflow = plan.root();
        let size = plan.encoded_bytes.saturating_add(inputs.measure().bytes);
        if size > MAX_SUBMISSION_BYTES {
            return Err(Refusal(format!(
                "the workflow and its inputs are {size} bytes together, over the limit of {MAX_SUBMISSION_BYTES}; \
                 pass large data by reference, such as a URL"
            )));
        }
        let inputs = bind(&workflow.name, &workflow.inputs, inputs, &MustCost::default())?;
        let scope = Map::from_iter([("inputs", Value::Map(inputs.clone()))]);
        let policies = plan.policies.iter().map(|(name, template)| match resolve(template, &scope) {
            Ok(policy) => Ok((name.clone(), policy)),
            Err(fault) => Err(Refusal(format!("the policy for signal {name:?}: {fault}"))),
        });
        let mut state = State {
            origin,
            policies: policies.collect::<Result<_, _>>()?,
            phase: Phase::New,
            started_at: None,
            now: Timestamp::UNIX_EPOCH,
            blocks: Table::new(),
            actives: Table::new(),
            ready: Vec::new(),
            worked: 0,
            calls: BTreeMap::new(),
            queue: VecDeque::new(),
            in_flight: 0,
            waits: BTreeMap::new(),
            inbox: Inbox::default(),
            undo: BTreeMap::new(),
            sensitive: Vec::new(),
            completed_steps: 0,
            held: Bytes::default(),
            outbox: VecDeque::new(),
        };
        state.remember_sensitive(workflow, &inputs);
        state.blocks.insert(Block::new(None, workflow.steps, Role::Workflow { inputs, vars: Map::default() }, true));
        Ok(Self::from_state(plan, state))
    }

    /// The same run under another origin: how a schedule makes each of its runs from one that has not started.
    pub fn with_origin(&self, origin: Origin) -> Self {
        Self::from_state(self.plan.clone(), State { origin, ..State::clone(&self.state) })
    }
}

fn resolve(template: &PolicyTemplate, scope: &Map) -> Result<Policy, String> {
    let allow = template.allow.iter().map(|(rule, computed)| match computed {
        Some(operand) => Ok(Rule { subject: subject(operand, scope)?, ..rule.clone() }),
        None => Ok(rule.clone()),
    });
    Ok(Policy { allow: allow.collect::<Result<_, String>>()?, distinct_from_starter: template.distinct_from_starter })
}

fn subject(operand: &Operand, scope: &Map) -> Result<String, String> {
    let value = match operand {
        Operand::Literal(value) => value.clone(),
        Operand::Expression(expression) => {
            expression.eval(scope).map_err(|error| format!("evaluating subject: {error}"))?
        }
        Operand::List(_) | Operand::Map(_) => Value::Null,
    };
    let is_principal =
        |text: &&str| text.split_once('#').is_some_and(|(issuer, who)| !issuer.is_empty() && !who.is_empty());
    let subject = value.as_str().filter(is_principal).map(str::to_owned);
    subject.ok_or_else(|| format!("the subject `{operand}` must give a string of the form `issuer#subject`"))
}
