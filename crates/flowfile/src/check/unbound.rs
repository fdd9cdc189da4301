//! Works out what an author meant by a bare name that nothing binds.

use flowstate_cel::{Reference, nearest};
use flowstate_yaml::quote;

use super::Checker;
use super::expressions::Site;
use crate::finding::{Code, Edit, Finding, has_rival, listed};
use crate::names::{ROOTS, is_identifier};

impl Checker<'_> {
    pub(super) fn unbound(&self, site: Site, reference: &Reference) -> Finding {
        let name = reference.name.as_str();
        if self.any_step(name).is_some() {
            let rooted = format!("steps.{name}");
            let message = format!("{} is a step, and steps are read through `steps`; write `{rooted}`", quote(name));
            return site.about(reference, 0, Code::RetiredKey, message, Some(&rooted));
        }
        let code = if matches!(name, "now" | "event") { Code::General } else { Code::UnresolvedReference };
        let fault = |remedy: &str, replacement| {
            site.about(reference, 0, code, format!("unknown name {}; {remedy}", quote(name)), replacement)
        };
        if let Some(hint) = self.hint(reference) {
            return fault(&hint, None);
        }
        if let Some(meant) = self.meant(name) {
            let is_only_unrooted = meant.split_once('.').is_some_and(|(_, rest)| rest == name);
            let names = self.names.names().chain(ROOTS).chain(self.steps.names());
            let is_guess =
                !is_only_unrooted && has_rival(name, meant.rsplit('.').next(), names.map(|name| -> &str { name }));
            return fault(&format!("did you mean `{meant}`?"), Some(&meant)).guess_if(is_guess);
        }
        if site.fence.is_bare() && site.fence.source() == name {
            let text = format!("${{'{name}'}}");
            let edit = Edit::string(site.fence.scalar.span, &text);
            return fault(&format!("a string here is an expression, so for the text write `{text}`"), None)
                .edit(edit)
                .guess_if(true);
        }
        fault(&format!("the names here are {}", listed(ROOTS.into_iter().chain(self.names.names()))), None)
    }

    /// Where a name that exists elsewhere, here or in GitHub Actions, can be had.
    fn hint(&self, Reference { name, path, .. }: &Reference) -> Option<String> {
        let key = path.first().map_or("NAME", String::as_str);
        let is_own_var = self.enclosing.last().is_some_and(|step| step.vars.iter().any(|var| var.name == name));
        let hint = match name.as_str() {
            _ if is_own_var => {
                "a step's `vars` are not visible in its own `if` or in each other; move it to \
                 the top-level `vars`, or to a `value` step before this one"
            }
            "secrets" => {
                return Some(format!("a Flowfile writes `${{secret('env:{key}')}}`, as the whole of a task's input"));
            }
            "env" => {
                return Some(format!(
                    "a Flowfile reads no environment: declare `inputs.{key}` or `vars.{key}`, \
                     or for a secret write `${{secret('env:{key}')}}`"
                ));
            }
            "now" => {
                "the clock is visible only in `sleep`, `wait_until` and `wait_for_signal`; read \
`run.started_at`, or pass a time as an input"
            }
            "event" => {
                "it is visible only in a webhook's `idempotency_key` and `with`; bind it to an \
                 input there"
            }
            "response" => {
                "it is visible only in the `expect` and `outputs` of `http`; later steps read \
                 `steps.ID.body`"
            }
            "payload" | "sender" | "timed_out" => {
                return Some(format!(
                    "it is visible only in the `outputs` of `wait_for_signal`; later steps read \
                     `steps.ID.{name}`"
                ));
            }
            "item" if !self.inputs.contains_key("item") => {
                "it is visible only in the `steps` of a `for_each` that has no `as`"
            }
            "this" => "it is visible only in a `must`",
            _ => return None,
        };
        Some(hint.into())
    }

    fn meant(&self, name: &str) -> Option<String> {
        let bare =
            || nearest(name, self.names.names().chain(ROOTS).filter(|name| is_identifier(name))).map(str::to_owned);
        let step = || nearest(name, self.steps.names().filter(|id| is_identifier(id))).map(|id| format!("steps.{id}"));
        match name {
            _ if self.inputs.contains_key(name) => Some(format!("inputs.{name}")),
            _ if self.vars.contains_key(name) => Some(format!("vars.{name}")),
            "None" | "nil" => Some("null".into()),
            "True" | "False" => Some(name.to_lowercase()),
            _ => bare().or_else(step),
        }
    }
}
