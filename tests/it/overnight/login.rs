//! `flow up` as it installs the service, against a `systemctl` of the test's own.

use std::fs;
use std::process::Command;

use crate::support::{DOUBLE, Project, Ran, assert_mentions};

/// Notes its arguments. To `restart`, it starts the unit's command, which needs no escapes here.
const SYSTEMCTL: &str = r#"#!/bin/sh
PATH=/usr/bin:/bin
echo "$@" >>calls
[ ! -f broken ] || { echo 'no bus' >&2; exit 1; }
[ "$2" != restart ] || sh -c "exec $(sed -n 's/^ExecStart=//p' ".home/systemd/user/$3")" </dev/null >/dev/null 2>&1 &
"#;

struct Home(Project);

impl Home {
    fn new() -> Self {
        let project = Project::new();
        project.write("bin/systemctl", SYSTEMCTL);
        assert!(Command::new("chmod").arg("+x").arg(project.path("bin/systemctl")).status().unwrap().success());
        Self(project)
    }

    fn flow(&self, line: &str) -> Ran {
        self.0.flow_with(("PATH", self.0.path("bin").to_str().unwrap()), &Vec::from_iter(line.split(' ')))
    }

    fn units(&self) -> usize {
        fs::read_dir(self.0.path(".home/systemd/user")).map_or(0, Iterator::count)
    }
}

impl Drop for Home {
    fn drop(&mut self) {
        self.flow("down");
    }
}

#[test]
fn up_installs_and_starts_it_once_and_down_removes_it() {
    let home = Home::new();
    for _ in 0..2 {
        assert_mentions(&home.flow("up --listen 127.0.0.1:0").exits(0).stdout, &["up at http://127.0.0.1:"]);
    }
    assert_eq!((home.units(), &home.0.read("status")["serviceUp"]), (1, &true.into()));
    home.flow("down").exits(0);
    assert_eq!((home.units(), &home.0.read("status")["serviceUp"]), (0, &false.into()));
    let calls = fs::read_to_string(home.0.path("calls")).unwrap();
    let verbs =
        Vec::from_iter(calls.lines().map(|line| line.strip_prefix("--user ").unwrap().split(' ').next().unwrap()));
    assert_eq!(verbs, ["daemon-reload", "enable", "restart", "disable"]);
}

#[test]
fn nothing_is_installed_if_the_manager_the_configuration_or_the_store_is_broken() {
    let home = Home::new();
    home.0.write("broken", "");
    home.flow("up --listen 127.0.0.1:0").refuses(&["no bus", "--foreground"]);
    fs::remove_file(home.0.path("calls")).unwrap();
    home.0.write("other.db", "this is some other file, and long enough to have a header of its own ".repeat(9));
    home.flow("up --listen 127.0.0.1:0 --db other.db").refuses(&["other.db"]);
    home.0.configure("hosts = 1\n");
    home.flow("up --listen 127.0.0.1:0").refuses(&["config.toml:1:"]);
    assert!(home.units() == 0 && !home.0.path("calls").exists());
}

#[test]
fn nothing_is_installed_while_another_program_holds_the_stores_write_lock() {
    let home = Home::new();
    home.0.write("w.yaml", DOUBLE).flow(&["run", "w.yaml"]).exits(0);
    let other = rusqlite::Connection::open(home.0.store()).unwrap();
    other.execute_batch("BEGIN IMMEDIATE").unwrap();
    home.flow("up --listen 127.0.0.1:0").refuses(&["flowstate.db"]);
    assert!(home.units() == 0 && !home.0.path("calls").exists());
}

const ODD_STORE: &str = "a \"b\" 100% $HOME <&>.db";

#[test]
fn a_path_stays_text_in_each_managers_file() {
    let print = |manager| Project::new().flow(&["up", "--print", manager, "--db", ODD_STORE]).exits(0).stdout;
    assert_mentions(&print("systemd"), &[r#"/a \"b\" 100%% $$HOME <&>.db""#]);
    for manager in ["launchd", "schtasks"] {
        let text = print(manager);
        assert_mentions(&text, &["100% $HOME &lt;&amp;&gt;.db"]);
        let mut reader = quick_xml::Reader::from_str(&text);
        while reader.read_event().unwrap() != quick_xml::events::Event::Eof {}
    }
    Project::new().flow(&["up", "--print", "--db", "a\nb"]).refuses(&["control character"]);
}

#[test]
#[ignore = "needs systemd-analyze"]
fn outside_systemd_accepts_the_unit() {
    let project = Project::new();
    project.write("flowstate.service", project.flow(&["up", "--print", "--db", ODD_STORE]).exits(0).stdout);
    let mut verify = Command::new("systemd-analyze");
    verify.args(["verify", "--user", "--recursive-errors=no"]).arg(project.path("flowstate.service"));
    let ran =
        Ran::from(verify.env("XDG_RUNTIME_DIR", project.path("")).env("HOME", project.path("")).output().unwrap())
            .exits(0);
    assert!(!ran.stderr.contains("flowstate.service"), "{ran:?}");
}
