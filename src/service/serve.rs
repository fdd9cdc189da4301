//! The service's life: taking its port and its store, executing, and stopping in order.

use std::sync::Arc;
use std::time::Duration;

use clap::Args;

use flowstate_backend::Tenant;

use flowstate_runtime::{ExecutorMode, Store, keep_audit_log};
use flowstate_server::{Address, Attribution, Authenticator, Console, Listener, Services, Transport, Webhooks};

use super::folder::State;
use super::upgrade::Program;
use super::{Folder, log};
use crate::commands::version::VERSION;
use crate::deployment::log_report;
use crate::failure::{Failure, Outcome};
use crate::flags::{ConfigFlag, Db, DeliveryLimit, Grace, LogFlags, MetricsFlag, listen_address};
use crate::profile::Profile;
use crate::{runtime, terminal};

/// The flags of the service.
#[derive(Args)]
pub(crate) struct Settings {
    /// Where it serves the console and the saved workflows' webhooks, on this machine only; port 0 is any free one
    #[arg(long, value_name = "HOST:PORT", default_value = "localhost:9234")]
    pub(crate) listen: String,

    #[command(flatten)]
    pub(crate) limit: DeliveryLimit,

    #[command(flatten)]
    pub(crate) grace: Grace,

    #[command(flatten)]
    pub(crate) config: ConfigFlag,

    #[command(flatten)]
    pub(crate) db: Db,

    #[command(flatten)]
    pub(crate) metrics: MetricsFlag,
    #[command(flatten)]
    logs: LogFlags,
}

/// Why it stopped.
#[derive(PartialEq)]
enum End {
    Asked,
    Upgraded,
}

impl Settings {
    /// Is the service, until it is stopped.
    pub(crate) fn serve(&self, verbose: bool) -> Outcome {
        let folder = Folder::beside(&self.db.path()?);
        if folder.is_up() {
            return Err(folder.already_up());
        }
        let program = Program::this()?;
        let log_file = folder.log();
        let write = move |lines: String| {
            let _the_folder_comes_with_the_first_start =
                log::append(&log_file, &anstream::adapter::strip_str(&lines).to_string());
            terminal::tell(lines);
        };
        let end = self.logs.writing(verbose, write, || {
            self.live(&folder, &program).inspect_err(|failure| {
                if let Failure::Refused(reasons) = failure {
                    let _stderr_has_it = log::append(
                        &folder.log(),
                        &format!("the service cannot start: {}", terminal::Safe(&reasons.join("; "))),
                    );
                }
            })
        })?;
        if end == End::Upgraded {
            runtime::finish();
            program.restart()?;
        }
        Ok(())
    }

    /// Fails if the service could not start now, and changes nothing. A service that is up holds the port itself.
    pub(crate) fn check(&self, is_up: bool) -> Outcome {
        let (address, profile) = (self.address()?, self.config.start_service()?);
        runtime::block_on(async {
            if !is_up {
                let _held_together = (Listener::bind(&address, Transport::Plain).await?, self.metrics.bind().await?);
            }
            let store = self.open(&profile, ExecutorMode::None)?;
            let verdict = store.check_writable().await;
            store.close(Duration::ZERO).await;
            Ok(verdict?)
        })
    }

    fn live(&self, folder: &Folder, program: &Program) -> Outcome<End> {
        let (address, profile) = (self.address()?, self.config.start_service()?);
        let config = self.config.read()?;
        runtime::block_on(async {
            let stop = runtime::leave_on_interrupt()?;
            // Everything that can fail comes before opening the store, which starts executing runs.
            let listener = Listener::bind(&address, Transport::Plain).await?;
            let metrics = self.metrics.bind().await?;
            let _lock = folder.lock()?;
            let store = self.open(&profile, ExecutorMode::All)?;
            store.ready().await?;
            keep_audit_log(store.clone(), profile.config.clone(), stop.clone()).await?;
            metrics.serve(Some(store.clone()));
            runtime::suspend_between_commits(&store);

            let url = listener.url();
            if let Err(error) = config.note_service_port(Some(listener.port())) {
                tracing::warn!("a workflow that is allowed this machine can reach the service's port: {error}");
            }
            let runtime = profile.runtime.clone();
            let webhooks = Webhooks::new(Tenant::default(), String::new())
                .with_max_bytes(self.limit.webhook_max_bytes)
                .with_saved(move |profile| {
                    let runtime = runtime.clone();
                    async move { runtime.secret_providers_of(&profile).await }
                });
            let routes = webhooks.routes(Services::new(profile.runtime.service(), store.clone(), stop.clone()));
            // The person at the console has a profile and a handle of their own, as a command in a terminal has.
            let person = profile.as_console();
            let persons_store = self.open(&person, ExecutorMode::None)?;
            let services = Services::new(person.runtime.service(), persons_store.clone(), stop.clone());
            let no_team = Authenticator::anonymous(Attribution::default());
            let console = profile.console(services, Some(store.clone()), no_team, &url, &stop);
            let routes = routes.merge(console.routes()).merge(Console::home());
            let serving = tokio::spawn(listener.serve(routes, stop.clone()));
            let state = State {
                pid: std::process::id(),
                url: url.clone(),
                version: VERSION.into(),
                config: config.path().into(),
            };
            folder.announce(&state)?;
            tracing::info!(url, version = VERSION, store = %self.db.path()?.display(), "the service is up");
            terminal::answer(url)?;

            let end = tokio::select! {
                () = stop.cancelled() => End::Asked,
                () = folder.asked_to_stop() => End::Asked,
                () = program.replaced() => End::Upgraded,
            };
            stop.cancel();
            let _stopped = tokio::join!(serving, store.close(self.grace.worker_stop_timeout));
            persons_store.close(Duration::ZERO).await;
            let _a_stale_port_only_blocks_more = config.note_service_port(None);
            // `flow down` may have come while the tasks in flight were finishing.
            let end = if folder.is_asked_to_stop() { End::Asked } else { end };
            tracing::info!(
                "{}",
                if end == End::Upgraded { "starting again, as the program was upgraded" } else { "stopped" }
            );
            Ok(end)
        })
    }

    fn open(&self, profile: &Profile, mode: ExecutorMode) -> Outcome<Arc<Store>> {
        profile.open_store(&self.db, mode, Arc::new(log_report))
    }

    fn address(&self) -> Outcome<Address> {
        let address = listen_address("--listen", &self.listen)?;
        if address.is_loopback() {
            return Ok(address);
        }
        Err(Failure::new(format!(
            "other machines could reach {address}, and the service is for this one; listen on localhost, and put a \
             tunnel or a proxy in front for webhooks"
        )))
    }
}
