use std::sync::{Arc, mpsc};

use flowstate_engine::ErrorKind::InvalidInput;
use flowstate_tasks::{CancellationToken, Context, LogRecord};

use crate::harness::{assert_fails, attempt, context, request, tasks};

#[tokio::test]
async fn a_step_emits_one_record_and_no_outputs() {
    let cases = [
        ("{'message': 'hi'}", "INFO hi {}"),
        ("{'message': 'hi', 'level': 'Warn'}", "WARN hi {}"),
        ("{'message': 'hi', 'level': 'ERROR', 'fields': {'b': '2', 'a': '1'}}", r#"ERROR hi {"a": "1", "b": "2"}"#),
    ];
    for (inputs, expected) in cases {
        let (sender, records) = mpsc::channel();
        let context = Context { logs: Arc::new(move |record| sender.send(record).unwrap()), ..context() };
        let outputs = tasks("").attempt(&request("log", inputs), &context, &CancellationToken::new()).await;
        assert!(outputs.unwrap().is_empty());
        let line = |LogRecord { level, message, fields }| format!("{level} {message} {fields:?}");
        assert_eq!(records.try_iter().map(line).collect::<Vec<_>>(), [expected]);
    }
}

#[tokio::test]
async fn an_input_that_does_not_fit_is_refused() {
    let many: Vec<_> = (0..33).map(|n| format!("'k{n}': 'v'")).collect();
    let cases = [
        ("{}", "message"),
        ("{'message': ''}", "message"),
        ("{'message': [5]}", "field \"message\": expected a string, got a list"),
        ("{'message': 'secret safe:token'}", "a secret reference"),
        ("{'message': 'x', 'level': 'loud'}", "info, warn, error"),
        ("{'message': 'x', 'fields': {'n': 1}}", "expected a string, got an integer"),
        ("{'message': 'x', 'fields': {'': 'v'}}", "fields"),
        (&format!("{{'message': 'x', 'fields': {{'k': '{}'}}}}", "v".repeat(1025)), "1024"),
        (&format!("{{'message': 'x', 'fields': {{{}}}}}", many.join(",")), "32"),
        ("{'message': 'x', 'mesage': 'y'}", "did you mean \"message\"?"),
    ];
    for (inputs, part) in cases {
        assert_fails(attempt(&tasks(""), &request("log", inputs)).await, InvalidInput, part);
    }
}
