//! Lists, sets, text, formatting, encoders and time.

use crate::{fails, gives};

#[test]
fn lists() {
    gives(&[
        ("[2, 1, 2.0, 1u, 'a', [0.0], [-0.0], {1: 2}, {1u: 2.0}].distinct()", r#"[2, 1, "a", [0.0], {1: 2}]"#),
        ("[1, [2, [3]], []].flatten()", "[1, 2, [3]]"),
        ("[1, [2, [3]]].flatten(5)", "[1, 2, 3]"),
        ("[[1]].flatten(0)", "[[1]]"),
        ("[1, 2, 3].reverse()", "[3, 2, 1]"),
        ("[1, 2, 3].slice(1, 3) + [4].slice(1, 1)", "[2, 3]"),
        ("['b', 'B', 'a'].sort() + [].sort()", r#"["B", "a", "b"]"#),
        ("['bb', 'c', 'aa', 'a'].sortBy(s, size(s))", r#"["c", "a", "bb", "aa"]"#),
        ("lists.range(3) + lists.range(0)", "[0, 1, 2]"),
        ("optional.unwrap([optional.none(), optional.of(1)])", "[1]"),
    ]);
    fails(&[
        ("[1].slice(0, 2)", "cannot slice(0, 2)"),
        ("[1, 2].slice(2, 1)", "cannot slice(2, 1)"),
        ("[1, '2'].sort()", "int and string"),
        ("[[1], [2]].sort()", "no order"),
        ("[1.0, 0.0 / 0.0].sort()", "NaN"),
        ("[1].flatten(-1)", "negative"),
        ("lists.range(-1)", "negative"),
    ]);
}

#[test]
fn sets() {
    gives(&[
        ("sets.contains([1, 2, 3], [3.0, 1u, 1])", "true"),
        ("[sets.contains([], []), sets.contains([1], [1, 2])]", "[true, false]"),
        ("[sets.equivalent([1, 1, 2], [2, 1]), sets.equivalent([1, 2], [1])]", "[true, false]"),
        ("[sets.intersects([[1]], [0, [1.0]]), sets.intersects([1], [])]", "[true, false]"),
        ("sets.equivalent(lists.range(50), lists.range(50).reverse().map(n, double(n)))", "true"),
        ("sets.intersects(lists.range(50), lists.range(50).map(n, n + 50))", "false"),
    ]);
}

#[test]
fn text_counts_code_points() {
    gives(&[
        ("['añb'.size(), 'añbñ'.indexOf('ñ', 2), 'añbñ'.lastIndexOf('ñ', 2)]", "[3, 3, 1]"),
        ("['añb'.charAt(1), 'añb'.charAt(3), 'añb'.substring(2), 'añb'.reverse()]", r#"["ñ", "", "b", "bña"]"#),
        ("['añb'.split(''), 'añb'.split('', 2), ''.split(',')]", r#"[["a", "ñ", "b"], ["a", "ñb"], [""]]"#),
        ("['añ'.replace('', '-'), 'aaa'.replace('a', 'bb', 2)]", r#"["-a-ñ-", "bbbba"]"#),
    ]);
    fails(&[("'añ'.charAt(3)", "out of range: 3"), ("['a', 1].join()", "string(x)")]);
}

#[test]
fn format() {
    gives(&[
        ("'%s'.format([{'b': [1, null], 10: 1e21, 9: b'x'}])", r#""{10: 1e+21, 9: x, b: [1, null]}""#),
        ("'%d|%.1f|%.2e|%%'.format([3.0, 2, -0.00123])", r#""3|2.0|-1.23e-03|%""#),
        ("'%b %o %x %X'.format([-5, 8u, 'é', -255])", r#""-101 10 c3a9 -FF""#),
        ("size('%.100f'.format([0.5]))", "102"),
    ]);
    fails(&[
        ("'%.101f'.format([0.5])", "up to 100"),
        ("'50%'.format([])", "unknown clause `%`"),
        ("'%é'.format([1])", "unknown clause `%é`"),
        ("'%s %s'.format([1])", "more clauses"),
        ("'%s'.format([optional.none()])", "orValue"),
    ]);
}

#[test]
fn encoders() {
    gives(&[
        (r#"json_parse(r'"\ud83d\ude00\ud83d \ude00\\ud83d"') == '😀\ufffd \ufffd\\ud83d'"#, "true"),
        (r#"json_parse('{"n": [1, "x", null]}')"#, r#"{"n": [1.0, "x", null]}"#),
        ("json.encode({'b': [1, 2.5], 'a': 'q'})", r#""{\"a\":\"q\",\"b\":[1,2.5]}""#),
        (r"base64.decode('Zmxv\r\ndw')", r#"b"flow""#),
    ]);
    fails(&[
        ("json_parse('{')", "line 1 column 1"),
        ("json.encode({1: 2})", "no string"),
        ("base64.decode('*')", "base64"),
    ]);
}

#[test]
fn time() {
    gives(&[
        ("weeks(1) == days(6) + hours(23) + minutes(59) + seconds(60)", "true"),
        ("[duration('1m1.5s').getMilliseconds(), duration('-90m').getHours()]", "[61500, -1]"),
        ("['2030-01-15T12:00:00Z', '2030-07-15T12:00:00Z'].map(t, timestamp(t).getHours('Europe/Oslo'))", "[13, 14]"),
        ("timestamp('2030-01-01T00:10:00Z').getMinutes('-00:30')", "40"),
        ("cel.bind(t, timestamp('9999-12-31T23:00:00Z'), [t.getFullYear('+02:00'), t.getDayOfWeek()])", "[10000, 5]"),
        ("timestamp('0001-01-01T00:00:00Z').getFullYear('-01:00')", "0"),
    ]);
    fails(&[
        ("days(110000)", "292 years"),
        ("hours(1.5)", "hours(double)"),
        ("duration('1d')", "days(n)"),
        ("timestamp(0).getHours('Mars/Olympus')", "unknown time zone"),
    ]);
}
