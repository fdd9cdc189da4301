//! Finds values that YAML or CEL would silently read as something that the writer cannot have meant.

use flowstate_cel::Value;
use flowstate_yaml::{Kind, Node, Span};

use crate::fence::{self, Piece};
use crate::finding::{Edit, Finding, Findings};

/// Adds the mistakes of a file. `root` is the tree of `text`.
pub(crate) fn find(text: &str, root: &Node, findings: &mut Findings) {
    let mut search = Search { text, rewritten_vars: Vec::new(), findings };
    search.declare_vars(root, "vars.");
    root.get("steps").into_iter().for_each(|steps| search.steps(steps));
    for values in ["vars", "outputs"].into_iter().filter_map(|key| root.get(key)) {
        search.value(values, Use::Value);
    }
}

/// What a step does with a value.
#[derive(Clone, Copy, PartialEq)]
enum Use {
    /// Keeps it, with its type.
    Value,
    /// Sends it as the text of a parameter.
    Parameter,
}

struct Search<'a> {
    text: &'a str,
    /// The vars in scope that hold a number whose text differs from how it was written, such as `1.10`. Each has the
    /// name by which an expression reads it.
    rewritten_vars: Vec<(String, &'a Node)>,
    findings: &'a mut Findings,
}

impl<'a> Search<'a> {
    fn declare_vars(&mut self, owner: &'a Node, prefix: &str) {
        for var in owner.get("vars").and_then(Node::as_map).unwrap_or_default() {
            if self.rewritten(&var.value).is_some() {
                self.rewritten_vars.push((format!("{prefix}{}", var.key), &var.value));
            }
        }
    }

    fn steps(&mut self, steps: &'a Node) {
        for step in steps.as_list().unwrap_or_default() {
            let outer_vars = self.rewritten_vars.len();
            self.declare_vars(step, "");
            self.step(step);
            self.rewritten_vars.truncate(outer_vars);
        }
    }

    /// Searches a step, or the `undo` of one.
    fn step(&mut self, step: &'a Node) {
        for pair in step.as_map().unwrap_or_default() {
            match pair.key.as_str() {
                "switch" | "for_each" | "loop" | "parallel" => self.block(&pair.value),
                "undo" => self.step(&pair.value),
                "http" => {
                    for input in pair.value.as_map().unwrap_or_default() {
                        let usage = match input.key.as_str() {
                            "query" | "form" | "multipart" => Use::Parameter,

                            _ => Use::Value,
                        };
                        self.value(&input.value, usage);
                    }
                }
                key @ ("value" | "wait_until" | "vars" | "with") => {
                    self.date_as_arithmetic(key, &pair.value);
                    self.value(&pair.value, Use::Value);
                }
                _ => self.value(&pair.value, Use::Value),
            }
        }
    }

    /// Searches the part of a step that holds more steps.
    fn block(&mut self, node: &'a Node) {
        node.as_list().unwrap_or_default().iter().for_each(|item| self.block(item));
        for pair in node.as_map().unwrap_or_default() {
            match pair.key.as_str() {
                "steps" => self.steps(&pair.value),
                "cases" | "default" => self.block(&pair.value),
                _ => self.value(&pair.value, Use::Value),
            }
        }
    }

    fn value(&mut self, node: &'a Node, usage: Use) {
        match &node.kind {
            Kind::List(items) => items.iter().for_each(|item| self.value(item, usage)),
            Kind::Map(pairs) => pairs.iter().for_each(|pair| self.value(&pair.value, usage)),
            Kind::String(text) => self.vars_in_text(text, usage == Use::Parameter),
            _ if usage == Use::Parameter => self.number_in_text(node),
            _ => {}
        }
    }

    fn vars_in_text(&mut self, text: &str, becomes_text: bool) {
        if self.rewritten_vars.is_empty() {
            return;
        }
        let pieces = fence::scan(text).unwrap_or_default();
        for piece in pieces.iter().filter(|_| becomes_text || pieces.len() > 1) {
            let Piece::Source(range) = piece else { continue };
            let source = text[range.clone()].trim();
            // Clear the name, so that each var is reported only once.
            if let Some((name, number)) = self.rewritten_vars.iter_mut().rfind(|(name, _)| name == source) {
                name.clear();
                let number = *number;
                self.number_in_text(number);
            }
        }
    }

    fn number_in_text(&mut self, number: &Node) {
        let Some(shown) = self.rewritten(number) else { return };
        let written = self.written(number.span);
        let message = format!(
            "the number {written} goes into text as {shown}; write \"{written}\" in quotes to keep it, or write {shown}"
        );
        self.findings.push(Finding::new(number.span, message).value(written).edit(quoted(number.span, written)));
    }

    /// The text of a number, if that is not how it is written. `1_000` counts as written `1000`.
    fn rewritten(&self, node: &Node) -> Option<String> {
        let value = match node.kind {
            Kind::Int(int) => Value::Int(int),
            Kind::Uint(uint) => Value::Uint(uint),
            Kind::Double(double) => Value::Double(double),
            _ => return None,
        };
        let written = self.written(node.span);
        let is_thousands = written.split('_').skip(1).all(|group| group.len() == 3);
        value.to_text().ok().filter(|shown| !(is_thousands && *shown == written.replace('_', "")))
    }

    /// Catches a date that CEL reads as subtraction. `2030-01-31` is 1998, which `wait_until` would take as seconds
    /// after 1970.
    fn date_as_arithmetic(&mut self, key: &str, node: &Node) {
        let written = node.as_str().unwrap_or(self.written(node.span));
        let source = written.strip_prefix("${").and_then(|rest| rest.strip_suffix('}')).unwrap_or(written).trim();
        // Eight digits may be a date, and a real Unix time has more.
        if key == "wait_until" && (1..8).contains(&source.len()) && source.parse::<u32>().is_ok_and(|number| number > 0)
        {
            let message = format!(
                "{source} is read as Unix seconds, a time in 1970, so the step would not wait; write `sleep: {source}s`, \
                 or a time such as `${{'2030-01-31T00:00:00Z'}}`"
            );
            return self.findings.push(Finding::new(node.span, message).value(source));
        }
        let (message, literal) = match key {
            "wait_until" if looks_like_date(source) => {
                let day = if is_iso_date(source) { source } else { "2030-01-31" };
                (
                    format!("{source} is read as a number, not as a date, so the step would not wait"),
                    format!("{day}T00:00:00Z"),
                )
            }
            "value" if is_iso_date(source) => {
                (format!("{source} is read as a subtraction, not as a date"), source.into())
            }
            _ => return,
        };
        let fence = format!("${{'{literal}'}}");
        let edit = is_iso_date(source).then(|| Edit::scalar(node.span, &fence).guess_if(key == "wait_until"));
        self.findings.push(Finding::new(node.span, format!("{message}; write `{fence}`")).value(source).edit(edit));
    }

    fn written(&self, span: Span) -> &'a str {
        self.text.get(span.range()).unwrap_or_default()
    }
}

fn quoted(span: Span, text: &str) -> Edit {
    Edit::scalar(span, format!("\"{text}\""))
}

/// `2030-01-31`.
fn is_iso_date(text: &str) -> bool {
    text.len() == 10 && format!("{text}T00:00:00Z").parse::<flowstate_cel::Timestamp>().is_ok()
}

/// `2030-1-31`, `31/01/2030` or `20300131`.
fn looks_like_date(text: &str) -> bool {
    let parts = Vec::from_iter(text.split(['-', '/']));
    let is_digits = parts.iter().all(|part| !part.is_empty() && part.bytes().all(|byte| byte.is_ascii_digit()));
    is_digits
        && match parts[..] {
            [compact] => compact.len() == 8,
            [_, _, _] => parts.iter().all(|part| part.len() <= 4),
            _ => false,
        }
}
