//! What a store meets over months: few open files, Ctrl-Z, and pruning.

use std::io::{Read, Write};
use std::net::TcpListener;
use std::process::{Command, Stdio};
use std::time::Duration;

use rustix::process::{Pid, Signal, WaitOptions, kill_process, waitpid};

use crate::support::{LOOPBACK_POLICY, Lines, Project, Running, assert_mentions, eventually, flowfile};

/// Answers each request after a pause, and never closes a connection.
fn patient_server() -> u16 {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let port = listener.local_addr().unwrap().port();
    std::thread::spawn(move || {
        for mut stream in listener.incoming().flatten() {
            std::thread::spawn(move || {
                while stream.read(&mut [0; 4096]).is_ok_and(|read| read > 0) {
                    std::thread::sleep(Duration::from_millis(30));
                    let _client_left = stream.write_all(b"HTTP/1.1 200 OK\r\nContent-Length: 0\r\n\r\n");
                }
            });
        }
    });
    port
}

fn with_80_files(project: &Project, arguments: &[&str]) -> Command {
    let flow = project.command(arguments);
    let mut limited = Command::new("/bin/sh");
    limited.args(["-c", r#"ulimit -n 80 && exec "$@""#, "sh"]).arg(flow.get_program()).args(flow.get_args());
    limited.env_clear().envs(flow.get_envs().filter_map(|(name, value)| Some((name, value?))));
    limited.current_dir(project.path("")).stdout(Stdio::piped()).stderr(Stdio::piped());
    limited
}

#[test]
fn more_requests_and_sites_than_open_files_spend_no_attempt() {
    let ports = Vec::from_iter((0..100).map(|_| patient_server()));
    let post =
        |port| format!("{{id: a, retry: {{attempts: 1}}, http: {{method: POST, url: 'http://127.0.0.1:{port}/'}}}}");
    let project = Project::with(flowfile(&format!(
        "steps:\n\
         - {{id: burst, for_each: {{items: lists.range(200), max_parallel: 200, steps: [{}]}}}}\n\
         - {{id: sites, for_each: {{items: {ports:?}, steps: [{}]}}}}",
        post(ports[0].to_string()),
        post("${item}".into()),
    )));
    project.write("egress.yaml", LOOPBACK_POLICY);
    for mode in [&["run"][..], &["run", "local"]] {
        let output =
            with_80_files(&project, &[mode, &["w.yaml", "--egress-policy", "egress.yaml"]].concat()).output().unwrap();
        assert!(output.status.success(), "{mode:?}: {}", String::from_utf8_lossy(&output.stderr));
    }
}

#[test]
fn an_attempt_that_only_waited_for_room_is_not_lost_with_its_process() {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let port = listener.local_addr().unwrap().port();
    let project = Project::with(flowfile(&format!(
        "steps: [{{id: each, for_each: {{items: lists.range(30), max_parallel: 30, steps: [{{id: a, continue_on_error: true,
            retry: {{attempts: 1}}, http: {{method: POST, url: 'http://127.0.0.1:{port}/${{item}}'}}}}]}}}}]"
    )));
    project.write("egress.yaml", LOOPBACK_POLICY);
    let policy = ["--egress-policy", "egress.yaml"];
    let id =
        project.flow(&[&["run", "w.yaml", "--detach", "-o", "json"], &policy[..]].concat()).json()["workflowId"].take();
    let first = Running(with_80_files(&project, &[&["worker"], &policy[..]].concat()).spawn().unwrap());
    // Of its 20 places, one endpoint gets half.
    let held = Vec::from_iter(listener.incoming().take(10).flatten());
    // The worker has noted those that wait by the time that it has executed a later run.
    project.write("later.yaml", flowfile("steps: [{id: a, sleep: 300ms}]"));
    let later = project.flow(&[&["run", "later.yaml", "--detach", "-o", "json"], &policy[..]].concat()).json();
    project.flow(&["get", later["workflowId"].as_str().unwrap(), "--wait", "30s"]).exits(0);
    drop((first, held));

    let _second = Running(project.command(&[&["worker"], &policy[..]].concat()).spawn().unwrap());
    let (sent, answered) = std::sync::mpsc::channel();
    std::thread::spawn(move || {
        for mut stream in listener.incoming().flatten() {
            let _request = stream.read(&mut [0; 4096]).unwrap();
            sent.send(()).unwrap();
            stream.write_all(b"HTTP/1.1 200 OK\r\nConnection: close\r\nContent-Length: 0\r\n\r\n").unwrap();
        }
    });
    let run = project.flow(&["get", id.as_str().unwrap(), "--wait", "30s", "-o", "json"]).json();
    assert_eq!((run["status"].as_str(), answered.try_iter().count()), (Some("STATUS_COMPLETED"), 20));
}

#[test]
fn a_suspended_process_holds_no_lock_and_a_stopped_one_is_named() {
    let busy = "steps: [{id: l, loop: {max_iterations: 100000, until: 'false', steps: [{id: a, log: {message: hi}}]}}]";
    let project = Project::with(flowfile(busy));
    project.write("quick.yaml", flowfile("steps: [{id: a, value: 1}]"));
    let mut run = Running(project.command(&["run", "w.yaml"]).spawn().unwrap());
    let stderr = Lines::of(run.0.stderr.take().unwrap());
    stderr.until("hi");
    let pid = Pid::from_child(&run.0);
    let while_stopped_by = |signal| {
        kill_process(pid, signal).unwrap();
        assert!(waitpid(Some(pid), WaitOptions::UNTRACED).unwrap().unwrap().1.stopped());
        let ran = project.flow(&["run", "quick.yaml"]);
        kill_process(pid, Signal::CONT).unwrap();
        std::thread::sleep(Duration::from_millis(50));
        ran
    };
    for _ in 0..10 {
        while_stopped_by(Signal::TSTP).exits(0);
    }
    // SIGSTOP cannot be caught, and mostly finds the process in a commit.
    let refusal = (0..100).map(|_| while_stopped_by(Signal::STOP).stderr).find(|stderr| stderr.contains("it is busy"));
    assert_mentions(&refusal.unwrap(), &[&format!("process {} has held it", run.0.id())]);
}

fn with_large_runs() -> Project {
    let project = Project::with(flowfile(
        "inputs: {doc: {type: string, required: true}}\nsteps: [{id: a, value: size(inputs.doc)}]",
    ));
    for tenant in ["", "", "", "shop"] {
        let doc = format!("doc={}", format!("CARD-{tenant}-4111 ").repeat(8000));
        project.flow(&["run", "w.yaml", "--input", &doc, "--as-namespace", tenant]).exits(0);
    }
    std::thread::sleep(Duration::from_millis(1100));
    project
}

fn holds(project: &Project, text: &str) -> bool {
    project.stored_bytes().windows(text.len()).any(|bytes| bytes == text.as_bytes())
}

#[test]
fn a_prune_erases_gives_space_back_and_says_whose_runs_it_left() {
    let project = with_large_runs();
    let before = project.stored_bytes().len();
    let pruned = project.flow(&["prune", "--older-than", "1s"]).exits(0);
    assert_mentions(&(pruned.stdout + &pruned.stderr), &["pruned 3 runs", "left 1 run of the tenant \"shop\""]);
    assert!(!holds(&project, "CARD--4111") && holds(&project, "CARD-shop-4111"));
    assert!(project.stored_bytes().len() < before / 2);
    assert_eq!(project.flow(&["prune", "--older-than", "1s", "--all-tenants", "-o", "json"]).json()["runs"], 1);
    assert!(!holds(&project, "CARD-"));
}

#[test]
fn a_worker_prunes_only_once_retention_is_set() {
    let project = with_large_runs();
    let mut worker = Running(project.command(&["worker"]).spawn().unwrap());
    let stderr = Lines::of(worker.0.stderr.take().unwrap());
    stderr.until("ready");
    assert_eq!(project.flow(&["list", "-o", "json"]).json()["runs"].as_array().unwrap().len(), 3);
    project.configure("retention = \"1s\"\n");
    eventually(|| !holds(&project, "CARD-"));
    project.configure("retention = 30\n").flow(&["worker"]).refuses(&["retention = \"30d\""]);
}
