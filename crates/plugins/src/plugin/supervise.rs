//! Keeping one plugin running: its health, its restarts, and when to give it up.

use std::sync::Arc;
use std::time::Duration;

use flowstate_api::pb::plugin::health_response::Status;
use flowstate_api::pb::plugin::{DescribeRequest, DescribeResponse, HealthRequest, HealthResponse, PluginManifest};
use flowstate_api::{pb, quoted};
use flowstate_engine::TaskSchema;
use tokio::sync::watch;
use tokio::time::{Instant, sleep};
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

use super::backoff::Backoff;
use super::connect::{CallError, Endpoint};
use super::discover::Found;
use super::launch::{Process, distribution_digest};
use super::manifest::Offer;
use super::{PluginError, PluginSettings, schema};

const DESCRIBE_TIMEOUT: Duration = Duration::from_secs(10);
const HEALTH_TIMEOUT: Duration = Duration::from_secs(5);
const MAX_FAILED_CHECKS: u32 = 3;

/// A plugin, through all its launches.
pub(super) struct Plugin {
    pub(super) description: pb::PluginDescription,
    pub(super) offer: Offer,
    /// One for each task of the offer.
    pub(super) schemas: Vec<TaskSchema>,
    /// Its present process, or why there is none.
    current: watch::Sender<Result<Endpoint, String>>,
}

impl Plugin {
    /// Launches it, and leaves a task on `supervisors` to look after it until `stopping`.
    pub(super) async fn start(
        found: Found,
        settings: &PluginSettings,
        stopping: &CancellationToken,
        supervisors: &TaskTracker,
    ) -> Result<Arc<Self>, PluginError> {
        let failed = |fault| PluginError::of(&found.name, fault);
        let digest = distribution_digest(&found.path).await.map_err(failed)?;
        let admit = |manifest: PluginManifest, endpoint: &Endpoint| {
            if manifest.name != found.name {
                let (name, own) = (&found.name, quoted(&manifest.name));
                (settings.log)(format!("plugin {name}: it calls itself {own}, but its file's name decides"));
            }
            Self::new(&found, manifest, digest, endpoint).map_err(|fault| format!("its manifest is refused: {fault}"))
        };
        let (process, plugin) = introduce(&found, settings, admit).await.map_err(failed)?;
        let plugin = Arc::new(plugin);
        let supervisor =
            Supervisor { plugin: plugin.clone(), found, settings: settings.clone(), stopping: stopping.clone() };
        supervisors.spawn(supervisor.run(process));
        Ok(plugin)
    }

    fn new(found: &Found, manifest: PluginManifest, digest: String, endpoint: &Endpoint) -> Result<Self, String> {
        let offer = Offer::of(&manifest)?;
        let schemas = offer.tasks.iter().map(|task| schema::of(&format!("{}.{}", found.name, task.name), task));
        let schemas: Vec<_> = schemas.collect::<Result<_, _>>()?;
        let description =
            pb::PluginDescription { distribution_digest: digest, ..offer.describe(found, manifest, &schemas) };
        Ok(Self { description, offer, schemas, current: watch::Sender::new(Ok(endpoint.clone())) })
    }

    pub(super) fn name(&self) -> &str {
        &self.description.name
    }

    pub(super) fn endpoint(&self) -> Result<Endpoint, CallError> {
        self.current.borrow().clone().map_err(CallError::Down)
    }
}

/// Launches a process, and keeps it if `admit` accepts its manifest.
async fn introduce<T>(
    found: &Found,
    settings: &PluginSettings,
    admit: impl FnOnce(PluginManifest, &Endpoint) -> Result<T, String>,
) -> Result<(Process, T), String> {
    let process = Process::launch(found, &settings.log).await?;
    let request = DescribeRequest { host_version: env!("CARGO_PKG_VERSION").into() };
    let described =
        process.endpoint.ask::<DescribeResponse>("PluginService/Describe", &request, DESCRIBE_TIMEOUT).await;
    let manifest = described.map(|described| described.manifest.into_option().unwrap_or_default());
    match manifest.map_err(|error| format!("Describe failed: {error}")).and_then(|it| admit(it, &process.endpoint)) {
        Ok(admitted) => Ok((process, admitted)),
        Err(fault) => {
            process.stop().await;
            Err(fault)
        }
    }
}

struct Supervisor {
    plugin: Arc<Plugin>,
    found: Found,
    settings: PluginSettings,
    stopping: CancellationToken,
}

impl Supervisor {
    async fn run(self, mut process: Process) {
        let mut backoff = Backoff::default();
        loop {
            let began = Instant::now();
            let ended = self.stopping.run_until_cancelled(self.watch(&mut process)).await;
            self.plugin.current.send_modify(|now| *now = Err(ended.clone().unwrap_or_else(|| "it was stopped".into())));
            let uptime = began.elapsed();
            process.stop().await;
            let Some(cause) = ended else { return };
            match self.stopping.run_until_cancelled(self.restart(cause, uptime, &mut backoff)).await {
                Some(Ok(next)) => process = next,
                Some(Err(why)) => {
                    return self.set_down(format!("{why}; it stays down until this process is restarted"));
                }
                None => return,
            }
            self.plugin.current.send_modify(|now| *now = Ok(process.endpoint.clone()));
            self.say("restarted");
        }
    }

    /// Ends, with the cause, when the process has ended or should.
    async fn watch(&self, process: &mut Process) -> String {
        tokio::select! {
            status = process.group.ended() => status.map_or_else(|error| error.to_string(), |status| format!("it ended ({status})")),
            error = self.fail_checks(&process.endpoint) => format!("it failed {MAX_FAILED_CHECKS} health checks: {error}"),
        }
    }

    async fn fail_checks(&self, endpoint: &Endpoint) -> CallError {
        let mut failed = 0;
        loop {
            sleep(self.settings.health_interval).await;
            match endpoint.ask::<HealthResponse>("PluginService/Health", &HealthRequest {}, HEALTH_TIMEOUT).await {
                Ok(health) => {
                    failed = 0;
                    if health.status != Status::STATUS_SERVING {
                        endpoint
                            .relay
                            .quote(&format!("plugin {} is not serving", self.found.name), &quoted(&health.message));
                    }
                }
                // Its own words could hold a secret, and this cause is shown to other runs.
                Err(CallError::Refused(error)) if failed + 1 == MAX_FAILED_CHECKS => {
                    return CallError::Broken(error.code.as_str().into());
                }
                Err(error) if failed + 1 == MAX_FAILED_CHECKS => return error,
                Err(_) => failed += 1,
            }
        }
    }

    /// The next process, or why the plugin is given up.
    async fn restart(&self, mut cause: String, mut uptime: Duration, backoff: &mut Backoff) -> Result<Process, String> {
        while let Some(delay) = backoff.next(std::mem::take(&mut uptime)) {
            self.set_down(format!("{cause}, and is being restarted"));
            sleep(delay).await;
            match self.relaunch().await {
                Ok(Some(process)) => return Ok(process),
                Ok(None) => return Err("its executable or its manifest has changed".into()),
                Err(fault) => cause = fault,
            }
        }
        Err(format!("{cause}, and has been restarted too often"))
    }

    /// There is no process if the plugin is no longer the one that runs were checked against.
    async fn relaunch(&self) -> Result<Option<Process>, String> {
        if distribution_digest(&self.found.path).await? != self.plugin.description.distribution_digest {
            return Ok(None);
        }
        let is_same = |manifest, _: &Endpoint| Ok(Offer::of(&manifest).is_ok_and(|offer| offer == self.plugin.offer));
        let (process, is_same) = introduce(&self.found, &self.settings, is_same).await?;
        if is_same {
            return Ok(Some(process));
        }
        process.stop().await;
        Ok(None)
    }

    fn set_down(&self, why: String) {
        self.say(&why);
        self.plugin.current.send_modify(|now| *now = Err(why));
    }

    fn say(&self, remark: &str) {
        (self.settings.log)(format!("plugin {}: {remark}", self.found.name));
    }
}
