//! From the wire form to a syntax tree.

use flowstate_cel::{Ast, Comprehension, Entry, Expr, ExprKind, MAX_TREE_DEPTH, Span, Value};

use crate::pb::cel::constant::ConstantKind;
use crate::pb::cel::expr::{self, ExprKind as Wire, create_struct};
use crate::{ConvertError, pb};

type Read<T> = Result<T, ConvertError>;

/// The tree in a wire form. It may be [`MAX_TREE_DEPTH`] deep.
pub fn from_pb(parsed: &pb::cel::ParsedExpr) -> Read<Ast> {
    let info = &parsed.source_info;
    let macro_call = |(id, call): (&i64, _)| Ok((*id, Reader { depth: 0, in_macro_call: true }.node(call)?));
    Ok(Ast {
        root: Reader { depth: 0, in_macro_call: false }.node(&parsed.expr)?,
        macro_calls: info.macro_calls.iter().map(macro_call).collect::<Read<_>>()?,
        positions: info.positions.clone().into_iter().collect(),
        line_offsets: info.line_offsets.clone(),
    })
}

#[derive(Clone, Copy)]
struct Reader {
    /// The nodes above the one being read.
    depth: usize,
    /// Whether this is inside `macro_calls`, where a node with no kind is a placeholder for a nested macro call.
    in_macro_call: bool,
}

impl Reader {
    fn node(self, node: &pb::cel::Expr) -> Read<Expr> {
        if self.depth == MAX_TREE_DEPTH {
            return Err(ConvertError(format!("an expression is nested more than {MAX_TREE_DEPTH} deep; split it")));
        }
        let kind = match &node.expr_kind {
            Some(kind) => Self { depth: self.depth + 1, ..self }.kind(kind)?,
            None if self.in_macro_call => ExprKind::Unspecified,
            None => return Err(malformed("an empty node")),
        };
        Ok(Expr { id: node.id, span: Span::default(), kind })
    }

    fn nodes(self, nodes: &[pb::cel::Expr]) -> Read<Vec<Expr>> {
        nodes.iter().map(|node| self.node(node)).collect()
    }

    fn kind(self, kind: &Wire) -> Read<ExprKind> {
        match kind {
            Wire::ConstExpr(written) => constant(written).map(ExprKind::Const),
            Wire::IdentExpr(ident) => Ok(ExprKind::Ident(ident.name.clone())),
            Wire::SelectExpr(select) => self.select(select),
            Wire::CallExpr(call) => self.call(call),
            Wire::ListExpr(list) => self.list(list),
            Wire::StructExpr(map) => self.map(map),
            Wire::ComprehensionExpr(fold) => self.comprehension(fold),
        }
    }

    fn select(self, select: &expr::Select) -> Read<ExprKind> {
        let operand = Box::new(self.node(&select.operand)?);
        Ok(ExprKind::Select { operand, field: select.field.clone(), test_only: select.test_only })
    }

    fn call(self, call: &expr::Call) -> Read<ExprKind> {
        let target = call.target.as_option().map(|target| self.node(target).map(Box::new)).transpose()?;
        Ok(ExprKind::Call { target, function: call.function.clone(), args: self.nodes(&call.args)? })
    }

    fn list(self, list: &expr::CreateList) -> Read<ExprKind> {
        let index = |index: &i32| u32::try_from(*index).ok().filter(|index| (*index as usize) < list.elements.len());
        let optional_indices = list.optional_indices.iter().map(index).collect::<Option<_>>();
        let optional_indices = optional_indices.ok_or_else(|| malformed("an optional index outside its list"))?;
        Ok(ExprKind::List { elements: self.nodes(&list.elements)?, optional_indices })
    }

    fn map(self, map: &expr::CreateStruct) -> Read<ExprKind> {
        if !map.message_name.is_empty() {
            return Err(ConvertError::new("an expression builds a protobuf message; build a map instead"));
        }
        Ok(ExprKind::Map { entries: map.entries.iter().map(|entry| self.entry(entry)).collect::<Read<_>>()? })
    }

    fn entry(self, entry: &create_struct::Entry) -> Read<Entry> {
        let Some(create_struct::entry::KeyKind::MapKey(key)) = &entry.key_kind else {
            return Err(malformed("a map entry without a key"));
        };
        Ok(Entry {
            id: entry.id,
            key: self.node(key)?,
            value: self.node(&entry.value)?,
            optional: entry.optional_entry,
        })
    }

    fn comprehension(self, fold: &expr::Comprehension) -> Read<ExprKind> {
        Ok(ExprKind::Comprehension(Box::new(Comprehension {
            iter_var: fold.iter_var.clone(),
            iter_var2: Some(fold.iter_var2.clone()).filter(|name| !name.is_empty()),
            iter_range: self.node(&fold.iter_range)?,
            accu_var: fold.accu_var.clone(),
            accu_init: self.node(&fold.accu_init)?,
            loop_condition: self.node(&fold.loop_condition)?,
            loop_step: self.node(&fold.loop_step)?,
            result: self.node(&fold.result)?,
        })))
    }
}

fn constant(constant: &pb::cel::Constant) -> Read<Value> {
    Ok(match constant.constant_kind.as_ref().ok_or_else(|| malformed("an empty constant"))? {
        ConstantKind::NullValue(_) => Value::Null,
        ConstantKind::BoolValue(flag) => Value::Bool(*flag),
        ConstantKind::Int64Value(number) => Value::Int(*number),
        ConstantKind::Uint64Value(number) => Value::Uint(*number),
        ConstantKind::DoubleValue(number) => Value::Double(*number),
        ConstantKind::StringValue(text) => Value::from(text.as_str()),
        ConstantKind::BytesValue(bytes) => Value::Bytes(bytes.as_slice().into()),
    })
}

fn malformed(part: &str) -> ConvertError {
    ConvertError(format!("an expression has {part}; compile its Flowfile again"))
}
