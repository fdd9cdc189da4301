//! A step that waits for signals: what it asks, what an answer must fit, and how several answers are counted.

use flowstate_api::{Refusal, pb, quoted};
use flowstate_cel::Map;

use super::build::{named, operand, optional, within};
use super::{Delay, Named, Operand, Reads};
use crate::Delivery;
use crate::inputs::{Declaration, MustCost, Records};

/// The most signals that one `wait_for_signals` takes at once.
pub const MAX_BATCH: usize = 128;
/// What every answer to a question may hold, declared or not.
const ANSWER_FIELDS: [&str; 2] = ["approved", "comment"];

#[derive(Debug)]
pub(crate) struct Gate {
    pub(crate) signal: String,
    pub(crate) timeout: Option<Delay>,
    pub(crate) prompt: Option<Operand>,
    pub(crate) outputs: Named,
    /// Its `payload`. With no fields, any payload fits.
    pub(crate) fields: Vec<Declaration>,
    /// The same, for drawing a form.
    pub(crate) form: Vec<pb::InputDeclaration>,
    /// Set for `wait_for_signals`.
    pub(crate) batch: Option<Batch>,
}

#[derive(Debug)]
pub(crate) struct Batch {
    pub(crate) max: usize,
    pub(crate) quorum: Option<Quorum>,
}

#[derive(Debug)]
pub(crate) struct Quorum {
    pub(crate) approve: usize,
    pub(crate) distinct: bool,
    pub(crate) exclude: Vec<Operand>,
    pub(crate) veto: Option<Operand>,
}

impl Gate {
    pub(super) fn single(
        written: &pb::Signal,
        timeout: Option<Delay>,
        records: &Records,
        reads: &mut Reads,
    ) -> Result<Self, Refusal> {
        let field = |field: &pb::InputDeclaration| {
            Declaration::new(field, records).map_err(within(format_args!("payload {:?}", field.name)))
        };
        let shown = |field: &pb::InputDeclaration| match field.sensitive {
            true => pb::InputDeclaration { default: None.into(), example: None.into(), ..field.clone() },
            false => field.clone(),
        };
        Ok(Self {
            signal: written.name.clone(),
            timeout,
            prompt: optional(written.prompt.as_option(), "prompt", reads)?,
            outputs: named(&written.outputs, "output", reads)?,
            fields: written.payload.iter().map(field).collect::<Result<_, _>>()?,
            form: written.payload.iter().map(shown).collect(),
            batch: None,
        })
    }

    pub(super) fn batch(
        written: &pb::SignalBatch,
        timeout: Option<Delay>,
        records: &Records,
        reads: &mut Reads,
    ) -> Result<Self, Refusal> {
        let pb::SignalBatch { name, max_batch, outputs, prompt, quorum, payload } = written.clone();
        let max = usize::try_from(max_batch).ok().filter(|max| (1..=MAX_BATCH).contains(max)).unwrap_or(MAX_BATCH);
        let quorum = quorum.as_option().map(|quorum| Quorum::new(quorum, max, reads)).transpose()?;
        let gate = Self::single(&pb::Signal { name, outputs, prompt, payload }, timeout, records, reads)?;
        Ok(Self { batch: Some(Batch { max, quorum }), ..gate })
    }

    pub(crate) fn quorum(&self) -> Option<&Quorum> {
        self.batch.as_ref()?.quorum.as_ref()
    }

    /// Whether it takes one answer to a prompt.
    pub(crate) fn asks_once(&self) -> bool {
        self.prompt.is_some() && self.batch.is_none()
    }

    /// Whether it decides something, and so must not be passed when the answer is no.
    pub(crate) fn is_question(&self) -> bool {
        self.asks_once() || self.quorum().is_some()
    }

    /// Whether an answer to it is somebody's approval.
    pub(crate) fn takes_approvals(&self) -> bool {
        self.prompt.is_some() || self.quorum().is_some()
    }

    /// The payload that the step sees: converted, and with its defaults. Whoever rejects need not fill in the form.
    pub(crate) fn fit(&self, delivery: &Delivery) -> Result<Map, Refusal> {
        let mut payload = delivery.payload.clone();
        if self.fields.is_empty() {
            return Ok(payload);
        }
        let implied = ANSWER_FIELDS.into_iter().filter(|_| self.is_question());
        let known = Vec::from_iter(self.fields.iter().map(Declaration::name).chain(implied));
        if let Some((key, _)) = payload.iter().find(|(key, _)| key.as_str().is_none_or(|key| !known.contains(&key))) {
            let key = quoted(key.as_str().unwrap_or_default());
            return Err(format!("the gate takes no field {key}; it takes {}", known.join(", ")).into());
        }
        let is_rejection = self.is_question() && delivery.approved() == Some(false);
        let cost = MustCost::default();
        for field in &self.fields {
            match payload.remove(field.name()) {
                None if is_rejection => {}
                given => field
                    .bind("the field", given.as_ref(), &cost)?
                    .into_iter()
                    .for_each(|value| payload.insert(field.name(), value)),
            }
        }
        Ok(payload)
    }
}

impl Quorum {
    fn new(written: &pb::SignalQuorum, max: usize, reads: &mut Reads) -> Result<Self, Refusal> {
        let approve = written.approve as usize;
        if !(1..=max).contains(&approve) {
            return Err(
                format!("`approve` is {approve}; it must be from 1 to {max}, the most that the gate takes").into()
            );
        }
        Ok(Self {
            approve,
            distinct: written.distinct.unwrap_or(true),
            exclude: written.exclude.iter().map(|who| operand(who, "exclude", reads)).collect::<Result<_, _>>()?,
            veto: optional(written.veto.as_option(), "veto", reads)?,
        })
    }
}
