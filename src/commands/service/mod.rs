//! `flow up` and `flow down`.

mod open;
mod status;

use std::fs;
use std::time::{Duration, Instant};

use clap::Args;
use flowstate_cel::format_duration;
use flowstate_runtime::replace_file;

pub(crate) use self::open::Open;
pub(crate) use self::status::Status;
use crate::failure::{Failure, Outcome};
use crate::files::{absolute, lasting_program_path, path_text};
use crate::flags::{Db, text_or};
use crate::service::{Folder, Launch, Login, Manager, Settings};
use crate::terminal::{self, Safe};

/// The variables that the service is given, so that it finds the same files, programs and network as this shell.
const CARRIED: &str = "PATH XDG_CONFIG_HOME XDG_DATA_HOME SSL_CERT_DIR SSL_CERT_FILE NODE_EXTRA_CA_CERTS \
                       ALL_PROXY HTTPS_PROXY HTTP_PROXY NO_PROXY all_proxy https_proxy http_proxy no_proxy \
                       OTEL_EXPORTER_OTLP_ENDPOINT OTEL_SERVICE_NAME OTEL_TRACES_SAMPLER OTEL_TRACES_SAMPLER_ARG";
const START_TIME: Duration = Duration::from_secs(30);
/// What stopping may take beyond the time that the tasks in flight get.
const STOP_MARGIN: Duration = Duration::from_secs(15);
const STOP_TIME: Duration = Duration::from_secs(150);
const POLL: Duration = Duration::from_millis(50);

/// Start the service, now and at each login
///
/// It executes the runs and schedules of every named profile, takes the saved workflows' webhooks, serves the console
/// and sends notifications, whether or not an agent host is open.
/// It uses systemd on Linux, launchd on macOS and a logon task on Windows. When `flow` is
/// upgraded, it lets its tasks finish and goes on as the new version.
#[derive(Args)]
pub(crate) struct Up {
    /// Be the service in this process and install nothing, as in a container
    #[arg(long)]
    foreground: bool,

    /// Print what would be installed, here or for this manager, and change nothing
    #[arg(long, value_name = "MANAGER", conflicts_with = "foreground")]
    print: Option<Option<Manager>>,

    #[command(flatten)]
    settings: Settings,
}

impl Up {
    pub(crate) fn run(self, verbose: bool) -> Outcome {
        if self.foreground {
            return self.settings.serve(verbose);
        }
        let login = Login::of(&self.settings.db, self.print.flatten())?;
        let text = login.text(&self.launch()?)?;
        if self.print.is_some() {
            return terminal::answer_source(&text);
        }

        let folder = Folder::beside(&self.settings.db.path()?);
        let (old, new) = (fs::read(&login.file).ok(), login.encode(&text));
        if folder.is_up() && old.is_none() {
            return Err(folder.already_up());
        }
        self.settings.check(folder.is_up())?;
        if !folder.is_up() || old.as_ref() != Some(&new) {
            folder.create()?;
            stop(&folder)?;
            if let Err(failure) = install(&login, &new, &folder) {
                restore(&login, old, &folder);
                return Err(failure);
            }
        }

        let url = folder.state().map(|state| state.url).unwrap_or_default();
        terminal::answer(Safe(&format!("the service is up at {url}, and starts at each login; `flow open` shows it")))?;
        terminal::note(&format!("{}. Its log is {}", login.at_logout(), folder.log().display()));
        let config = self.settings.config.read()?;
        for name in config.names().iter().filter(|name| config.profile(name).secrets.env.is_some()) {
            terminal::warn(&format!(
                "the profile `{name}` reads `env:` secrets, and the service does not have this shell's variables; \
                 keep them with `flow secret set`"
            ));
        }
        Ok(())
    }

    fn launch(&self) -> Outcome<Launch> {
        let Settings { listen, limit, grace, config, db, metrics, .. } = &self.settings;
        let grace = grace.worker_stop_timeout;
        let mut words = vec![path_text(&lasting_program_path()?)?];
        words.extend(["up", "--foreground", "--log-format", "text", "--listen", listen].map(String::from));
        words.extend(["--worker-stop-timeout".into(), format_duration(grace)]);
        words.extend(["--webhook-max-bytes".into(), limit.webhook_max_bytes.to_string()]);
        words.extend(metrics.metrics_listen.iter().flat_map(|address| ["--metrics-listen".into(), address.clone()]));
        if db.is_named() {
            words.extend(["--db".into(), path_text(&db.path()?)?]);
        }
        words.extend(config.path().into_iter().flat_map(|path| ["--config".into(), absolute(&path)]));
        let mut variables = Vec::new();
        for name in CARRIED.split_whitespace() {
            variables.extend(text_or(None, name)?.map(|value| (name, value)));
        }
        Ok(Launch { words, variables, stop_time: grace + STOP_MARGIN })
    }
}

fn install(login: &Login, bytes: &[u8], folder: &Folder) -> Outcome {
    replace_file(&login.file, bytes)?;
    login.enable().map_err(|failure| {
        failure.and("nothing was installed; where there is no service manager, keep `flow up --foreground` running")
    })?;
    if wait_until(START_TIME, || folder.state().is_some()) {
        return Ok(());
    }
    Err(Failure::new(format!(
        "the service did not come up, so nothing was installed; see {}, or try `flow up --foreground`",
        folder.log().display()
    )))
}

/// Puts back what was installed before, as far as it can.
fn restore(login: &Login, old: Option<Vec<u8>>, folder: &Folder) {
    let _the_first_failure_is_reported = match old {
        Some(old) => install(login, &old, folder).is_ok(),
        None => login.disable().is_ok() & fs::remove_file(&login.file).is_ok(),
    };
}

/// Stop the service, and no longer start it at login
///
/// The tasks in flight finish first. Runs and schedules are kept, and go on when something executes them again.
#[derive(Args)]
pub(crate) struct Down {
    #[command(flatten)]
    db: Db,
}

impl Down {
    pub(crate) fn run(self) -> Outcome {
        let (folder, login) = (Folder::beside(&self.db.path()?), Login::of(&self.db, None)?);
        let is_installed = login.file.exists();
        if !is_installed && !folder.is_up() {
            return terminal::answer("the service is not up");
        }
        let stopped = stop(&folder);
        if is_installed {
            let disabled = login.disable();
            fs::remove_file(&login.file)
                .map_err(|error| Failure::new(format!("cannot remove {}: {error}", login.file.display())))?;
            if let Err(Failure::Refused(reasons)) = disabled {
                reasons.iter().for_each(|reason| terminal::warn(reason));
            }
        }
        stopped.and_then(|()| terminal::answer("the service is down"))
    }
}

/// Asks any service to stop, and waits until it has. It asks again each time, in case the service was still starting.
fn stop(folder: &Folder) -> Outcome {
    folder.ask_to_stop()?;
    if wait_until(STOP_TIME, || folder.ask_to_stop().is_ok() && !folder.is_up()) {
        return Ok(());
    }
    Err(Failure::new(format!(
        "the service was asked to stop, and is still finishing its tasks; see {}",
        folder.log().display()
    )))
}

fn wait_until(limit: Duration, holds: impl Fn() -> bool) -> bool {
    let start = Instant::now();
    while !holds() {
        if start.elapsed() > limit {
            return false;
        }
        std::thread::sleep(POLL);
    }
    true
}
