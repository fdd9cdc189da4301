//! Files that are too large, or that stand for too much.

use std::fs::File;

use super::{ONE_CASE, ONE_STEP, SPENDTHRIFT, assert_refused, capped, flow, numbered, valued};
use crate::support::{Project, flowfile};

#[test]
fn a_file_is_read_up_to_its_limit_and_no_further() {
    let project = Project::with(flowfile(ONE_STEP));
    let cases = [
        ("validate FILE", 1, "a Flowfile"),
        ("run FILE", 1, "a Flowfile"),
        ("server dev --listen 127.0.0.1:0 --webhook FILE", 1, "a Flowfile"),
        ("debug replay FILE w.yaml", 1, "a debugger script"),
        ("run local w.yaml --input-file FILE", 32, "an input file"),
        ("run local w.yaml --egress-policy FILE", 1, "a policy file"),
        ("run local w.yaml --task-policy FILE", 1, "a policy file"),
        ("run local w.yaml --auth-policy FILE", 1, "a policy file"),
        ("validate w.yaml --mcp-config FILE", 1, "an MCP configuration"),
        ("validate w.yaml --plugin-catalog FILE", 32, "a plugin catalog"),
    ];
    for (line, mebibytes, what) in cases {
        File::create(project.path("over")).unwrap().set_len((mebibytes << 20) + 1).unwrap();
        for file in ["over", "/dev/zero"] {
            let limit = format!("over {mebibytes} MiB, the limit for {what}");
            assert_refused(flow(&project, &line.replace("FILE", file)), &[file, &limit, "make it smaller"]);
        }
    }
}

#[test]
fn stdin_that_never_ends_is_refused() {
    let project = Project::with(flowfile(ONE_STEP));
    let cases: [(&[&str], &str); 4] = [
        (&["validate", "-"], "over 1 MiB"),
        (&["eval", "-"], "over 1 MiB"),
        (&["run", "local", "w.yaml", "--input-file", "-"], "over 32 MiB"),
        (&["run", "local", "w.yaml", "--debug"], "over the limit of 65536 bytes"),
    ];
    for (arguments, words) in cases {
        let ran = capped(&project.command(arguments)).stdin(File::open("/dev/zero").unwrap()).output();
        assert_refused(ran.unwrap().into(), &[words]);
    }
}

#[test]
fn a_flowfile_past_a_limit_is_refused() {
    let cases: [(String, &[&str]); 8] = [
        (valued(&"[".repeat(1_000_000)), &["320 levels", "flatten"]),
        (valued(&format!("[{}]", "1,".repeat(100_000))), &["100000 values", "split"]),
        (valued(&format!("${{{}1}}", "1+".repeat(50_000))), &["100000 characters", "split"]),
        (valued(&format!("${{{}}}", "(".repeat(49_000))), &["250 levels", "split"]),
        (valued(&format!("${{{}1}}", "1+".repeat(256))), &["256 levels", "split"]),
        (valued(&"${1}".repeat(65)), &["over 64", "`vars`"]),
        (valued(&format!("${{optional.of(1){}}}", ".optMap(x, x)".repeat(300))), &["256 levels", "split"]),
        (flowfile(&format!("{ONE_STEP}{}", numbered("k#: 1\n", 5_000))), &["k99", "100"]),
    ];
    for (source, words) in cases {
        assert_refused(flow(&Project::with(source), "validate w.yaml"), words);
    }
}

#[test]
fn validation_is_not_made_to_do_endless_work() {
    let chain = format!("- {{id: s#, value: '${{optional.of(1){}}}'}}\n", ".optMap(x, x)".repeat(13));
    let costly = format!("  i#: {{type: int, default: 1, must: '{SPENDTHRIFT}'}}\n");
    flow(&Project::with(flowfile(&format!("steps:\n{}", numbered(&chain, 60)))), "validate w.yaml").exits(0);
    let project = Project::with(flowfile(&format!("inputs:\n{}{ONE_STEP}", numbered(&costly, 500))));
    assert_eq!(flow(&project, "validate w.yaml").exits(1).stdout.matches("cost limit exceeded").count(), 3);
}

#[test]
fn calls_cannot_multiply_the_work() {
    let calling = |pattern: &str, times| flowfile(&format!("steps:\n{}", numbered(pattern, times)));
    let project = Project::with(calling("- {id: s#, call: fan0.yaml}\n", 100));
    for level in 0..7 {
        project
            .write(&format!("fan{level}.yaml"), calling(&format!("- {{id: s#, call: fan{}.yaml}}\n", level + 1), 100));
    }
    project.write("fan7.yaml", flowfile(ONE_STEP));
    assert_refused(flow(&project, "validate w.yaml"), &["over the limit of 100000", "`for_each`"]);

    let cases = [
        (valued(&format!("'${{\"{}\"}}'", "x".repeat(90_000))), "1 MiB once compiled"),
        (flowfile(&format!("{ONE_STEP}#{}", "x".repeat(1_000_000))), "8 MiB of text"),
    ];
    for (callee, words) in cases {
        project.write("w.yaml", calling("- {id: s#, call: c#.yaml}\n", 14));
        (0..14).for_each(|at| _ = project.write(&format!("c{at}.yaml"), &callee));
        assert_refused(flow(&project, "validate w.yaml"), &[words, "call fewer files"]);
    }
}

#[test]
fn a_test_file_past_a_limit_is_refused() {
    let vars = |vars: String| format!("vars:\n{vars}{ONE_CASE}");
    let aliases = |count| format!("  b: [{}]\n", "*a,".repeat(count));
    let cases: [(String, &[&str]); 7] = [
        (vars(format!("  a0: &a0 [x]\n{}", numbered("  a@: &a@ [*a#, *a#]\n", 60))), &["100000 values", "repeat less"]),
        (vars(format!("  a0: &a0 {{k: x}}\n{}", numbered("  a@: &a@ {<<: [*a#, *a#]}\n", 25))), &["100000 values"]),
        (vars(format!("  a: &a {}\n{}", "x".repeat(100_000), aliases(9_000))), &["16 MiB of text", "repeat less"]),
        (vars(format!("  a: &a\n    k: |\n      x{}{}", "\n".repeat(100_000), aliases(51_000))), &["100000 values"]),
        (vars(format!("  a0: [1]\n{}", numbered("  a@: ${[vars.a#, vars.a#]}\n", 60))), &["1048576 bytes", "smaller"]),
        (vars(numbered("  a#: 1\n", 1_001)), &["limit of 1000", "remove"]),
        (format!("tests:\n{}", numbered("- {name: a#, workflow: w.yaml}\n", 501)), &["limit of 500", "split"]),
    ];
    let project = Project::with(flowfile(ONE_STEP));
    for (tests, words) in cases {
        assert_refused(flow(project.write("t.yaml", tests), "test t.yaml"), words);
    }
}

#[test]
fn other_files_past_a_limit_are_refused() {
    let project = Project::with(flowfile(&format!("inputs: {{a: {{type: list}}}}\n{ONE_STEP}")));
    let list = |element: &str, count| format!("{{\"a\": [{}0]}}", element.repeat(count));
    let input = "run local w.yaml --input-file f";
    let cases: [(&str, String, &[&str]); 5] = [
        (input, list("{\"\":0},", 1_000_000), &["2000000 values", "by reference"]),
        (input, list("[", 1_000), &["less than 128 deep"]),
        ("validate w.yaml --plugin-catalog f", list("{},", 5_000_000), &["2000000 values"]),
        ("debug replay f w.yaml", "s\n".repeat(100_001), &["100000 lines"]),
        ("run local w.yaml --egress-policy f", numbered("k#: 1\n", 5_000), &["4900 more faults"]),
    ];
    for (line, contents, words) in cases {
        assert_refused(flow(project.write("f", contents), line), words);
    }
    flow(project.write("f", list("0,", 1_000_000)), input).exits(0);
}

#[test]
fn a_server_whose_entry_is_past_a_limit_cannot_be_used() {
    let project = Project::with(flowfile("steps:\n- {id: s, a.tool: {}}\n"));
    let config = format!(r#"{{"mcpServers": {{"a": {{"command": "{}"}}}}}}"#, "${FLOWSTATE_DB}".repeat(60_000));
    let validate = flow(project.write("f", config), "validate w.yaml --mcp-config f");
    assert_refused(validate, &["variables filled in", "shorten"]);
}

#[test]
fn what_many_steps_share_is_not_copied_for_each() {
    let project = Project::with(flowfile(&format!("steps:\n{}", numbered("- {id: s#, call: c.yaml}\n", 6_000))));
    project.write("c.yaml", flowfile(&format!("{ONE_STEP}outputs:\n{}", numbered(" o#: {value: 1}\n", 20_000))));
    assert_refused(flow(&project, "validate w.yaml"), &["over the limit of 1 MiB"]);

    let chain = format!("- {{id: s#, value: '${{optional.of(1){}}}'}}\n", ".optMap(x, x)".repeat(13));
    let project = Project::with(flowfile(&format!("steps:\n{}", numbered(&chain, 4_500))));
    assert_refused(flow(&project, "validate w.yaml"), &["macros expanded", "1 MiB"]);
}
