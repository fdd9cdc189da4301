//! Checks webhooks, and that something can start the workflow.

use std::collections::BTreeSet;

use flowstate_cel::Type;
use flowstate_engine::{Guarded, Predicate};
use flowstate_yaml::quote;

use super::Checker;
use crate::finding::{Advice, Code, Finding};
use crate::slot::Slot;
use crate::syntax::{Named, Text, Triggers, Webhook, WebhookSignal};
use crate::{lower, valid};

const SIGNATURE_SCHEMES: [&str; 8] =
    ["hmac_sha256", "stripe", "github", "shopify", "linear", "slack", "standard_webhooks", "jwt"];

impl Checker<'_> {
    pub(super) fn triggers(&mut self, triggers: &Triggers) {
        triggers.schedule.iter().for_each(|schedule| self.schedule(schedule));
        let mut names = BTreeSet::new();
        let mut workflow = None;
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
            match &webhook.signal {
                Some(signal) => self.webhook_signal(signal),
                None => self.webhook_arguments(webhook),
            }
            if webhook.signal.is_some() || webhook.respond_within.is_some() {
                let workflow = workflow.get_or_insert_with(|| lower::workflow(self.file));
                if let Some(fault) = valid::webhook_fault(&lower::webhook(webhook), workflow) {
                    let fault = fault.replace("WORKFLOW/WEBHOOK", &format!("{}/{name}", workflow.name));
                    self.report(Finding::new(webhook.span, fault).value(name));
                }
            }
        }
        let is_alone = triggers.schedule.is_none() && triggers.webhooks.iter().all(|webhook| webhook.signal.is_some());
        if let Some(manual) =
            triggers.manual.as_ref().filter(|manual| !manual.value.allow.is_empty() && !self.file.has_lost_declarations)
            && let Err(fault) = Predicate::new(&manual.value.allow, Guarded::Start)
        {
            self.report(Finding::new(manual.span, fault));
        }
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
        if *name == "jwt" {
            if secret.literal().is_none_or(|issuer| issuer.as_str().is_none_or(str::is_empty)) {
                self.report(Finding::new(
                    secret.span(),
                    "`jwt` takes the plain name of an issuer in the server's auth policy",
                ));
            }
        } else if !secret.is_secret() {
            let message = format!("the key for {} must be a secret; write `${{secret('env:NAME')}}`", quote(name));
            self.report(Finding::new(secret.span(), message));
        }
    }

    fn webhook_signal(&mut self, signal: &WebhookSignal) {
        let key = self.reads_only_event(&signal.correlate);
        self.expect(&signal.correlate, &key, &[Type::String], "`correlate` must give the run's entity key");
        signal.arguments.iter().for_each(|argument| drop(self.reads_only_event(&argument.value)));
        let awaited = self.awaited_signals();
        let Text { span, value: name } = &signal.name;
        if !awaited.contains(name.as_str()) {
            let advice = Advice::new(name, "awaited signals", awaited.iter().copied());
            let message = format!("no step of this file waits for the signal {}; {advice}", quote(name));
            self.report(
                Finding::new(*span, message).code(Code::UnresolvedReference).value(name).edit(advice.edit(*span)),
            );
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
        let ty = self.reads_only_event(when);
        if !reads_event(when) {
            let message = "`when` does not read `event`, so it would take every delivery or none; write something like `${event.body.action == 'opened'}`";
            self.report(Finding::new(when.span(), message));
        } else if !matches!(ty, Type::Bool | Type::Dyn) {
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

    fn reads_only_event(&mut self, slot: &Slot) -> Type {
        self.slot_over(slot, &["event"], |site, reference| {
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
    }
}

fn reads_event(slot: &Slot) -> bool {
    slot.ast().is_some_and(|ast| ast.root.references().iter().any(|reference| reference.name == "event"))
}
