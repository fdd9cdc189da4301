//! How each system starts the service at login: a systemd user unit, a launchd agent or a scheduled task.

use std::path::PathBuf;
use std::process::{Command, Stdio};
use std::time::Duration;

use clap::ValueEnum;
use quick_xml::escape::escape;
use sha2::{Digest, Sha256};

use super::Folder;
use crate::failure::{Failure, Outcome};
use crate::files::path_text;
use crate::flags::Db;

/// What starts services on a system.
#[derive(Clone, Copy, PartialEq, ValueEnum)]
pub(crate) enum Manager {
    /// Linux
    Systemd,
    /// macOS
    Launchd,
    /// Windows
    Schtasks,
}

impl Manager {
    const OWN: Self = if cfg!(windows) {
        Self::Schtasks
    } else if cfg!(target_os = "macos") {
        Self::Launchd
    } else {
        Self::Systemd
    };
}

/// The process that is to be started.
pub(crate) struct Launch {
    /// The program, and then its arguments.
    pub(crate) words: Vec<String>,
    pub(crate) variables: Vec<(&'static str, String)>,
    /// How long it may take to stop.
    pub(crate) stop_time: Duration,
}

/// One store's entry with a manager.
pub(crate) struct Login {
    manager: Manager,
    name: String,
    pub(crate) file: PathBuf,
}

impl Login {
    /// With no `manager`, it is this system's.
    pub(crate) fn of(db: &Db, manager: Option<Manager>) -> Outcome<Self> {
        let manager = manager.unwrap_or(Manager::OWN);
        let store = db.path()?;
        let name = match Db::default_path() {
            Some(default) if default == store => "flowstate".into(),
            _ => format!("flowstate-{}", hex::encode(&Sha256::digest(store.as_os_str().as_encoded_bytes())[..4])),
        };
        let file = match manager {
            Manager::Systemd => dirs::config_dir().map(|folder| folder.join(format!("systemd/user/{name}.service"))),
            Manager::Launchd => dirs::home_dir().map(|home| home.join(format!("Library/LaunchAgents/{name}.plist"))),
            Manager::Schtasks => Some(Folder::beside(&store).file("task.xml")),
        };
        let file = file.ok_or_else(|| Failure::new("you have no home folder; use `flow up --foreground`"))?;
        Ok(Self { manager, name, file })
    }

    /// The text that tells the manager what to start.
    pub(crate) fn text(&self, launch: &Launch) -> Outcome<String> {
        let texts = || launch.words.iter().chain(launch.variables.iter().map(|(_, value)| value));
        if let Some(text) = texts().find(|text| text.contains(char::is_control)) {
            return Err(Failure::new(format!(
                "{text:?} has a control character, which a service's settings cannot hold; rename it"
            )));
        }
        match self.manager {
            Manager::Systemd => unit(launch),
            Manager::Launchd => Ok(plist(&self.name, launch)),
            Manager::Schtasks => Ok(task(launch)),
        }
    }

    /// `text` as the file holds it.
    pub(crate) fn encode(&self, text: &str) -> Vec<u8> {
        match self.manager {
            Manager::Schtasks => format!("\u{feff}{text}").encode_utf16().flat_map(u16::to_le_bytes).collect(),
            _ => text.into(),
        }
    }

    /// Has the manager read the file, and start the service now and at each login.
    pub(crate) fn enable(&self) -> Outcome {
        let (name, file) = (&*self.name, &*path_text(&self.file)?);
        match self.manager {
            Manager::Systemd => {
                run("systemctl", &["--user", "daemon-reload"])?;
                run("systemctl", &["--user", "enable", &format!("{name}.service")])?;
                run("systemctl", &["--user", "restart", &format!("{name}.service")])
            }
            Manager::Launchd => {
                let _it_was_not_loaded = self.disable();
                run("launchctl", &["bootstrap", &launchd_domain(), file])
            }
            Manager::Schtasks => {
                run("schtasks", &["/Create", "/F", "/TN", name, "/XML", file])?;
                run("schtasks", &["/Run", "/TN", name])
            }
        }
    }

    /// Has the manager forget the service. The file stays.
    pub(crate) fn disable(&self) -> Outcome {
        let name = &*self.name;
        match self.manager {
            Manager::Systemd => run("systemctl", &["--user", "disable", "--now", &format!("{name}.service")]),
            Manager::Launchd => run("launchctl", &["bootout", &format!("{}/{name}", launchd_domain())]),
            Manager::Schtasks => run("schtasks", &["/Delete", "/F", "/TN", name]),
        }
    }

    /// What to know about logging out.
    pub(crate) fn at_logout(&self) -> &'static str {
        match self.manager {
            Manager::Systemd => "it stops when you log out, unless you run `loginctl enable-linger` once",
            _ => "it stops when you log out",
        }
    }
}

fn run(program: &str, arguments: &[&str]) -> Outcome {
    let cause = match Command::new(program).args(arguments).stdin(Stdio::null()).output() {
        Ok(output) if output.status.success() => return Ok(()),
        Ok(output) => String::from_utf8_lossy(&output.stderr).trim().replace('\n', " "),
        Err(error) => error.to_string(),
    };
    Err(Failure::new(format!("`{program} {}` failed: {cause}", arguments.join(" "))))
}

fn launchd_domain() -> String {
    #[cfg(unix)]
    return format!("gui/{}", rustix::process::getuid().as_raw());
    #[cfg(not(unix))]
    "gui".into()
}

fn unit(Launch { words, variables, stop_time }: &Launch) -> Outcome<String> {
    let quoted = |text: &str| format!("\"{}\"", text.replace('\\', "\\\\").replace('"', "\\\"").replace('%', "%%"));
    if words[0].contains(['"', '\'', '\\']) {
        return Err(Failure::new(format!(
            "systemd starts no program whose path has a quote or a backslash; move {}",
            words[0]
        )));
    }
    // systemd fills in variables in arguments, but not in the program's path.
    let arguments = String::from_iter(words[1..].iter().map(|word| format!(" {}", quoted(&word.replace('$', "$$")))));
    let variables =
        variables.iter().map(|(name, value)| format!("Environment={}\n", quoted(&format!("{name}={value}"))));
    Ok(format!(
        "# Written by `flow up`, and removed by `flow down`.
[Unit]
Description=Flowstate: durable workflows
StartLimitIntervalSec=0

[Service]
ExecStart={program}{arguments}
{variables}Restart=on-failure
RestartSec=10
# Only the service gets the first signal, so that its MCP servers can finish their calls.
KillMode=mixed
TimeoutStopSec={seconds}

[Install]
WantedBy=default.target
",
        program = quoted(&words[0]),
        variables = String::from_iter(variables),
        seconds = stop_time.as_secs(),
    ))
}

fn plist(name: &str, Launch { words, variables, stop_time }: &Launch) -> String {
    let words = String::from_iter(words.iter().map(|word| format!("    <string>{}</string>\n", escape(word))));
    let variables =
        variables.iter().map(|(name, value)| format!("    <key>{name}</key><string>{}</string>\n", escape(value)));
    format!(
        r#"<?xml version="1.0" encoding="UTF-8"?>
<plist version="1.0">
<dict>
  <key>Label</key><string>{name}</string>
  <key>ProgramArguments</key>
  <array>
{words}  </array>
  <key>EnvironmentVariables</key>
  <dict>
{variables}  </dict>
  <key>RunAtLoad</key><true/>
  <key>KeepAlive</key><dict><key>SuccessfulExit</key><false/></dict>
  <key>ExitTimeOut</key><integer>{seconds}</integer>
</dict>
</plist>
"#,
        variables = String::from_iter(variables),
        seconds = stop_time.as_secs(),
    )
}

/// A task gets the user's own variables. By default it would be ended after three days, and not run on a battery.
fn task(Launch { words, .. }: &Launch) -> String {
    let variable = |name| std::env::var(name).unwrap_or_default();
    let user = format!("{}\\{}", variable("USERDOMAIN"), variable("USERNAME"));
    let arguments = Vec::from_iter(words[1..].iter().map(|word| format!("\"{word}\""))).join(" ");
    format!(
        r#"<?xml version="1.0" encoding="UTF-16"?>
<Task version="1.2" xmlns="http://schemas.microsoft.com/windows/2004/02/mit/task">
  <Triggers><LogonTrigger><UserId>{user}</UserId></LogonTrigger></Triggers>
  <Settings>
    <DisallowStartIfOnBatteries>false</DisallowStartIfOnBatteries>
    <StopIfGoingOnBatteries>false</StopIfGoingOnBatteries>
    <ExecutionTimeLimit>PT0S</ExecutionTimeLimit>
    <RestartOnFailure><Interval>PT1M</Interval><Count>255</Count></RestartOnFailure>
  </Settings>
  <Actions><Exec><Command>{program}</Command><Arguments>{arguments}</Arguments></Exec></Actions>
</Task>
"#,
        user = escape(&user),
        program = escape(&words[0]),
        arguments = escape(&arguments),
    )
}
