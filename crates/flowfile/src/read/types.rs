//! Reads `types`, and each `type` that may name them.

use std::collections::BTreeMap;

use flowstate_api::pb;
use flowstate_api::pb::input_declaration::Type as Outline;
use flowstate_api::pb::r#type::{Kind, Map, Scalar};
use flowstate_cel::{Expr, ExprKind};
use flowstate_yaml::{Node, quote};

use super::mappings::Shape;
use super::secrets::Secrets;
use super::{Reader, hints};
use crate::finding::Finding;
use crate::names;
use crate::syntax::{Condition, Definition, INPUT_TYPES, Named, TypeDeclaration, Typing};

/// The most types of a file, and the most fields of a record.
const MAX_ENTRIES: usize = 64;
const MAX_LEVELS: usize = 32;

pub(super) const RECORD: Shape =
    Shape::new("a record type", &["fields", "must", "description"]).synonyms(&[("properties", "fields")]);
pub(super) const SCALAR: Shape = Shape::new("a scalar type", &["type", "must", "example", "description"]);

const SCALARS: [(&str, Outline, Scalar); 8] = [
    ("string", Outline::TYPE_STRING, Scalar::SCALAR_STRING),
    ("int", Outline::TYPE_INT, Scalar::SCALAR_INT),
    ("double", Outline::TYPE_FLOAT, Scalar::SCALAR_DOUBLE),
    ("float", Outline::TYPE_FLOAT, Scalar::SCALAR_DOUBLE),
    ("bool", Outline::TYPE_BOOL, Scalar::SCALAR_BOOL),
    ("timestamp", Outline::TYPE_TIMESTAMP, Scalar::SCALAR_TIMESTAMP),
    ("duration", Outline::TYPE_DURATION, Scalar::SCALAR_DURATION),
    ("bytes", Outline::TYPE_BYTES, Scalar::SCALAR_BYTES),
];

/// What the names under `types` stand for.
pub(super) type TypeNames = BTreeMap<String, Meaning>;

pub(super) enum Meaning {
    Record { has_sensitive_field: bool },
    Scalar { base: String, rule: String },
}

impl<'a> Reader<'a, '_, '_> {
    pub(super) fn types(&mut self, node: &'a Node) -> Option<Vec<Named<'a, TypeDeclaration<'a>>>> {
        self.at_most(node, "types")?;
        self.name_types(node);
        self.entries(node, |r, node| {
            if node.get("type").is_some() && node.get("fields").is_none() {
                r.scalar_type(node)
            } else {
                r.record(node)
            }
        })
    }

    /// Learns the names first, since a type may be used before it is declared.
    fn name_types(&mut self, node: &'a Node) {
        let pairs = node.as_map().unwrap_or_default();
        let text = |node: &'a Node, key| node.get(key).and_then(Node::as_str);
        for pair in pairs {
            if !names::is_type(&pair.key) {
                let message = format!(
                    "{} cannot name a type; start with a capital, and use up to 128 letters, digits and `_`, as in `OrderLine`",
                    quote(&pair.key)
                );
                self.report(Finding::new(pair.key_span, message).value(&pair.key));
                continue;
            }
            let meaning = match text(&pair.value, "type").filter(|base| SCALARS.iter().any(|(name, ..)| name == base)) {
                Some(base) => {
                    // Its faults are reported when it is read again, with the rest of its type.
                    let findings = std::mem::take(&mut self.findings);
                    let rule = pair.value.get("must").and_then(|must| self.must(must));
                    self.findings = findings;
                    Meaning::Scalar { base: base.into(), rule: rule.map_or("true".into(), |rule| rule.value) }
                }
                None => Meaning::Record { has_sensitive_field: false },
            };
            self.type_names.insert(pair.key.clone(), meaning);
        }
        // Each round carries a sensitive field out to the records that hold its own.
        while let Some(holder) = pairs.iter().find(|pair| {
            let fields = pair.value.get("fields").and_then(Node::as_map).unwrap_or_default();
            matches!(self.type_names.get(pair.key.as_str()), Some(Meaning::Record { has_sensitive_field: false }))
                && fields.iter().any(|field| {
                    matches!(
                        field.value.get("sensitive").map(|flag| &flag.kind),
                        Some(flowstate_yaml::Kind::Bool(true))
                    ) || text(&field.value, "type").is_some_and(|ty| self.names_sensitive_record(ty))
                })
        }) {
            self.type_names.insert(holder.key.clone(), Meaning::Record { has_sensitive_field: true });
        }
    }

    pub(super) fn name_imported_type(&mut self, imported: &pb::TypeDeclaration) {
        let base = SCALARS.iter().find(|(_, outline, _)| imported.base == Some((*outline).into()));
        let meaning = match base {
            Some((base, ..)) => {
                Meaning::Scalar { base: (*base).into(), rule: imported.must.clone().unwrap_or("true".into()) }
            }
            None => Meaning::Record { has_sensitive_field: imported.fields.iter().any(|field| field.sensitive) },
        };
        self.type_names.insert(imported.name.clone(), meaning);
    }

    fn names_sensitive_record(&self, ty: &str) -> bool {
        let mut words = ty.split(|letter: char| !letter.is_ascii_alphanumeric() && !"_.".contains(letter));
        words.any(|word| matches!(self.type_names.get(word), Some(Meaning::Record { has_sensitive_field: true })))
    }

    fn at_most(&mut self, node: &Node, what: &str) -> Option<()> {
        if node.as_map().is_some_and(|entries| entries.len() > MAX_ENTRIES) {
            return self
                .refuse(Finding::new(node.span, format!("there are over {MAX_ENTRIES} {what} here; declare fewer")));
        }
        Some(())
    }

    fn record(&mut self, node: &'a Node) -> Option<TypeDeclaration<'a>> {
        let record = self.mapping(node, &RECORD)?;
        let fields = self.required(record, "fields", |r, node| {
            r.at_most(node, "fields")?;
            let node = r.filled(node, "field")?;
            r.entries(node, Self::input)
        });
        Some(TypeDeclaration {
            description: self.optional(record, "description", Self::string),
            must: self.optional(record, "must", Self::must),
            definition: Definition::Record(fields?),
        })
    }

    fn scalar_type(&mut self, node: &'a Node) -> Option<TypeDeclaration<'a>> {
        let scalar = self.mapping(node, &SCALAR)?;
        let base = self.required(scalar, "type", |r, node| {
            let word = r.string(node)?;
            let known = SCALARS.iter().find(|(name, ..)| *name == word).map(|(_, outline, _)| *outline);
            known.or_else(|| r.unknown_word(node, "scalar type", &SCALARS.map(|(name, ..)| name), None))
        });
        let example = self.optional(scalar, "example", |r, node| r.slot(node, Secrets::AsWhole));
        Some(TypeDeclaration {
            description: self.optional(scalar, "description", Self::string),
            must: Some(self.required(scalar, "must", Self::must)?),
            definition: Definition::Scalar { base: base?, example },
        })
    }

    /// The type of a parameter or a result. Nothing is checked when a function is called, so a scalar type is its base.
    pub(super) fn signature_type(&mut self, node: &'a Node) -> Option<pb::Type> {
        match self.string(node)?.as_str() {
            "dyn" => Some(pb::Type { kind: Some(Kind::Dyn(true)) }),
            "enum" => self.mismatch(node, "`string`: an enum belongs to an input, an output or a field"),
            text => self.written_type(node, text)?.full,
        }
    }

    /// The `type` of an input, an output or a field.
    pub(super) fn typing(&mut self, node: &Node) -> Option<Typing> {
        let text = self.string(node)?;
        if let Some((_, outline)) = INPUT_TYPES.iter().find(|(name, _)| *name == text) {
            return Some(Typing { outline: *outline, ..Typing::default() });
        }
        let typing = self.written_type(node, &text)?;
        let is_reported = self.session.expansion.is_spent() && !self.findings.list.is_empty();
        match typing.rule.as_ref().map(|rule| self.session.expansion.copy(rule)) {
            Some(Err(_)) if is_reported => None,
            Some(Err(fault)) => self.refuse(Finding::new(node.span, fault)),
            _ => Some(typing),
        }
    }

    fn written_type(&mut self, node: &Node, text: &str) -> Option<Typing> {
        let parsed = flowstate_cel::parse(text).ok().filter(|_| text.trim() != "dyn");
        match parsed.ok_or(None).and_then(|ast| self.type_expression(&ast.root, 0)) {
            Ok(typing) => {
                let scalar_name =
                    matches!(self.type_names.get(text), Some(Meaning::Scalar { .. })).then(|| text.into());
                Some(Typing { is_sensitive: self.names_sensitive_record(text), scalar_name, ..typing })
            }
            Err(Some(word)) if word.split_once('.').is_some_and(|(alias, _)| self.lost_aliases.contains(&alias)) => {
                self.is_damaged = true;
                None
            }
            Err(Some(word)) => {
                let names = Vec::from_iter(self.type_names.keys().filter(|name| is_visible(name)).cloned());
                let own = Vec::from_iter(names.iter().map(String::as_str));
                // A file's own types start with a capital, so such a word is more likely one of them.
                let near = flowstate_cel::nearest(&word, own.iter().copied()).filter(|_| names::is_type(&word));
                let choices = [&INPUT_TYPES.map(|(name, _)| name)[..], &["double"], &own].concat();
                if word == text {
                    return self.unknown_word(node, "type", &choices, near.or(hints::input_type(&word)));
                }
                let advice =
                    crate::finding::Advice::new(&word, "types", choices.iter().copied().filter(|it| *it != "enum"));
                self.refuse(
                    Finding::new(node.span, format!("{} cannot stand inside a type; {advice}", quote(&word)))
                        .value(word),
                )
            }
            Err(None) => {
                let message = format!(
                    "{} is not a type; write a name, `list(T)` or `map(string, T)`, up to {MAX_LEVELS} levels deep, and \
                     quote it if it has a comma and stands in `{{...}}`",
                    quote(text)
                );
                self.refuse(Finding::new(node.span, message).value(text))
            }
        }
    }

    /// The error has the name that is no type, if that is the fault.
    fn type_expression(&self, expr: &Expr, depth: usize) -> Result<Typing, Option<String>> {
        let typing = |outline, kind, rule| Typing {
            outline,
            full: Some(pb::Type { kind: Some(kind) }),
            rule,
            ..Typing::default()
        };
        let list = |element: Typing| {
            let rule = element.rule.map(|rule| format!("this.all(this, {rule}\n)"));
            typing(Outline::TYPE_LIST, Kind::List(element.full.unwrap_or_default().into()), rule)
        };
        let map = |value: Typing| {
            let rule = value.rule.map(|rule| format!("this.all(key, this, {rule}\n)"));
            typing(Outline::TYPE_STRUCT, Kind::Map(Map { value: value.full.into() }.into()), rule)
        };
        let any = || typing(Outline::TYPE_UNSPECIFIED, Kind::Dyn(true), None);
        let name = match &expr.kind {
            ExprKind::Ident(_) | ExprKind::Select { .. } => &expr.dotted_name().ok_or(None)?,
            ExprKind::Call { target: None, function, args } if depth < MAX_LEVELS => {
                return match (function.as_str(), &args[..]) {
                    ("list", [element]) => self.type_expression(element, depth + 1).map(list),
                    ("map", [key, value]) if key.as_ident() == Some("string") => {
                        self.type_expression(value, depth + 1).map(map)
                    }
                    _ => Err(None),
                };
            }
            _ => return Err(None),
        };
        let name = name.as_str();
        let (name, rule) = match (name, self.type_names.get(name).filter(|_| is_visible(name))) {
            (_, Some(Meaning::Record { .. })) => {
                return Ok(typing(Outline::TYPE_STRUCT, Kind::Message(name.into()), None));
            }
            (_, Some(Meaning::Scalar { base, rule })) => (base.as_str(), Some(rule.clone())),
            ("dyn", _) => return Ok(any()),
            ("list", _) => return Ok(list(any())),
            ("struct", _) => return Ok(map(any())),
            _ => (name, None),
        };
        let (_, outline, scalar) = SCALARS.iter().find(|(known, ..)| *known == name).ok_or(Some(name.into()))?;
        Ok(typing(*outline, Kind::Scalar((*scalar).into()), rule))
    }
}

/// A module's own imports are carried as `outer_inner.Name`, and cannot be named.
fn is_visible(name: &str) -> bool {
    name.split_once('.').is_none_or(|(alias, _)| !alias.contains('_'))
}

impl Typing {
    /// The rule of its scalar type, joined to the declaration's `own`. `node` is the declaration.
    pub(super) fn must(&self, own: Option<Condition>, node: &Node) -> Option<Condition> {
        // A rule may end in a comment, so what closes it is on a line of its own only then.
        let tidy = |rule: String| if rule.contains("//") { rule } else { rule.replace("\n)", ")") };
        match (self.rule.clone(), own) {
            (Some(rule), Some(own)) => {
                let value = tidy(format!("({rule}\n) && ({}\n)", own.value));
                Some(Condition { span: own.span, value, source: own.source.or(Some(own.value)) })
            }
            (Some(rule), None) => Some(Condition { span: node.span, value: tidy(rule), source: None }),
            (None, own) => own,
        }
    }
}
