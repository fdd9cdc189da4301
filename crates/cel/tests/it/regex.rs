//! Regular expressions, as RE2 reads them.

use crate::{eval, fails, gives};

#[test]
fn patterns_mean_what_they_mean_in_re2() {
    for (pattern, hit, miss) in [
        (r"^\d$", "7", "\u{667}"),
        (r"^\w+$", "a_1", "é"),
        (r"^\s$", " ", "\u{a0}"),
        (r"^[\D]$", "\u{667}", "7"),
        (r"\bx", "éx", "ax"),
        (r"^[\w-.]+$", "a-b.c", "a,b"),
        (r"^[a&&b[]+$", "a&[", "c"),
        (r"^[]~~-]+$", "]~-", "a"),
        (r"^[[:upper:]][^[:digit:]]$", "Aé", "A1"),
        (r"^{a}x{,2}$", "{a}x{,2}", "{a}xx"),
        (r"^x{2,3}$", "xxx", "x"),
        (r"^\Qa.b\E+$", "a.bb", "axb"),
        (r"^\<\101\x42\x{43}\>$", "<ABC>", "ABC"),
        (r"^\p{Greek}\p{^Greek}\PL$", "αa1", "αα1"),
        (r"(?i)^É(?P<rest>.)\z", "éü", "eü"),
    ] {
        let verdicts = eval(&format!("['{hit}', '{miss}'].map(s, s.matches(r'{pattern}'))"));
        assert_eq!(verdicts.map(|it| it.to_string()).as_deref(), Ok("[true, false]"), "{pattern}");
    }
}

#[test]
fn extraction_and_replacement() {
    gives(&[
        (r"regex.extract('order 42, 43', r'\d+')", r#"optional.of("42")"#),
        (r"regex.extract('id=7', r'id=(\d)')", r#"optional.of("7")"#),
        (r"[regex.extract('id=', r'id=(\d*)'), regex.extract('a', 'b')]", "[optional.none(), optional.none()]"),
        (r"regex.extractAll('a=1 b= c=3', r'=(\d?)')", r#"["1", "3"]"#),
        (r"regex.extractAll('aéa', 'a*')", r#"["a", "a"]"#),
        (r"regex.replace('x=1 y=2', r'(\w)=(\d)', r'\2\\\1[\0]$1')", r#""1\\x[x=1]$1 2\\y[y=2]$1""#),
        ("[0, 2, -1].map(n, regex.replace('aaa', 'a', 'b', n))", r#"["aaa", "bba", "bbb"]"#),
        ("[regex.replace('aé', '', '-'), regex.replace('aa', '^a', '')]", r#"["-a-é-", "a"]"#),
    ]);
}

#[test]
fn faults_name_the_pattern() {
    fails(&[
        ("'a'.matches('(a')", r#"invalid regular expression "(a": unclosed group"#),
        ("'a'.matches('[a')", "never closed"),
        ("'a'.matches('a(?=b)')", "look-around"),
        (r"'a'.matches(r'(a)\1')", "backreferences"),
        ("'a'.matches('(?x)a')", "unknown flag"),
        ("'a'.matches('a{1001}')", "at most 1000"),
        (&format!("'a'.matches('{}')", "a".repeat(40_000)), "longer than"),
        (&format!("'a'.matches('{}')", "(".repeat(10_000) + &")".repeat(10_000)), "nested"),
        ("regex.extract('ab', '(a)(b)')", "more than one capturing group"),
        (r"regex.replace('a', 'a', r'\1')", "names group 1"),
        (r"regex.replace('a', 'a', r'\é')", "followed by a digit"),
    ]);
}
