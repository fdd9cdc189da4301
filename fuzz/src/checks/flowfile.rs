//! A Flowfile and its callees: refused with sound diagnostics, or compiled and run.

use std::sync::LazyLock;

use flowstate_api::buffa::Message;
use flowstate_api::{pb, wire};
use flowstate_engine::{Catalog, Plan};
use flowstate_flowfile::{Diagnostics, compile, outline};

use super::running;
use crate::bundle::Bundle;
use crate::positions::Extent;
use crate::samples;

const NAME: &str = "workflow.yaml";

static CATALOG: LazyLock<Catalog> = LazyLock::new(samples::catalog);

/// The input is a [`Bundle`] whose main file is the Flowfile.
pub fn flowfile(input: &[u8]) {
    let bundle = Bundle::read(input);
    let source = bundle.main;
    let callees = bundle.files();
    let workflow = match compile(NAME, source, &CATALOG, &callees) {
        Ok(workflow) => workflow,
        Err(diagnostics) => return check_diagnostics(&diagnostics, source),
    };
    outline(NAME, source, &CATALOG, &callees).expect("a test can run what compiles");

    let text = flowstate_yaml::decode(source).expect("it compiled");
    let from_windows = format!("\u{feff}{}", text.replace("\r\n", "\n").replace(['\n', '\r'], "\r\n"));
    let again = compile(NAME, from_windows.as_bytes(), &CATALOG, &callees).expect("it compiles with CRLF and a BOM");
    let steps = |workflow: &pb::Workflow| Vec::from_iter(workflow.steps.iter().map(Message::encode_to_vec));
    assert!(steps(&again) == steps(&workflow), "CRLF and a BOM changed its steps");

    let stored: pb::Workflow = wire::decode(&workflow.encode_to_vec()).expect("it decodes");
    let plan = Plan::new(&stored, &CATALOG).expect("what compiles can be prepared");
    running::check(&stored, plan, input.len());
}

fn check_diagnostics(diagnostics: &Diagnostics, source: &[u8]) {
    let extent = Extent::of(source);
    diagnostics.iter().for_each(|diagnostic| extent.check(diagnostic));
    let lines = diagnostics.lines(NAME);
    let drawn = diagnostics.render(NAME, false);
    assert_eq!(lines.lines().count(), diagnostics.iter().count().max(1), "{lines}");
    for shown in [lines, drawn] {
        assert!(!shown.contains(|c: char| c.is_control() && c != '\n'), "a terminal would act on {shown:?}");
    }
}
