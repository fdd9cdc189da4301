//! Finds the names that an expression takes from its surroundings.

use std::collections::BTreeMap;

use super::{Comprehension, Expr, ExprKind, Span};
use crate::functions::{self, is_type_name};

/// A use of a free variable.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Reference {
    /// The variable.
    pub name: String,
    /// The plain `.a.b` selections on it, one tested with `has()` included.
    pub path: Vec<String>,
    /// The function that is called on it, if it is used in no other way: `last` for `a.b.last()`.
    pub method: Option<String>,
    /// The name and its selections.
    pub span: Span,
}

impl Reference {
    /// Whether it means a type, as `list` does, unless the scope has a variable so called.
    pub fn is_type_name(&self) -> bool {
        match &self.path[..] {
            [package, name] if self.name == "google" => is_type_name(&format!("google.{package}.{name}")),
            _ => is_type_name(&self.name),
        }
    }
}

impl Comprehension {
    /// The variables that each child sees, in the order of [`Expr::children`].
    fn bindings(&self) -> [Vec<&str>; 5] {
        let accumulator = vec![self.accu_var.as_str()];
        let all = [&self.accu_var, &self.iter_var].into_iter().chain(&self.iter_var2);
        let all = Vec::from_iter(all.map(String::as_str));
        [Vec::new(), Vec::new(), all.clone(), all, accumulator]
    }
}

impl Expr {
    /// The free variables, in written order: not macro variables, function namespaces or type names.
    pub fn references(&self) -> Vec<Reference> {
        self.free_names().into_iter().filter(|name| !name.is_type_name()).collect()
    }

    /// The free variables, and the free names that [mean a type](Reference::is_type_name).
    pub fn free_names(&self) -> Vec<Reference> {
        let mut found = Vec::new();
        self.collect_names(&mut Vec::new(), &mut found);
        if found.is_sorted_by(|a, b| a.span.start < b.span.start) {
            return found;
        }
        // The expansion of `optMap` repeats its receiver with the same span, so merge duplicates. A tree that was read
        // from a message has no spans, so the key includes the name and path.
        let mut positions = BTreeMap::new();
        let mut distinct: Vec<Reference> = Vec::new();
        for reference in found {
            let key = (reference.span.start, reference.span.end, reference.name.clone(), reference.path.clone());
            let position = *positions.entry(key).or_insert(distinct.len());
            match distinct.get_mut(position) {
                Some(first) => first.method = first.method.take().filter(|it| Some(it) == reference.method.as_ref()),
                None => distinct.push(reference),
            }
        }
        distinct
    }

    fn collect_names<'a>(&'a self, bound: &mut Vec<&'a str>, found: &mut Vec<Reference>) {
        if let Some((root, path)) = self.selection_path() {
            if !bound.contains(&root) {
                let path = path.into_iter().map(str::to_owned).collect();
                found.push(Reference {
                    name: root.trim_start_matches('.').to_owned(),
                    path,
                    method: None,
                    span: self.span,
                });
            }
            return;
        }
        let namespace = match &self.kind {
            ExprKind::Call { target: Some(target), function, .. } => functions::namespace(target, function),
            _ => None,
        };
        let mut bindings = self.child_bindings();
        for child in self.children().skip(usize::from(namespace.is_some())) {
            let outer = bound.len();
            let earlier = found.len();
            bound.extend(bindings.next().unwrap_or_default());
            child.collect_names(bound, found);
            bound.truncate(outer);
            if let ExprKind::Call { target: Some(target), function, .. } = &self.kind
                && std::ptr::eq(&**target, child)
                && child.selection_path().is_some()
                && let Some(receiver) = found.get_mut(earlier)
            {
                receiver.method = Some(function.clone());
            }
        }
    }

    fn child_bindings(&self) -> impl Iterator<Item = Vec<&str>> {
        let fold = if let ExprKind::Comprehension(fold) = &self.kind { Some(fold.bindings()) } else { None };
        fold.into_iter().flatten()
    }

    /// The name and fields of `a.b.c` or `has(a.b.c)`.
    fn selection_path(&self) -> Option<(&str, Vec<&str>)> {
        let mut expr = self;
        let mut path = Vec::new();
        while let ExprKind::Select { operand, field, test_only } = &expr.kind {
            if *test_only && !path.is_empty() {
                return None;
            }
            path.push(field.as_str());
            expr = operand;
        }
        path.reverse();
        Some((expr.as_ident()?, path))
    }

    /// `a.b.c`, if this is a name with plain selections on it.
    pub fn dotted_name(&self) -> Option<String> {
        if let ExprKind::Select { test_only: true, .. } = self.kind {
            return None;
        }
        let (root, mut path) = self.selection_path()?;
        path.insert(0, root);
        Some(path.join("."))
    }

    /// Makes each selection that spells one of the dotted `names` a single variable of that name.
    ///
    /// The longest name wins, and a macro's variable hides those that start with it.
    pub fn qualify(&mut self, names: &[&str]) {
        self.qualify_within(names, &mut Vec::new());
    }

    fn qualify_within(&mut self, names: &[&str], bound: &mut Vec<String>) {
        let is_free = self.selection_path().is_some_and(|(root, _)| !bound.iter().any(|variable| variable == root));
        if let Some(name) = self.dotted_name().filter(|name| is_free && names.contains(&name.trim_start_matches('.'))) {
            self.kind = ExprKind::Ident(name);
        }
        let owned = |names: Vec<&str>| Vec::from_iter(names.into_iter().map(str::to_owned));
        let mut bindings = Vec::from_iter(self.child_bindings().map(owned)).into_iter();
        for child in self.children_mut() {
            let outer = bound.len();
            bound.extend(bindings.next().unwrap_or_default());
            child.qualify_within(names, bound);
            bound.truncate(outer);
        }
    }
}
