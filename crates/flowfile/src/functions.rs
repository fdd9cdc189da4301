//! A file's functions, and the replacing of their calls, so that a compiled workflow holds only plain CEL.

use std::collections::{BTreeMap, BTreeSet};
use std::rc::Rc;

use flowstate_api::{Refusal, expr, pb};
use flowstate_cel::{Ast, Expr, Inlinable};

/// The most nodes that calls and scalar types add to the expressions of one compilation.
const MAX_EXPANSION: usize = 100_000;
/// This much of a literal counts as one node.
const BYTES_PER_NODE: usize = 16;

/// A function whose own calls have been replaced.
pub(crate) struct Function {
    pub(crate) inlinable: Inlinable,
    pub(crate) body: Ast,
    size: usize,
}

impl Function {
    pub(crate) fn new(params: Vec<String>, body: Ast) -> Self {
        Self {
            size: size(&body.root) + 4 * params.len(),
            inlinable: Inlinable { params, body: body.root.clone() },
            body,
        }
    }
}

/// The functions that a file can call, by the name that it calls them.
pub(crate) type Functions = BTreeMap<String, Rc<Function>>;

/// How much has been added to expressions so far.
#[derive(Default)]
pub(crate) struct Expansion(usize);

impl Expansion {
    /// Counts text that is copied to another place.
    pub(crate) fn copy(&mut self, text: &str) -> Result<(), Refusal> {
        self.spend(1 + text.len() / BYTES_PER_NODE)
    }

    fn spend(&mut self, nodes: usize) -> Result<(), Refusal> {
        self.0 = self.0.saturating_add(nodes);
        if self.is_spent() {
            return Err(format!(
"each use of a function or a scalar type is replaced by its body, and that comes to over {MAX_EXPANSION} \
nodes; use them less often, or compute a value once in a step"
).into());
        }
        Ok(())
    }

    pub(crate) fn is_spent(&self) -> bool {
        self.0 > MAX_EXPANSION
    }

    /// `expr` with its calls of `functions` replaced, if it has any. Their size is counted before any is copied.
    pub(crate) fn inline(&mut self, expr: &Expr, functions: &Functions) -> Result<Option<Ast>, Refusal> {
        if functions.is_empty() {
            return Ok(None);
        }
        let mut added = 0_usize;
        expr.walk(&mut |part| {
            added += part.called_name().and_then(|name| functions.get(&*name)).map_or(0, |function| function.size)
        });
        if added == 0 {
            return Ok(None);
        }
        self.spend(added)?;
        let inlined = expr.inlined(&|name| functions.get(name).map(|function| &function.inlinable));
        inlined.map(Some).map_err(|error| {
            format!("with its functions put in, {}; compute part of it in a step", error.message).into()
        })
    }
}

pub(crate) fn size(expr: &Expr) -> usize {
    let mut nodes = 0;
    expr.walk(&mut |part| {
        nodes += 1 + part.as_const().map_or(0, |value| value.measure().bytes as usize / BYTES_PER_NODE)
    });
    nodes
}

/// `expr` with each call of one of `module`'s own functions replaced, for a test of that module.
pub fn inline_calls(module: &pb::Workflow, expr: &Ast) -> Result<Ast, Refusal> {
    let mut called = BTreeSet::new();
    expr.root.walk(&mut |part| called.extend(part.called_name()));
    let mut functions = Functions::new();
    for declared in module.declared_functions.iter().filter(|declared| called.contains(&*declared.name)) {
        if declared.name.contains('.') {
            return Err(format!("`{}` belongs to another module; test it there", declared.name).into());
        }
        let params = declared.parameters.iter().map(|param| param.name.clone()).collect();
        let body = expr::from_pb(&declared.body).map_err(|error| error.to_string())?;
        functions.insert(declared.name.clone(), Function::new(params, body).into());
    }
    Ok(Expansion::default().inline(&expr.root, &functions)?.unwrap_or_else(|| expr.clone()))
}
