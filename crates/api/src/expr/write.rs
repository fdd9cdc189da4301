//! From a syntax tree to its wire form.

use flowstate_cel::{Ast, Comprehension, Entry, Expr, ExprKind, Value};

use crate::pb::cel::constant::ConstantKind;
use crate::pb::cel::expr::{self, ExprKind as Wire, create_struct};
use crate::pb::{self, MessageField};

/// What every CEL parser calls a source that has no name.
const LOCATION: &str = "<input>";

/// The wire form of a tree.
pub fn to_pb(ast: &Ast) -> pb::cel::ParsedExpr {
    let source_info = pb::cel::SourceInfo {
        location: LOCATION.to_owned(),
        line_offsets: ast.line_offsets.clone(),
        positions: ast.positions.iter().copied().collect(),
        macro_calls: ast.macro_calls.iter().map(|(id, call)| (*id, node(call))).collect(),
        ..Default::default()
    };
    pb::cel::ParsedExpr { expr: node(&ast.root).into(), source_info: source_info.into() }
}

fn node(expr: &Expr) -> pb::cel::Expr {
    pb::cel::Expr { id: expr.id, expr_kind: kind(&expr.kind) }
}

fn kind(kind: &ExprKind) -> Option<Wire> {
    Some(match kind {
        ExprKind::Unspecified => return None,
        ExprKind::Const(value) => Wire::ConstExpr(Box::new(pb::cel::Constant { constant_kind: constant(value) })),
        ExprKind::Ident(name) => Wire::IdentExpr(Box::new(expr::Ident { name: name.clone() })),
        ExprKind::Select { operand, field, test_only } => Wire::SelectExpr(Box::new(expr::Select {
            operand: node(operand).into(),
            field: field.clone(),
            test_only: *test_only,
        })),
        ExprKind::Call { target, function, args } => Wire::CallExpr(Box::new(expr::Call {
            target: target.as_deref().map_or_else(MessageField::none, |target| node(target).into()),
            function: function.clone(),
            args: args.iter().map(node).collect(),
        })),
        ExprKind::List { elements, optional_indices } => Wire::ListExpr(Box::new(expr::CreateList {
            elements: elements.iter().map(node).collect(),
            optional_indices: optional_indices.iter().map(|index| index.cast_signed()).collect(),
        })),
        ExprKind::Map { entries } => Wire::StructExpr(Box::new(expr::CreateStruct {
            message_name: String::new(),
            entries: entries.iter().map(entry).collect(),
        })),
        ExprKind::Comprehension(fold) => Wire::ComprehensionExpr(Box::new(comprehension(fold))),
    })
}

/// The parser makes only these kinds of constant. Any other is written as an empty constant, which `from_pb` refuses.
fn constant(value: &Value) -> Option<ConstantKind> {
    Some(match value {
        Value::Null => ConstantKind::NullValue(pb::NullValue::NULL_VALUE.into()),
        Value::Bool(flag) => ConstantKind::BoolValue(*flag),
        Value::Int(number) => ConstantKind::Int64Value(*number),
        Value::Uint(number) => ConstantKind::Uint64Value(*number),
        Value::Double(number) => ConstantKind::DoubleValue(*number),
        Value::String(text) => ConstantKind::StringValue(text.to_string()),
        Value::Bytes(bytes) => ConstantKind::BytesValue(bytes.to_vec()),
        _ => return None,
    })
}

fn entry(entry: &Entry) -> create_struct::Entry {
    create_struct::Entry {
        id: entry.id,
        key_kind: Some(create_struct::entry::KeyKind::MapKey(Box::new(node(&entry.key)))),
        value: node(&entry.value).into(),
        optional_entry: entry.optional,
    }
}

fn comprehension(fold: &Comprehension) -> expr::Comprehension {
    expr::Comprehension {
        iter_var: fold.iter_var.clone(),
        iter_var2: fold.iter_var2.clone().unwrap_or_default(),
        iter_range: node(&fold.iter_range).into(),
        accu_var: fold.accu_var.clone(),
        accu_init: node(&fold.accu_init).into(),
        loop_condition: node(&fold.loop_condition).into(),
        loop_step: node(&fold.loop_step).into(),
        result: node(&fold.result).into(),
    }
}
