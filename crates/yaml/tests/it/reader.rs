use flowstate_yaml::{Problems, read};

use crate::STRICT;

type Settings = (String, bool, Vec<u16>);

fn settings(bytes: &[u8]) -> Result<Option<Settings>, Problems> {
    read(bytes, STRICT, |reader, root| {
        let file = reader.mapping(root, "the file", &["name", "enabled", "ports"])?;
        let name = reader.required(file, "the file", "name").and_then(|n| reader.text(n, "`name`"));
        let enabled = file.get("enabled").and_then(|n| reader.bool(n, "`enabled`"));
        let ports = file.present("ports").and_then(|n| reader.list(n, "`ports`")).unwrap_or_default();
        let ports = ports.iter().filter_map(|n| reader.int(n, "a port", 1, u16::MAX)).collect();
        Some((name?.to_owned(), enabled.unwrap_or_default(), ports))
    })
}

#[test]
fn a_good_file_gives_its_values() {
    let read = settings(b"\xef\xbb\xbfname: a\r\nenabled: true\r\nports: [80, 443]\r\n");
    assert_eq!(read, Ok(Some(("a".into(), true, vec![80, 443]))));
    assert_eq!(settings(b"name: a\nports:\n"), Ok(Some(("a".into(), false, vec![]))));
}

#[test]
fn faults_come_together_in_file_order() {
    let cases = [
        (
            "ports: [0, '80', 70000]\nenabled: yes\nnane: a\ncolour: red\n",
            "1:1: the file has no `name`; add it\n\
             1:9: a port must be from 1 to 65535, not 0\n\
             1:12: a port must be an integer, not a string; remove the quotes\n\
             1:18: a port must be from 1 to 65535, not 70000\n\
             2:10: `enabled` must be true or false, not a string\n\
             3:1: unknown key `nane` in the file; did you mean `name`?\n\
             4:1: unknown key `colour` in the file; the keys are name, enabled, ports",
        ),
        (
            "name: 5\nenabled:\nports: 80\n",
            "1:7: `name` must be a string, not an integer; put it in quotes\n\
             2:1: `enabled` must be true or false, not nothing; give it a value or remove it\n\
             3:8: `ports` must be a list, not an integer; put it in `[...]`",
        ),
        ("- a\n", "1:1: the file must be a mapping, not a list"),
    ];
    for (text, expected) in cases {
        assert_eq!(settings(text.as_bytes()).unwrap_err().to_string(), expected);
    }
}
