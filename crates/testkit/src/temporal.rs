//! A Temporal development server of a test's own, on loopback.

use std::net::TcpListener;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::time::Duration;

use serde_json::Value;

/// Timers and continue-as-new are not rounded up to a second, and nothing asks the internet for a newer version.
const SETTINGS: [&str; 3] = [
    "history.timerProcessorMaxTimeShift=\"20ms\"",
    "history.workflowIdReuseMinimalInterval=\"0s\"",
    "frontend.enableServerVersionCheck=false",
];

/// A `temporal server start-dev` with the fresh namespaces `default` and `second`. It does not outlive this value.
pub struct DevServer {
    /// Its host and port.
    pub address: String,
    port: u16,
    database: Option<PathBuf>,
    settings: &'static [&'static str],
    process: Option<Child>,
}

impl DevServer {
    /// Starts one. With a `database` file, what it holds survives a restart.
    pub fn start(database: Option<PathBuf>) -> Self {
        Self::with_settings(database, &[])
    }

    /// The same, with more of its dynamic configuration, each as `KEY=VALUE`.
    pub fn with_settings(database: Option<PathBuf>, settings: &'static [&'static str]) -> Self {
        // It binds several ports that were free a moment before, and another process may have taken one since.
        for _ in 0..3 {
            let free =
                TcpListener::bind("127.0.0.1:0").and_then(|listener| listener.local_addr()).expect("a free port");
            let mut server = Self {
                address: free.to_string(),
                port: free.port(),
                database: database.clone(),
                settings,
                process: None,
            };
            if server.spawn() {
                return server;
            }
        }
        panic!("Temporal did not start")
    }

    /// Kills it.
    pub fn kill(&mut self) {
        if let Some(mut process) = self.process.take() {
            let _already_gone = process.kill().and_then(|()| process.wait());
        }
    }

    /// Starts it again on the same port, and waits until it answers.
    pub fn restart(&mut self) {
        assert!((0..3).any(|_| self.spawn()), "Temporal did not start");
    }

    /// Says whether it came up.
    fn spawn(&mut self) -> bool {
        self.kill();
        let mut command = program();
        command.args(["server", "start-dev", "--headless", "--ip", "127.0.0.1", "--namespace", "second"]);
        command.args(["--port", &self.port.to_string()]);
        command.args(SETTINGS.iter().chain(self.settings).flat_map(|setting| ["--dynamic-config-value", setting]));
        command.args(self.database.iter().flat_map(|file| ["--db-filename".as_ref(), file.as_os_str()]));
        let process = command.stdout(Stdio::piped()).stderr(Stdio::null()).spawn();
        let process = self.process.insert(process.expect("run outside/install first"));
        let mut stdout = std::io::BufReader::new(process.stdout.take().expect("a pipe"));
        // It prints its port once it is up.
        let mut lines = std::io::BufRead::lines(&mut stdout).map_while(Result::ok);
        let is_up = lines.any(|line| line.ends_with(&format!(":{}", self.port)));
        std::thread::spawn(move || std::io::copy(&mut stdout, &mut std::io::sink()));
        is_up
    }

    /// What a command of Temporal's own client prints, as JSON.
    pub fn ask(&self, arguments: &[&str]) -> Value {
        self.try_ask(arguments).unwrap_or_else(|complaint| panic!("{arguments:?}: {complaint}"))
    }

    /// As `ask`, but it retries until the command succeeds.
    pub fn insist(&self, arguments: &[&str]) -> Value {
        let mut answers =
            (0..120).map(|_| self.try_ask(arguments).inspect_err(|_| std::thread::sleep(Duration::from_millis(500))));
        answers.find_map(Result::ok).unwrap_or_else(|| self.ask(arguments))
    }

    fn try_ask(&self, arguments: &[&str]) -> Result<Value, String> {
        let output = program().args(arguments).args(["--address", &self.address, "--output", "json"]).output();
        let output = output.map_err(|error| error.to_string())?;
        if !output.status.success() {
            return Err(String::from_utf8_lossy(&output.stderr).into());
        }
        Ok(serde_json::from_slice(&output.stdout).unwrap_or_default())
    }
}

impl Drop for DevServer {
    fn drop(&mut self) {
        self.kill();
    }
}

/// The program that `outside/install` installed, with none of the developer's settings.
fn program() -> Command {
    let mut command = Command::new(Path::new(env!("CARGO_MANIFEST_DIR")).join("../../target/outside/env/bin/temporal"));
    command.env_clear().env("TEMPORAL_VERSION_CHECK_DISABLED", "1").stdin(Stdio::null());
    command.args(["--disable-config-env", "--disable-config-file"]).env("HOME", std::env::temp_dir());
    command
}
