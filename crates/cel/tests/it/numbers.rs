//! Numbers keep their digits: read from JSON, written as text, mixed and compared.

use flowstate_cel::json::{self, Numbers};
use flowstate_cel::{Checker, Library, parse};

use crate::{fails, gives};

#[test]
fn json_keeps_every_digit_of_a_whole_number() {
    for (written, as_doubles, as_written) in [
        ("12", "12.0", "12"),
        ("12.0", "12.0", "12.0"),
        ("9007199254740992", "9007199254740992.0", "9007199254740992"),
        ("9007199254740993", "9007199254740993", "9007199254740993"),
        ("9007199254740993.00", "9007199254740993", "9007199254740993"),
        ("1152921504606846976", "1152921504606846976", "1152921504606846976"),
        ("3000000000000000000", "3e18", "3000000000000000000"),
        ("-9223372036854775808", "-9223372036854775808", "-9223372036854775808"),
        ("18446744073709551615", "18446744073709551615u", "18446744073709551615u"),
        ("18446744073709551616", r#""18446744073709551616""#, r#""18446744073709551616""#),
        ("-9223372036854775809", r#""-9223372036854775809""#, r#""-9223372036854775809""#),
        ("100000000000000000000", "1e20", "1e20"),
        ("0.12345678901234567890123", "0.12345678901234568", "0.12345678901234568"),
        ("6.02214076000000000e23", "6.02214076e23", "6.02214076e23"),
        (r#""a\"18446744073709551616""#, r#""a\"18446744073709551616""#, r#""a\"18446744073709551616""#),
    ] {
        for (numbers, expected) in [(Numbers::Doubles, as_doubles), (Numbers::AsWritten, as_written)] {
            let value = json::parse(format!(r#"{{"n": [{written}]}}"#).as_bytes(), numbers).unwrap();
            assert_eq!(value.to_string(), format!(r#"{{"n": [{expected}]}}"#), "{written} as {numbers:?}");
        }
    }
    let huge = "7".repeat(400);
    assert_eq!(json::parse(huge.as_bytes(), Numbers::Doubles).unwrap().as_str(), Some(&*huge));
}

#[test]
fn a_long_number_does_not_make_bad_json_good_or_move_its_error() {
    for text in
        ["{18446744073709551616: 1}", "018446744073709551616", "18446744073709551616.", "[18446744073709551616,]"]
    {
        let expected = serde_json::from_str::<serde_json::Value>(text).unwrap_err().to_string();
        assert_eq!(json::read(text.as_bytes()).unwrap_err().to_string(), expected);
    }
}

#[test]
fn text_shows_a_double_as_json_does() {
    for (double, text) in [
        ("20431877.0", "20431877"),
        ("1480250.75", "1480250.75"),
        ("0.00000025", "0.00000025"),
        ("-0.0", "0"),
        ("1152921504606846976.0", "1152921504606846976"),
        ("1e20", "100000000000000000000"),
        ("1e21", "1e+21"),
        ("6.6e-34", "6.6e-34"),
    ] {
        for source in
            [format!("string({double})"), format!("'%s'.format([{double}])"), format!("json.encode({double})")]
        {
            gives(&[(&source, &format!("{text:?}"))]);
        }
    }
    gives(&[("'%.2f'.format([9007199254740993])", r#""9007199254740993.00""#)]);
}

const MIXED: [(&str, &str); 24] = [
    ("2.5 + 1", "3.5"),
    ("1 - 2.5", "-1.5"),
    ("3u * 0.5", "1.5"),
    ("7 / 2.0", "3.5"),
    ("7.0 / 2", "3.5"),
    ("7 / 2", "3"),
    ("7.0 % 2", "1"),
    ("7.0 % 4.0", "3"),
    ("18446744073709551614u + 1", "18446744073709551615u"),
    ("1 - 2u", "-1"),
    ("18446744073709551615u % 10", "5"),
    ("size('ab') * 0.5 >= 1 && 2 == 2.0 && 2.0 in [1, 2]", "true"),
    ("[7, 8, 9][1.0]", "8"),
    ("'harbour'.substring(1.0, 4.0)", r#""arb""#),
    ("lists.range(2.0)", "[0, 1]"),
    ("regex.replace('aaa', 'a', 'b', 2.0)", r#""bba""#),
    ("minutes(2.0) == duration('120s')", "true"),
    ("string(timestamp(86400.0))", r#""1970-01-02T00:00:00Z""#),
    ("'%x'.format([255.0])", r#""ff""#),
    ("math.bitAnd(6.0, 3)", "2"),
    ("{7.0: 'a'}[7]", r#""a""#),
    ("[2.5, 9007199254740993, 1u].sort()", "[1u, 2.5, 9007199254740993]"),
    ("json_parse('[3000000000000000000, 2000000000000000000]').map(n, n / 2000000000000000000)", "[1.5, 1.0]"),
    ("json_parse('7351234567890123457') + 1", "7351234567890123458"),
];

#[test]
fn ints_and_doubles_mix_in_a_run_and_in_the_checker() {
    gives(&MIXED);
    let check = |source| Checker::closed(Library::Profile).check(&parse(source).unwrap().root).map_err(|it| it.message);
    for (source, _) in MIXED {
        assert_eq!(check(source).err(), None, "{source}");
    }
    for source in ["hours(1.5)", "[1][0.5]", "7.5 % 2", "'%x'.format([0.5])"] {
        assert!(check(source).is_err(), "{source}");
    }
}

#[test]
fn a_conversion_that_would_lose_digits_is_an_error() {
    fails(&[
        ("9007199254740993 + 0.5", "would lose digits"),
        ("1.0 * 18446744073709551615u", "would lose digits"),
        ("9007199254740992 + 1.0", "would lose digits"),
        ("7.5 % 2", "is not whole"),
        ("hours(1.5)", "is not whole"),
        ("9007199254740994.0 % 2", "may have lost digits"),
        ("{1.5: 1}", "unsupported key type"),
        ("18446744073709551615u + 1", "overflow"),
        ("1u / 0", "division by zero"),
    ]);
}

#[test]
fn comparisons_are_exact() {
    gives(&[
        ("9007199254740993 == 9007199254740992.0", "false"),
        ("9007199254740993 > 9007199254740992.0", "true"),
        ("9007199254740992.0 < 9007199254740993u", "true"),
        ("9007199254740992 == 9007199254740992.0", "true"),
        ("9223372036854775807 == 9223372036854775808.0", "false"),
        ("9007199254740993 in [9007199254740992.0]", "false"),
        ("9007199254740992.0 in {9007199254740993: 1}", "false"),
        ("[9007199254740993, 9007199254740992.0, 9007199254740992].distinct().size()", "2"),
        ("lists.range(2000).map(n, 7351234567890123457 + n).distinct().size()", "2000"),
    ]);
}

#[test]
fn times_and_base64_are_read_as_senders_write_them() {
    for time in
        ["2026-06-08T14:20:00.000+0200", "2026-06-08 14:20:00+02", "2026-06-08t12:20:00z", "2026-06-08T08:50:00-0330"]
    {
        gives(&[(&format!("string(timestamp('{time}'))"), r#""2026-06-08T12:20:00Z""#)]);
    }
    gives(&[
        ("timestamp('2026-06-08T12:20:00Z').getHours('-0330')", "8"),
        ("base64.decode('-_8') == base64.decode('+/8=')", "true"),
    ]);
    fails(&[("timestamp('2026-06-08T14:20:00')", "RFC 3339"), ("timestamp('2026-06-08T14:20:00+0260')", "RFC 3339")]);
}
