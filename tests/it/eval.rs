//! `flow eval`.

use crate::support::{Project, as_saved};

#[test]
fn a_value_is_printed_as_json() {
    let cases: [(&[&str], &str); 10] = [
        (&["[3, 1, 2].sort()"], "[1,2,3]"),
        (&["-7"], "-7"),
        (&["--", "-7 % 3"], "-1"),
        (&["timestamp('2026-01-31T00:00:00Z') + days(1)"], r#""2026-02-01T00:00:00Z""#),
        (&["--var", r#"order={"qty": 3}"#, "--var", "price=2.5", "double(order.qty * 2) * price"], "15"),
        (&["1.0 / 0.0"], r#"{"doubleValue":"Infinity"}"#),
        (&["type(1)"], r#"{"typeValue":"int"}"#),
        (&["--var", "shop.tax=2", "shop.tax + 1"], "3"),
        (&["--raw", "--var", r#"n={"uint64Value": "4"}"#, "n + 1u"], r#"{"uint64Value":"5"}"#),
        (&["true || 1 + 'no static check'"], "true"),
    ];
    for (arguments, printed) in cases {
        assert_eq!(Project::new().flow(&[&["eval"], arguments].concat()).exits(0).stdout, format!("{printed}\n"));
    }
}

#[test]
fn a_dash_reads_stdin() {
    for bytes in as_saved("size('é') +\n  1\n") {
        assert_eq!(Project::new().pipe(bytes, &["eval", "-"]).exits(0).stdout, "2\n");
    }
}

#[test]
fn every_error_exits_1() {
    let cases: [(&[&str], &[&str]); 7] = [
        (&["1 / 0"], &["division by zero"]),
        (&["1 +\n* 2"], &["2:1: "]),
        (&["${1 + 2}"], &["leave out the `${`"]),
        (&["nobody"], &["nobody"]),
        (&["--var", "city=Oslo", "city"], &["--var city", "quotes"]),
        (&["--raw", "--var", "n=3", "n"], &["--var n", "tagged"]),
        (&["lists.range(9999).all(a, lists.range(9999).all(b, a + b >= 0))"], &["cost"]),
    ];
    for (arguments, words) in cases {
        Project::new().flow(&[&["eval"], arguments].concat()).refuses(words);
    }
    Project::new().pipe("(".repeat(20_000) + "1" + &")".repeat(20_000), &["eval", "-"]).refuses(&["nest"]);
}
