//! What a plugin says that it offers, checked and put in one order.

use std::collections::BTreeSet;

use flowstate_api::Refusal;
use flowstate_api::pb::plugin::{Capability, PluginManifest, TaskManifest};
use flowstate_api::pb::{self, Message};
use flowstate_api::quoted;
use flowstate_engine::{SecretRef, TaskSchema};
use sha2::{Digest, Sha256};

use super::PROTOCOL_VERSION;
use super::discover::{Found, is_name};

const MAX_CAPABILITIES: usize = 16;
const MAX_SCHEMES: usize = 32;
const MAX_TASKS: usize = 64;
/// For each of a task's lists of inputs.
const MAX_LISTED_INPUTS: usize = 16;
/// For a version, and for a task's name.
const MAX_WORD_CHARS: usize = 64;
/// For a description or a summary.
const MAX_SENTENCE_CHARS: usize = 256;

/// What runs rely on, and so must be the same after a restart.
#[derive(PartialEq)]
pub(super) struct Offer {
    /// Whether tasks are called with `ExecuteStream`.
    pub(super) streams: bool,
    pub(super) schemes: BTreeSet<String>,
    /// In name order, with their lists sorted.
    pub(super) tasks: Vec<TaskManifest>,
}

impl Offer {
    pub(super) fn of(manifest: &PluginManifest) -> Result<Self, Refusal> {
        check_header(manifest)?;
        let has = |capability: Capability| manifest.capabilities.contains(&capability.into());
        let mut offer = Self {
            streams: has(Capability::CAPABILITY_TASK_PROGRESS),
            schemes: needed(has(Capability::CAPABILITY_SECRETS), &manifest.schemes, "secret schemes", MAX_SCHEMES)?,
            tasks: needed(has(Capability::CAPABILITY_TASKS), &manifest.tasks, "tasks", MAX_TASKS)?,
        };
        if offer.schemes.is_empty() && offer.tasks.is_empty() {
            return Err("it needs the capability of tasks or of secrets".into());
        }
        offer.schemes.iter().try_for_each(|scheme| check_scheme(scheme))?;
        offer.tasks.sort_by(|one, other| one.name.cmp(&other.name));
        if let Some(pair) = offer.tasks.windows(2).find(|pair| pair[0].name == pair[1].name) {
            return Err(format!("it has two tasks named {}", quoted(&pair[0].name)).into());
        }
        for task in &mut offer.tasks {
            settle(task).map_err(|fault| format!("task {}: {fault}", quoted(&task.name)))?;
        }
        Ok(offer)
    }

    /// The plugin as catalogs show it, but for the digest of its executable. `schemas` are those of the tasks.
    pub(super) fn describe(
        &self,
        found: &Found,
        manifest: PluginManifest,
        schemas: &[TaskSchema],
    ) -> pb::PluginDescription {
        let describe = |(task, schema): (&TaskManifest, &TaskSchema)| pb::TaskDescription {
            input_descriptor: task.input_descriptor.clone(),
            output_descriptor: task.output_descriptor.clone(),
            ..schema.describe()
        };
        // Runs store these digests, so compute them from the plugin's own manifest, which no release of Flowstate changes.
        let (task_schemas, claims): (Vec<_>, Vec<_>) = self.tasks.iter().cloned().map(split).unzip();
        let digest =
            |tasks| spelled(Sha256::new_with_prefix(PluginManifest { tasks, ..Default::default() }.encode_to_vec()));
        pb::PluginDescription {
            name: found.name.clone(),
            version: manifest.version,
            description: manifest.description,
            path: found.path.display().to_string(),
            secret_schemes: self.schemes.iter().cloned().collect(),
            tasks: self.tasks.iter().zip(schemas).map(describe).collect(),
            protocol_version: PROTOCOL_VERSION,
            task_schema_digest: digest(task_schemas),
            distribution_digest: String::new(),
            claims_digest: digest(claims),
        }
    }
}

/// A task's schema, and its claims.
fn split(mut task: TaskManifest) -> (TaskManifest, TaskManifest) {
    use std::mem::take;
    let claims = TaskManifest {
        name: task.name.clone(),
        deferred_inputs: take(&mut task.deferred_inputs),
        needs_scope: take(&mut task.needs_scope),
        expression_inputs: take(&mut task.expression_inputs),
        secret_inputs: take(&mut task.secret_inputs),
        shapes_outputs: take(&mut task.shapes_outputs),
        ..Default::default()
    };
    (task, claims)
}

/// A digest as the protocol writes one.
pub(super) fn spelled(hash: Sha256) -> String {
    format!("sha256:{}", hex::encode(hash.finalize()))
}

fn check_header(manifest: &PluginManifest) -> Result<(), Refusal> {
    if !is_name(&manifest.name) {
        return Err(
            format!("its name, {}, must be lower-case letters, digits and dashes", quoted(&manifest.name)).into()
        );
    }
    if manifest.capabilities.contains(&Capability::CAPABILITY_UNSPECIFIED.into()) {
        return Err("0 is not a capability".into());
    }
    at_most(manifest.capabilities.len(), MAX_CAPABILITIES, "capabilities")?;
    at_most(manifest.version.chars().count(), MAX_WORD_CHARS, "characters in its version")?;
    at_most(manifest.description.chars().count(), MAX_SENTENCE_CHARS, "characters in its description")
}

/// Checks a list that goes with a capability. If the plugin claims the capability, the list must not be empty. If not,
/// the list is ignored.
fn needed<T: Clone, C: FromIterator<T>>(is_claimed: bool, items: &[T], what: &str, limit: usize) -> Result<C, Refusal> {
    if is_claimed && items.is_empty() {
        return Err(format!("it has the capability of {what}, and lists none").into());
    }
    let items = if is_claimed { items } else { &[] };
    at_most(items.len(), limit, what).map(|()| items.iter().cloned().collect())
}

fn check_scheme(scheme: &str) -> Result<(), Refusal> {
    SecretRef::check_scheme(scheme)
        .map_err(|rule| format!("the scheme {} must be {rule}", quoted(scheme)))
        .map_err(Refusal::from)
}

fn settle(task: &mut TaskManifest) -> Result<(), Refusal> {
    let is_allowed = |byte| matches!(byte, b'a'..=b'z' | b'0'..=b'9' | b'_');
    if !task.name.starts_with(|first: char| first.is_ascii_lowercase()) || !task.name.bytes().all(is_allowed) {
        return Err("its name must be a lower-case letter, then such letters, digits and `_`".into());
    }
    at_most(task.name.len(), MAX_WORD_CHARS, "characters in its name")?;
    at_most(task.summary.chars().count(), MAX_SENTENCE_CHARS, "characters in its summary")?;
    for list in [&mut task.deferred_inputs, &mut task.expression_inputs, &mut task.secret_inputs] {
        at_most(list.len(), MAX_LISTED_INPUTS, "inputs in one of its lists")?;
        list.sort();
        list.dedup();
    }
    Ok(())
}

fn at_most(count: usize, limit: usize, what: &str) -> Result<(), Refusal> {
    if count <= limit { Ok(()) } else { Err(format!("it has {count} {what}, over the limit of {limit}").into()) }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn task(name: &str) -> TaskManifest {
        TaskManifest { name: name.into(), ..Default::default() }
    }

    fn offer(change: fn(&mut PluginManifest)) -> Result<Offer, Refusal> {
        let mut manifest = PluginManifest {
            name: "till".into(),
            capabilities: vec![2.into(), 99.into()],
            schemes: vec!["NOT CLAIMED".into()],
            tasks: vec![task("sell"), task("refund")],
            ..Default::default()
        };
        change(&mut manifest);
        Offer::of(&manifest)
    }

    #[test]
    fn order_unknown_capabilities_and_unclaimed_lists_do_not_count() {
        let plain = offer(|_| {}).unwrap();
        assert_eq!((plain.streams, plain.schemes.len(), plain.tasks[0].name.as_str()), (false, 0, "refund"));
        assert!(offer(|manifest| manifest.tasks.reverse()).unwrap() == plain);
    }

    #[test]
    fn a_bad_manifest_is_refused_with_its_fault() {
        type Change = fn(&mut PluginManifest);
        let cases: [(Change, &str); 11] = [
            (|manifest| manifest.name.clear(), "its name"),
            (|manifest| manifest.capabilities.push(0.into()), "0 is not"),
            (|manifest| manifest.capabilities = vec![99.into()], "needs the capability"),
            (|manifest| manifest.capabilities.push(1.into()), "the scheme \"NOT CLAIMED\""),
            (|manifest| manifest.tasks.clear(), "lists none"),
            (|manifest| manifest.tasks.push(task("sell")), "two tasks named \"sell\""),
            (|manifest| manifest.tasks.push(task("a.b")), "task \"a.b\": its name"),
            (|manifest| manifest.tasks = vec![task("a"); 65], "65 tasks, over the limit of 64"),
            (|manifest| manifest.version = "1".repeat(65), "in its version"),
            (|manifest| manifest.tasks[0].summary = "é".repeat(257), "257 characters in its summary"),
            (|manifest| manifest.tasks[0].secret_inputs = vec![String::new(); 17], "17 inputs"),
        ];
        for (change, words) in cases {
            let fault = offer(change).err().unwrap();
            assert!(fault.0.contains(words), "{fault}");
        }
    }
}
