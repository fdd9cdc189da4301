//! The plugin host against a plugin in Python, under every command that runs workflows.

mod calls;
mod commands;

use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;

use serde_json::Value;

use crate::support::{Project, Ran, flowfile, outside, repository};

const DIRECTORY: [&str; 2] = ["--plugin-dir", "plugins"];

const SALE: &str = "
steps:
  - {id: sale, till.sell: {item: pear, count: 3, tender: TENDER_CARD}}
outputs:
  total: {value: '${steps.sale.total}'}
";

/// A project with the plugin `till` in `plugins/`, and this Flowfile.
fn shop(body: &str) -> Project {
    let project = Project::with(flowfile(body));
    let protos = repository("crates/api/proto");
    let own = repository("outside/plugins");
    let code = project.path("code");
    fs::create_dir(&code).unwrap();
    let protoc = |arguments: &[String]| {
        let mut command = outside("python");
        command.args(["-m", "grpc_tools.protoc"]).arg("-I").arg(&protos).arg("-I").arg(&own).args(arguments);
        Ran::from(command.current_dir(&code).output().unwrap()).exits(0);
    };
    let files = walkdir::WalkDir::new(&protos).into_iter().map(Result::unwrap).filter(|entry| entry.path().is_file());
    protoc(&Vec::from_iter(files.map(|file| file.path().display().to_string()).chain(["--python_out=.".into()])));
    protoc(&["till.proto", "--include_source_info", "-otill.binpb"].map(String::from));
    install(&project, "till", "");
    project
}

fn install(project: &Project, name: &str, arguments: &str) {
    let [code, python, script] =
        [project.path("code"), repository("target/outside/env/bin/python"), repository("outside/plugins/till.py")];
    let [code, python, script] = [&code, &python, &script].map(|path| path.display());
    let file = format!("plugins/flowstate-plugin-{name}");
    project.write(&file, format!("#!/bin/sh\nPYTHONPATH='{code}' exec '{python}' '{script}' {arguments}\n"));
    for path in ["plugins", &file] {
        fs::set_permissions(project.path(path), Permissions::from_mode(0o755)).unwrap();
    }
}

fn flow(project: &Project, arguments: &[&str]) -> Ran {
    project.flow(&[arguments, &DIRECTORY].concat())
}

fn run(project: &Project, body: &str, flags: &[&str]) -> Ran {
    project.write("w.yaml", flowfile(body)).run(&[&["-o", "json"], flags, &DIRECTORY].concat())
}

fn parse(text: &Value) -> Value {
    serde_json::from_str(text.as_str().unwrap()).unwrap()
}
