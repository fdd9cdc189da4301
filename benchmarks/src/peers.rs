//! Starting the programs that `flow` is measured beside. `outside/install` installs them, and their code is in `outside/peers`.

use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::Result;

use crate::http::Connection;
use crate::process::{Process, command};

/// The network is ours alone, so fixed ports are free.
const SERVICE_PORT: u16 = 9080;
const RESTATE_INGRESS_PORT: u16 = 8080;
const RESTATE_ADMIN_PORT: u16 = 9070;
pub(crate) const TEMPORAL_PORT: u16 = 7233;

/// An engine that is up, and how to have it do one run.
pub(crate) struct Engine {
    /// The last one is the one that answers.
    pub(crate) processes: Vec<Process>,
    pub(crate) port: u16,
    pub(crate) path: String,
    pub(crate) request: String,
    /// What the answer holds if the run completed.
    pub(crate) proof: &'static str,
}

impl Engine {
    fn peer(processes: Vec<Process>, port: u16) -> Self {
        Self { processes, port, path: "/ten/run".into(), request: "{}".into(), proof: "\"done\"" }
    }
}

pub(crate) async fn restate(folder: &Path) -> Result<Engine> {
    let mut service = script("node", "restate.js", folder);
    service.arg(SERVICE_PORT.to_string()).env("RESTATE_LOGGING", "WARN").env("NODE_ENV", "production");
    let service = Process::logged(&mut service, folder.join("service.log"))?;

    let arch = if cfg!(target_arch = "aarch64") { "arm64" } else { "x64" };
    let program = format!("outside/node_modules/@restatedev/restate-server-linux-{arch}/bin/restate-server");
    let mut server = command(project().join(program), folder);
    server.args(["--bind-ip", "127.0.0.1", "--listen-mode", "tcp", "--log-filter", "warn"]);
    let mut server = Process::logged(server.env("RESTATE_DISABLE_TELEMETRY", "true"), folder.join("restate.log"))?;
    let deployment = format!(r#"{{"uri": "http://127.0.0.1:{SERVICE_PORT}"}}"#);
    let register = async || Connection::to(RESTATE_ADMIN_PORT).await?.post("/deployments", deployment.clone()).await;
    server.until_ready(register).await?;
    Ok(Engine::peer(vec![service, server], RESTATE_INGRESS_PORT))
}

pub(crate) fn dbos(folder: &Path) -> Result<Engine> {
    let mut program = script("python", "on_dbos.py", folder);
    let program = Process::logged(program.arg(SERVICE_PORT.to_string()), folder.join("dbos.log"))?;
    Ok(Engine::peer(vec![program], SERVICE_PORT))
}

pub(crate) async fn temporal_by_hand(folder: &Path) -> Result<Engine> {
    let server = temporal_server(folder).await?;
    let mut worker = script("python", "on_temporal.py", folder);
    worker.args([SERVICE_PORT, TEMPORAL_PORT].map(|port| port.to_string()));
    Ok(Engine::peer(vec![server, Process::logged(&mut worker, folder.join("worker.log"))?], SERVICE_PORT))
}

/// Temporal's development server, with its data in a file.
pub(crate) async fn temporal_server(folder: &Path) -> Result<Process> {
    let temporal = || {
        let mut temporal = command(installed("temporal"), folder);
        temporal.env("TEMPORAL_VERSION_CHECK_DISABLED", "1");
        temporal
    };
    let mut server = temporal();
    server.args(["server", "start-dev", "--headless", "--ip", "127.0.0.1", "--db-filename", "temporal.db"]);
    server.args(["--dynamic-config-value", "frontend.enableServerVersionCheck=false"]);
    let mut server = Process::logged(&mut server, folder.join("temporal.log"))?;
    server
        .until_ready(async || {
            let described = temporal().args(["operator", "namespace", "describe", "-n", "default"]).output()?;
            anyhow::ensure!(described.status.success(), "{}", String::from_utf8_lossy(&described.stderr));
            Ok(())
        })
        .await?;
    Ok(server)
}

pub(crate) fn script(interpreter: &str, name: &str, folder: &Path) -> Command {
    let mut command = command(installed(interpreter), folder);
    command.arg(project().join("outside/peers").join(name));
    command
}

fn installed(program: &str) -> PathBuf {
    project().join("target/outside/env/bin").join(program)
}

fn project() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("..")
}
