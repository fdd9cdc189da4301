//! Checks webhooks, and that something can start the workflow.

use std::collections::BTreeSet;

use flowstate_cel::Type;
use flowstate_yaml::quote;

use super::Checker;
use crate::finding::{Advice, Code, Finding};
use crate::slot::Slot;
use crate::syntax::{Named, Text, Triggers, Webhook};

const SIGNATURE_SCHEMES: [&str; 7] =
    ["hmac_sha256", "stripe", "github", "shopify", "linear", "slack", "standard_webhooks"];

impl Checker<'_> {
    pub(super) fn triggers(&mut self, triggers: &Triggers) {
        triggers.schedule.iter().for_each(|schedule| self.schedule(schedule));
        let mut names = BTreeSet::new();
        for webhook in &triggers.webhooks {
            let Text { span, value: name } = &webhook.name;
            if !names.insert(name) {
                self.report(
                    Finding::new(*span, format!("two webhooks are named {}; rename one", quote(name))).value(name),
                );
            }
            webhook.verify.iter().for_each(|scheme| self.signature(webhook, scheme));
            self.idempotency_key(webhook);
            webhook.when.iter().for_each(|when| self.when(when));
            self.webhook_arguments(webhook);
        }
        let is_alone = triggers.schedule.is_none() && triggers.webhooks.is_empty();
        if let Some(manual) = triggers.manual.as_ref().filter(|manual| manual.value.denied && is_alone) {
            let message = "with `manual: denied` and no other trigger, nothing can start this \
                           workflow; add a `schedule` or a `webhook`";
            self.report(Finding::new(manual.span, message));
        }
    }

    fn signature(&mut self, webhook: &Webhook, Named { name, key, value: secret }: &Named<Slot>) {
        if !SIGNATURE_SCHEMES.contains(name) && !self.findings.is_cut {
            let near = Advice::by_prefix(name, "schemes", SIGNATURE_SCHEMES).near;
            let near = near.filter(|near| webhook.verify.iter().all(|other| other.name != *near));
            let advice = Advice::with(near, "schemes", SIGNATURE_SCHEMES);
            let message = format!("unknown signature scheme {}; {advice}", quote(name));
            self.report(Finding::new(*key, message).reported_at(secret.span()).value(*name).edit(advice.edit(*key)));
        }
        if !secret.is_secret() {
            let message = format!("the key for {} must be a secret; write `${{secret('env:NAME')}}`", quote(name));
            self.report(Finding::new(secret.span(), message));
        }
    }

    fn idempotency_key(&mut self, webhook: &Webhook) {
        let key = &webhook.idempotency_key;
        self.reads_only_event(key);
        if !reads_event(key) {
            let message = "`idempotency_key` does not read `event`, so every delivery would \
                           count as the same one; write something like `${event.body.id}`";
            self.report(Finding::new(key.span(), message).reported_at(webhook.span));
        }
    }

    fn when(&mut self, when: &Slot) {
        self.reads_only_event(when);
        let ty = when.ast().and_then(|ast| self.types.check(&ast.root).ok());
        if !reads_event(when) {
            let message = "`when` does not read `event`, so it would take every delivery or none; write something like `${event.body.action == 'opened'}`";
            self.report(Finding::new(when.span(), message));
        } else if let Some(ty) = ty.filter(|ty| !matches!(ty, Type::Bool | Type::Dyn)) {
            let message =
                format!("`when` must be true or false, and this has the type {ty}; compare it with something");
            self.report(Finding::new(when.span(), message).code(Code::TypeMismatch));
        }
    }

    fn webhook_arguments(&mut self, webhook: &Webhook) {
        if self.findings.is_cut {
            return;
        }
        let arguments = webhook.arguments.as_ref().map_or(&[][..], |with| &with.value);
        let bound: BTreeSet<_> = arguments.iter().map(|argument| argument.name).collect();
        let unbound = self.file.inputs.iter().filter(|input| !bound.contains(input.name));
        for Named { name, key, value } in arguments {
            self.reads_only_event(value);
            if !self.inputs.contains_key(name) && !self.findings.is_cut {
                let advice = Advice::new(name, "inputs left to bind", unbound.clone().map(|input| input.name));
                let message = format!("the workflow declares no input {}; {advice}", quote(name));
                self.report(Finding::new(*key, message).reported_at(value.span()).value(*name).edit(advice.edit(*key)));
            }
        }
        let span = webhook.arguments.as_ref().map_or(webhook.span, |with| with.span);
        for input in unbound.filter(|input| input.value.required) {
            let message = format!(
                "the input {} is required, but this webhook gives none; bind it under `with`",
                quote(input.name)
            );
            self.report(Finding::new(span, message).value(input.name));
        }
    }

    fn reads_only_event(&mut self, slot: &Slot) {
        self.each_site(slot, |checker, site| {
            checker.each_reference(site, |_, reference| {
                (reference.name != "event").then(|| {
                    let message = format!(
                        "a webhook is read before any run exists, and sees only `event`, not \
                         {}; read `event.body` or `event.headers`",
                        quote(&reference.name)
                    );
                    site.about(
                        reference,
                        0,
                        Code::UnresolvedReference,
                        message,
                        flowstate_cel::nearest(&reference.name, ["event"]),
                    )
                })
            });
            checker.types(site);
        });
    }
}

fn reads_event(slot: &Slot) -> bool {
    slot.ast().is_some_and(|ast| ast.root.references().iter().any(|reference| reference.name == "event"))
}
