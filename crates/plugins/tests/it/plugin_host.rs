//! Starting, calling, restarting and stopping real processes: shell scripts, and the example plugin.

use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use flowstate_cel::Map;
use flowstate_engine::{ErrorKind, Identity, Input, TaskError, TaskRequest};
use flowstate_plugins::{PluginSettings, Plugins};
use flowstate_tasks::{CancellationToken, Context, EgressPolicy, Tasks};
use tempfile::TempDir;
use tokio::sync::mpsc;

/// Turns a hang into a failure. No test measures time.
const PATIENCE: Duration = Duration::from_secs(120);

/// A plugin directory, and what the host has logged.
struct Shelf {
    directory: TempDir,
    settings: PluginSettings,
    heard: mpsc::UnboundedReceiver<String>,
}

impl Shelf {
    fn new() -> Self {
        let directory = tempfile::tempdir().unwrap();
        let (sink, heard) = mpsc::unbounded_channel();
        fs::set_permissions(&directory, Permissions::from_mode(0o755)).unwrap();
        let settings = PluginSettings::new(vec![directory.path().into()], Arc::new(move |line| drop(sink.send(line))));
        Self { directory, settings, heard }
    }

    /// Another process writes it: while this one holds a file open for writing, a fork can keep it from being run.
    fn script(&self, name: &str, body: &str) -> PathBuf {
        let path = self.directory.path().join(format!("flowstate-plugin-{name}"));
        let write = r#"printf '#!/bin/sh\n%s\n' "$1" > "$0.new" && chmod 755 "$0.new" && mv "$0.new" "$0""#;
        assert!(std::process::Command::new("sh").args(["-c", write]).arg(&path).arg(body).status().unwrap().success());
        path
    }

    /// The example plugin, after these commands. It first tells its process id and its socket.
    fn example(&self, name: &str, first: &str) -> PathBuf {
        let example = std::env::current_exe().unwrap().parent().unwrap().join("../examples/flowstate-plugin-sign");
        assert!(example.exists(), "build it first: cargo build -p flowstate-plugins --examples");
        self.script(name, &format!("{first}\necho at $$ $FLOWSTATE_PLUGIN_SOCKET >&2\nexec '{}'", example.display()))
    }

    async fn start(&self) -> Plugins {
        Plugins::start(&self.settings).await.unwrap()
    }

    async fn refusal(&self) -> String {
        Plugins::start(&self.settings).await.err().unwrap().to_string()
    }

    /// What follows `words` in the next line that has them.
    async fn hear(&mut self, words: &str) -> String {
        loop {
            let line = tokio::time::timeout(PATIENCE, self.heard.recv()).await.expect(words).unwrap();
            if let Some((_, rest)) = line.split_once(words) {
                return rest.into();
            }
        }
    }

    async fn launch(&mut self) -> (rustix::process::Pid, PathBuf) {
        let line = self.hear(": at ").await;
        let (id, socket) = line.split_once(' ').unwrap();
        (rustix::process::Pid::from_raw(id.parse().unwrap()).unwrap(), socket.into())
    }

    async fn crash(&mut self) {
        rustix::process::kill_process(self.launch().await.0, rustix::process::Signal::KILL).unwrap();
    }
}

async fn sign(plugins: &Plugins, inputs: &[(&str, &str)]) -> Result<Map, TaskError> {
    sign_as("", plugins, inputs).await
}

async fn sign_as(tenant: &str, plugins: &Plugins, inputs: &[(&str, &str)]) -> Result<Map, TaskError> {
    let request = TaskRequest {
        address: "step".into(),
        step: "step".into(),
        is_undo: false,
        in_callee: false,
        task: "sign.hmac".into(),
        plugin: None,
        attempt: 1,
        inputs: inputs.iter().map(|&(name, text)| (name.into(), Input::Value(text.into()))).collect(),
        scope: Map::default(),
        timeout: PATIENCE,
        handling: Default::default(),
    };
    let context = Context {
        state: None,
        identity: Identity { namespace: tenant.into(), ..Identity::local() },
        workflow: "w".into(),
        run_id: "r".into(),
        local: true,
        logs: Arc::new(drop),
    };
    plugins.add_to(Tasks::new(EgressPolicy::deny_all())).attempt(&request, &context, &CancellationToken::new()).await
}

/// The second test case of RFC 4231.
async fn assert_signs(plugins: &Plugins) {
    let outputs = sign(plugins, &[("key", "Jefe"), ("message", "what do ya want for nothing?")]).await.unwrap();
    assert_eq!(outputs.field("hex"), Some(&"5bdcc146bf60754e6a042426089575c75a003f089d2739839dec58b964ec3843".into()));
}

#[tokio::test]
async fn the_example_signs_and_stopping_leaves_nothing() {
    let mut shelf = Shelf::new();
    shelf.example("sign", "");
    let plugins = shelf.start().await;
    let (id, socket) = shelf.launch().await;
    assert_signs(&plugins).await;
    let refused = sign(&plugins, &[("key", "k")]).await.unwrap_err();
    assert_eq!(refused.to_string(), "InvalidInput: plugin \"sign\": invalid_argument: give `message` a string");
    let oversized = sign(&plugins, &[("key", "k"), ("message", &"x".repeat(64 << 20))]).await.unwrap_err();
    assert_eq!(oversized.kind, ErrorKind::LimitExceeded);

    plugins.stop().await;
    assert!(rustix::process::test_kill_process_group(id).is_err() && !socket.parent().unwrap().exists());
    assert_eq!(sign(&plugins, &[]).await.unwrap_err().to_string(), "Upstream: plugin \"sign\": it was stopped");
}

#[tokio::test]
async fn each_tenant_has_its_own_process_and_the_longest_idle_makes_room() {
    const INPUTS: [(&str, &str); 2] = [("key", "k"), ("message", "m")];
    let is_running = |id| rustix::process::test_kill_process(id).is_ok();
    let mut shelf = Shelf::new();
    shelf.settings.tenants.instances = 2;
    shelf.example("sign", "");
    let plugins = shelf.start().await;
    let (red, red_socket) = shelf.launch().await;
    sign_as("red", &plugins, &INPUTS).await.unwrap();
    sign_as("blue", &plugins, &INPUTS).await.unwrap();
    let (blue, _) = shelf.launch().await;

    // Red has the first process, and with its socket gone only blue can still sign.
    fs::remove_file(red_socket).unwrap();
    sign_as("red", &plugins, &INPUTS).await.unwrap_err();
    sign_as("blue", &plugins, &INPUTS).await.unwrap();

    sign_as("green", &plugins, &INPUTS).await.unwrap();
    let (green, _) = shelf.launch().await;
    let red_ends = async {
        while is_running(red) {
            tokio::time::sleep(Duration::from_millis(10)).await;
        }
    };
    tokio::time::timeout(PATIENCE, red_ends).await.unwrap();
    assert!(is_running(blue) && is_running(green));
    plugins.stop().await;
    assert!(!is_running(blue) && !is_running(green));
}

#[tokio::test]
async fn a_crashed_plugin_is_restarted_unless_it_has_changed() {
    let mut shelf = Shelf::new();
    shelf.example("sign", "");
    let plugins = shelf.start().await;
    shelf.crash().await;
    let (second, _) = shelf.launch().await;
    shelf.hear("sign: restarted").await;
    assert_signs(&plugins).await;

    shelf.example("sign", "# rebuilt");
    rustix::process::kill_process(second, rustix::process::Signal::KILL).unwrap();
    shelf.hear("has changed").await;
    let down = sign(&plugins, &[]).await.unwrap_err();
    assert!(down.kind == ErrorKind::Upstream && down.cause.contains("stays down"), "{down}");
    plugins.stop().await;
}

#[tokio::test]
async fn a_plugin_that_keeps_failing_is_given_up() {
    let mut shelf = Shelf::new();
    shelf.example("sign", r#"echo >> "$0.count"; [ "$(wc -l < "$0.count")" -eq 1 ] || exit 1"#);
    let plugins = shelf.start().await;
    shelf.crash().await;
    shelf.hear("restarted too often").await;
    assert_eq!(fs::read_to_string(shelf.directory.path().join("flowstate-plugin-sign.count")).unwrap().len(), 6);
    plugins.stop().await;
}

#[tokio::test]
async fn a_plugin_that_fails_its_health_checks_is_replaced() {
    let mut shelf = Shelf::new();
    shelf.settings.health_interval = Duration::from_millis(20);
    shelf.example("sign", "");
    let plugins = shelf.start().await;
    fs::remove_file(shelf.launch().await.1).unwrap();
    shelf.hear("failed 3 health checks").await;
    shelf.hear("sign: restarted").await;
    assert_signs(&plugins).await;
    plugins.stop().await;
}

#[tokio::test]
async fn a_bad_handshake_fails_the_start_and_ends_the_others() {
    let hello = "echo \"FLOWSTATE-PLUGIN|1|3|unix|$FLOWSTATE_PLUGIN_SOCKET\"";
    let cases = [
        ("exit 3", "it ended before its handshake"),
        ("echo Listening...; exec sleep 600", "its first line is \"Listening...\""),
        ("echo 'FLOWSTATE-PLUGIN|1|2|unix|x'", "version \"2\" of the protocol"),
        ("echo 'FLOWSTATE-PLUGIN|1|3|unix|/elsewhere'", "its first line is"),
        ("while :; do printf xxxxxxxx; done", "its first line is \"xxx"),
        ("trap '' TERM; sleep 600", "it wrote no line within 10s"),
        (hello, "Describe failed: it is not listening"),
    ];
    for (body, words) in cases {
        let mut shelf = Shelf::new();
        shelf.script("odd", body);
        shelf.example("sign", "");
        let refusal = shelf.refusal().await;
        assert!(refusal.starts_with("plugin \"odd\": ") && refusal.contains(words), "{refusal}");
        assert!(rustix::process::test_kill_process_group(shelf.launch().await.0).is_err());
    }
}

#[tokio::test]
async fn the_file_names_a_plugin_and_the_first_directory_wins() {
    let mut shelf = Shelf::new();
    let later = Shelf::new();
    let first = shelf.example("seal", "");
    fs::set_permissions(shelf.script("notes", ""), Permissions::from_mode(0o644)).unwrap();
    later.script("seal", "exit 1");
    later.script("broken", "exit 1");
    shelf.settings.directories.extend([shelf.directory.path().join("absent"), later.directory.path().into()]);
    shelf.settings.only = vec!["seal".into()];
    let plugins = shelf.start().await;
    let described = plugins.describe().plugins;
    assert_eq!((described.len(), Path::new(&described[0].path)), (1, first.as_path()));
    assert_eq!(described[0].tasks[0].name, "seal.hmac");
    shelf.hear("notes: it is not executable").await;
    shelf.hear("it calls itself \"sign\"").await;
    plugins.stop().await;

    shelf.settings.only = vec!["seel".into()];
    assert!(shelf.refusal().await.contains("did you mean \"seal\"?"));
}

#[tokio::test]
async fn what_others_can_write_to_is_refused_unless_allowed() {
    for mode in [0o775, 0o757] {
        for is_directory in [true, false] {
            let mut shelf = Shelf::new();
            let file = shelf.example("sign", "");
            let open = if is_directory { shelf.directory.path() } else { &file };
            fs::set_permissions(open, Permissions::from_mode(mode)).unwrap();
            assert!(shelf.refusal().await.contains(&format!("can write to {}, ", open.display())));
            shelf.settings.allow_insecure = true;
            shelf.start().await.stop().await;
        }
    }
}
