//! Checks the cases of a `switch`: that each is a literal, is new, and can occur.

use std::collections::BTreeSet;

use flowstate_cel::Value;
use flowstate_yaml::{Span, quote};

use super::Checker;
use crate::finding::{Advice, Code, Edit, Finding, listed};
use crate::slot::{Form, Slot};
use crate::syntax::Switch;

/// A case as `==` sees it, under which `1` equals `1.0`.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum Literal<'a> {
    Bool(bool),
    Whole(i128),
    Fraction(u64),
    Text(&'a str),
}

impl<'a> Checker<'a> {
    pub(super) fn cases(&mut self, switch: &'a Switch<'a>, span: Span) {
        let before = self.findings.list.len();
        self.cases_within(switch, span, self.domain(&switch.value));
        if let Some(domain) = self.declared_domain(&switch.value).filter(|_| self.findings.list.len() == before) {
            std::mem::swap(&mut self.findings, &mut self.warnings);
            self.cases_within(switch, span, Some(domain));
            std::mem::swap(&mut self.findings, &mut self.warnings);
        }
    }

    fn cases_within(&mut self, switch: &'a Switch<'a>, span: Span, domain: Option<BTreeSet<&'a str>>) {
        let mut seen = BTreeSet::new();
        let slots = || switch.cases.iter().flat_map(|case| &case.values);
        let written: BTreeSet<_> = slots().filter_map(|slot| literal(slot).ok()).collect();
        let missing: Vec<_> =
            domain.iter().flatten().copied().filter(|text| !written.contains(&Literal::Text(text))).collect();
        for slot in slots() {
            if self.findings.is_cut {
                return;
            }
            let shown = quote(&self.text[slot.span().range()]);
            let (code, message, edit) = match (literal(slot), &domain) {
                (Err((code, fault)), _) => (code, format!("the case {shown} {fault}"), None),
                (Ok(case), _) if seen.contains(&case) => (
                    Code::ConstraintViolation,
                    format!("the case {shown} equals an earlier one, and would never match; remove it"),
                    None,
                ),
                (Ok(Literal::Text(text)), Some(domain)) if !domain.contains(text) => {
                    let near = Advice::by_prefix(text, "values", missing.iter().copied()).near;
                    let advice = Advice::with(near, "values that it can have", domain.iter().copied());
                    let edit = near.map(|near| Edit::string(slot.span(), &near.replace("${", "$${")));
                    (Code::ConstraintViolation, format!("the switch's value is never {}; {advice}", quote(text)), edit)
                }
                (Ok(Literal::Bool(_) | Literal::Whole(_) | Literal::Fraction(_)), Some(domain)) => {
                    let message = format!(
                        "the case {shown} is no string; the switch's value is one of {}",
                        listed(domain.iter().copied())
                    );
                    (Code::TypeMismatch, message, None)
                }
                (Ok(case), _) => {
                    seen.insert(case);
                    continue;
                }
            };
            let value = slot.literal().and_then(|value| value.to_text().ok()).unwrap_or_default();
            self.report(Finding::new(slot.span(), message).code(code).value(value).edit(edit).guess_if(true));
        }
        if domain.is_some() {
            self.coverage(switch, span, &missing);
        }
    }

    /// `missing` is what the switch's value can be that no case names.
    fn coverage(&mut self, switch: &Switch, span: Span, missing: &[&str]) {
        let finding = match (&switch.default, missing) {
            (None, [first, ..]) => {
                let missing = listed(missing.iter().copied());
                let message = format!("no case matches {missing}; add a case (its `steps` may be `[]`) or a `default`");
                Finding::new(span, message).value(*first)
            }
            (Some(default), []) => {
                Finding::new(default.span, "the cases cover every value, so `default` would never run; remove it")
            }
            _ => return,
        };
        self.report(finding.code(Code::ConstraintViolation));
    }
}

fn literal<'a>(slot: &'a Slot) -> Result<Literal<'a>, (Code, &'static str)> {
    let refuse = |fault| Err((Code::General, fault));
    match &slot.term.form {
        _ if slot.ast().is_some() || slot.is_secret() => {
            refuse("is computed; write a literal, and compute in the switch's `value`")
        }
        Form::Scalar(Value::String(text)) if is_range(text) => refuse(
            "looks like a range, but cases match exactly; list the values, or name the range in \
             the switch's `value`",
        ),
        Form::Scalar(Value::String(text)) => Ok(Literal::Text(text)),
        Form::Scalar(Value::Bool(bool)) => Ok(Literal::Bool(*bool)),
        Form::Scalar(Value::Int(int)) => Ok(Literal::Whole((*int).into())),
        Form::Scalar(Value::Uint(uint)) => Ok(Literal::Whole((*uint).into())),
        Form::Scalar(Value::Double(double)) if double.fract() == 0.0 && double.abs() <= u64::MAX as f64 => {
            Ok(Literal::Whole(*double as i128))
        }
        Form::Scalar(Value::Double(double)) => Ok(Literal::Fraction(double.to_bits())),
        Form::Scalar(_) => refuse("is null; leave that to `default`"),
        _ => Err((Code::TypeMismatch, "is a list or a mapping; write strings, numbers or bools")),
    }
}

/// `4xx` or `200-299`.
fn is_range(text: &str) -> bool {
    let is_number = |text: &str| !text.is_empty() && text.bytes().all(|c| c.is_ascii_digit());
    let stem = text.trim_end_matches(['x', 'X']);
    (stem != text && is_number(stem))
        || text.split_once('-').is_some_and(|(low, high)| is_number(low) && is_number(high))
}
