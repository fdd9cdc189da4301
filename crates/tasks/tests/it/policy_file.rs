use flowstate_tasks::{EgressPolicy, TaskPolicy};

#[test]
fn faults_name_their_place_and_remedy() {
    let cases = [
        ("allow_loopbak: true", "2:3: unknown key `allow_loopbak` in `egress`; did you mean `allow_loopback`?"),
        ("allow_loopback: yes", "2:19: `allow_loopback` must be true or false"),
        ("schemes: []", "2:12: `schemes` is empty"),
        ("schemes: [ftp]", "2:13: an entry of `schemes` must be http or https, not `ftp`"),
        ("allow: []", "2:10: `allow` is empty"),
        ("allow:", "2:3: `allow` is empty"),
        ("allow_networks: []", "2:19: `allow_networks` is empty"),
        ("allow_ports: []", "2:16: `allow_ports` is empty"),
        ("deny_networks: [10.0.0.1]", "2:19: an entry of `deny_networks` must be a network such as"),
        ("deny_ports: [0]", "2:16: an entry of `deny_ports` must be from 1 to 65535"),
        ("max_redirects: -1", "2:18: `max_redirects` must be from 0"),
        ("max_response_bytes: 0", "2:23: `max_response_bytes` must be a positive size"),
        ("max_response_bytes: 1.5MB", "2:23: `max_response_bytes` must be a positive size"),
        ("max_response_bytes: 99999999999TiB", "2:23: `max_response_bytes` must be a positive size"),
        ("timeout: 30", "2:12: `timeout` must be a positive duration such as 30s"),
        ("timeout: -1s", "2:12: `timeout` must be a positive duration"),
        ("min_tls_version: 1.1", "2:20: `min_tls_version` must be \"1.2\" or \"1.3\""),
        ("deny: ['host ==']", "2:10: the rule `host ==` is invalid: "),
        ("deny: [host]", "2:10: the rule `host` is invalid: it gives string, and a rule must give a bool"),
        ("deny: [hots == '']", "2:10: the rule `hots == ''` is invalid: "),
        ("deny: [identity.sub == '']", "2:10: the rule `identity.sub == ''` is invalid: "),
        ("deny: [ip == path]", "2:10: the rule `ip == path` is invalid: "),
    ];
    for (line, expected) in cases {
        let problems = EgressPolicy::parse(format!("egress:\n  {line}\n").as_bytes()).unwrap_err();
        assert!(problems.0.len() == 1 && problems.to_string().starts_with(expected), "{line}: {problems}");
    }
    let misplaced = EgressPolicy::parse(b"allow_loopback: true\n").unwrap_err().to_string();
    assert_eq!(misplaced, "1:1: unknown key `allow_loopback` in the policy file; the keys are egress");
}

#[test]
fn a_file_from_any_editor_loads() {
    let text = "\u{feff}egress:\r\n  allow_loopback: true\r\n  deny:\r\n  min_tls_version: 1.3\r\n  \
                allow_ports: &web [80]\r\n  deny_networks: []\r\n";
    for bytes in [text.into(), text.encode_utf16().flat_map(u16::to_le_bytes).collect::<Vec<_>>()] {
        let policy = EgressPolicy::parse(&bytes).unwrap();
        assert!(policy.judge_address("127.0.0.1:80".parse().unwrap()).is_ok());
        assert!(policy.judge_address("127.0.0.1:81".parse().unwrap()).is_err());
    }
    let defaults = EgressPolicy::parse(b"egress: {}\n").unwrap();
    assert!(defaults.judge_address("127.0.0.1:80".parse().unwrap()).is_err());
}

#[test]
fn a_policy_that_says_nothing_does_not_allow_everything() {
    for text in ["egress:\n", "egress:\n  # allow: [host == 'example.com']\n", "{}"] {
        let problems = EgressPolicy::parse(text.as_bytes()).unwrap_err().to_string();
        assert!(problems.contains("write `egress: {}`"), "{problems}");
    }
    assert!(EgressPolicy::parse(b"").is_err());
    for text in ["allow: []", "allow:", "allow: []\ndeny: [task == 'log']", "allow:\ndeny: [task == 'log']"] {
        let problems = TaskPolicy::parse(text.as_bytes()).unwrap_err();
        assert!(problems.0.len() == 1 && problems.to_string().contains("`allow` is empty"), "{problems}");
    }
}
