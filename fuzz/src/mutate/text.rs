//! Puts another node, or a value at the edge of some range, in place of one node of CEL or YAML.

use std::ops::Range;

use fastrand::Rng;
use flowstate_yaml::{Kind, Node, Options};

use super::Bytewise;
use crate::bundle::Bundle;

const NUMBERS: &str = "0 1 -1 2 255 256 10001 2147483647 2147483648 4294967296 9223372036854775807 -9223372036854775808 \
    18446744073709551615 0.5 -0.0 1e19 1e308 5e-324";
const STRINGS: &str = r#""" "é😀İß" "\u0000" "\u001b[2J\r\n" "\u2028" "%" "$1" "(a*)*|\\b" "-" "a.b/c[0]" "{}" "1ns"
    "-1s" "2562047h" "106751d" "9999-12-31T23:59:59.999999999Z" "0001-01-01T00:00:00Z" "America/St_Johns" "-23:59""#;
const EXPRESSIONS: &str = r"null true [] {} [[]] [1,'a',null] {1:2,'a':[]} b'\xff' 18446744073709551615u (0.0/0.0)
    (1.0/0.0) (1/0) int optional.none() optional.of([]) dyn(1) duration('2562047h') duration('-2562047h')
    timestamp('9999-12-31T23:59:59.999999999Z') timestamp('0001-01-01T00:00:00Z') steps inputs vars run now";

/// Changes one node of an expression.
pub fn cel(input: &[u8], rng: &mut Rng, _: Bytewise) -> Option<Vec<u8>> {
    let source = str::from_utf8(input).ok()?;
    let mut nodes = Vec::new();
    let ast = flowstate_cel::parse(source).ok()?;
    ast.root.walk(&mut |node| nodes.push(node.span.start as usize..node.span.end as usize));
    let expression = one_of(EXPRESSIONS, rng)?;
    replaced(input, &nodes, expression, rng)
}

/// Changes one node of a [`Bundle`]'s main file.
pub fn yaml(input: &[u8], rng: &mut Rng, _: Bytewise) -> Option<Vec<u8>> {
    let text = str::from_utf8(Bundle::read(input).main).ok()?;
    let mut nodes = Vec::new();
    list(&flowstate_yaml::parse(text, Options { aliases: true }).ok()?, &mut nodes);
    let fenced = format!("{:?}", format!("${{{}}}", one_of(EXPRESSIONS, rng)?));
    replaced(input, &nodes, &fenced, rng)
}

fn list(node: &Node, nodes: &mut Vec<Range<usize>>) {
    nodes.push(node.span.range());
    match &node.kind {
        Kind::List(items) => items.iter().for_each(|item| list(item, nodes)),
        Kind::Map(pairs) => {
            for pair in pairs {
                nodes.push(pair.key_span.start..pair.value.span.end);
                list(&pair.value, nodes);
            }
        }
        _ => {}
    }
}

fn replaced(input: &[u8], nodes: &[Range<usize>], expression: &str, rng: &mut Rng) -> Option<Vec<u8>> {
    let old = rng.choice(nodes)?;
    let other = rng.choice(nodes)?;
    let new = match (rng.u8(..4), input.get(old.start)?) {
        (0, _) => input.get(other.clone())?,
        (1, _) => expression.as_bytes(),
        (_, b'0'..=b'9' | b'-') if rng.u8(..4) > 0 => one_of(NUMBERS, rng)?.as_bytes(),
        _ => one_of(STRINGS, rng)?.as_bytes(),
    };
    Some([&input[..old.start], new, input.get(old.end..)?].concat())
}

fn one_of(words: &'static str, rng: &mut Rng) -> Option<&'static str> {
    rng.choice(Vec::from_iter(words.split_whitespace()))
}
