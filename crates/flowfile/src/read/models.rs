//! Reads what is particular to models: an `agent`, which becomes a call, and a `schema` that names a record type.

use flowstate_cel::Value;
use flowstate_engine::catalog::AnswerSchema;
use flowstate_yaml::{Node, quote};

use super::Reader;
use super::mappings::Shape;
use super::types::Meaning;
use crate::finding::{Advice, Code, Finding};
use crate::slot::Form;
use crate::syntax::{AGENT_PATH, Call, Slots};

pub(super) const AGENT: Shape =
    Shape::new("an `agent`", &["model", "prompt", "system", "tools", "approve", "schema", "max_turns", "max_tokens"])
        .synonyms(&[("instructions", "system"), ("max_steps", "max_turns"), ("max_iterations", "max_turns")]);

impl<'a> Reader<'a, '_, '_> {
    pub(super) fn agent(&mut self, node: &'a Node) -> Option<Call<'a>> {
        let agent = self.mapping(node, &AGENT)?;
        let given = ["model", "prompt", "tools"].map(|key| self.required(agent, key, |_, _| Some(())));
        let mut arguments = self.slots(node)?;
        arguments.retain(|argument| AGENT.keys.contains(&argument.name));
        for approve in arguments.iter_mut().filter(|it| it.name == "approve" && it.value.is_collection()) {
            approve.name = "approve_tools";
        }
        self.record_schema(&mut arguments)?;
        let source = self.session.agent();
        let callee = self.callee(&source, AGENT_PATH, node.span)?;
        given.iter().all(Option::is_some).then(|| Call {
            path: AGENT_PATH.into(),
            digest: source.digest.clone(),
            callee,
            arguments,
        })
    }

    /// Replaces a `schema` that names a type by the input `record`, which holds that type's declaration.
    pub(super) fn record_schema(&mut self, inputs: &mut Slots<'a>) -> Option<()> {
        let Some(schema) = inputs.iter_mut().find(|input| input.name == "schema") else { return Some(()) };
        let Form::Scalar(Value::String(name)) = &schema.value.term.form else { return Some(()) };
        let span = schema.value.span();
        match self.type_names.get(&**name) {
            Some(Meaning::Record { has_sensitive_field: false }) => {}
            Some(Meaning::Record { .. }) => {
                let message = "a model's answer is not withheld, so its type cannot have a sensitive field; declare an output `sensitive`";
                return self.refuse(Finding::new(span, message));
            }
            _ => {
                let records = self.type_names.iter().filter(|(_, it)| matches!(it, Meaning::Record { .. }));
                let advice = Advice::new(name, "record types", records.map(|(name, _)| name.as_str()));
                let message = format!("there is no record type {}; {advice}", quote(name));
                let finding =
                    Finding::new(span, message).code(Code::UnresolvedReference).value(&**name).edit(advice.edit(span));
                return self.refuse(finding);
            }
        }
        let record = AnswerSchema::encode_record(name, &self.declared_types);
        schema.name = "record";
        schema.value.term.form = Form::Scalar(Value::Bytes(record.into()));
        Some(())
    }
}
