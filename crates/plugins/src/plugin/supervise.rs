//! Keeping a plugin running for each tenant: its health, its restarts, and when to give it up.

use std::sync::Arc;
use std::time::Duration;

use flowstate_api::Refusal;
use flowstate_api::pb::plugin::health_response::Status;
use flowstate_api::pb::plugin::{DescribeRequest, DescribeResponse, HealthRequest, HealthResponse, PluginManifest};
use flowstate_api::{pb, quoted};
use flowstate_engine::TaskSchema;
use flowstate_tasks::Unavailable;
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
use crate::tenants::{Lease, Tenants};

const DESCRIBE_TIMEOUT: Duration = Duration::from_secs(10);
const HEALTH_TIMEOUT: Duration = Duration::from_secs(5);
const MAX_FAILED_CHECKS: u32 = 3;

const STOPPED: &str = "it was stopped";
const CHANGED: &str = "its executable or its manifest has changed";

/// A plugin, through all its launches.
pub(super) struct Plugin {
    pub(super) description: pb::PluginDescription,
    pub(super) offer: Offer,
    /// One for each task of the offer.
    pub(super) schemas: Vec<TaskSchema>,
    found: Found,
    settings: PluginSettings,
    tenants: Tenants<Instance>,
    supervisors: TaskTracker,
}

/// One tenant's present process, or why there is none. It holds nothing while the first is starting.
pub(super) struct Instance(watch::Sender<Option<Result<Endpoint, Unavailable>>>);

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
        let admit = |manifest: PluginManifest| {
            if manifest.name != found.name {
                let name = &found.name;
                let own = quoted(&manifest.name);
                (settings.log)(format!("plugin {name}: it calls itself {own}, but its file's name decides"));
            }
            read_manifest(&found, manifest).map_err(|fault| Unavailable(format!("its manifest is refused: {fault}")))
        };
        let (process, (description, offer, schemas)) = introduce(&found, settings, admit).await.map_err(failed)?;
        let instance = Arc::new(Instance(watch::Sender::new(Some(Ok(process.endpoint.clone())))));
        let stop = stopping.child_token();
        let plugin = Arc::new(Self {
            description: pb::PluginDescription { distribution_digest: digest, ..description },
            offer,
            schemas,
            found,
            settings: settings.clone(),
            tenants: Tenants::new(instance.clone(), stop.clone(), settings.tenants, stopping.clone()),
            supervisors: supervisors.clone(),
        });
        supervisors.spawn(Supervisor { plugin: plugin.clone(), instance, stopping: stop }.run(process));
        Ok(plugin)
    }

    pub(super) fn name(&self) -> &str {
        &self.description.name
    }

    /// Where the process of `tenant` is, once it has started. It keeps running while the lease is held.
    pub(super) async fn endpoint<'a>(
        self: &'a Arc<Self>,
        tenant: &'a str,
    ) -> Result<(Endpoint, Lease<'a, Instance>), CallError> {
        let start = |stopping| {
            let instance = Arc::new(Instance(watch::Sender::new(None)));
            self.supervisors.spawn(Supervisor { plugin: self.clone(), instance: instance.clone(), stopping }.start());
            instance
        };
        let instance = self.tenants.lease(tenant, start).map_err(|busy| CallError::Down(busy.to_string()))?;
        let mut changes = instance.0.subscribe();
        let current = changes.wait_for(Option::is_some).await.ok().and_then(|current| current.clone());
        let endpoint = current.unwrap_or_else(|| Err(STOPPED.into())).map_err(|error| CallError::Down(error.0))?;
        Ok((endpoint, instance))
    }
}

fn read_manifest(
    found: &Found,
    manifest: PluginManifest,
) -> Result<(pb::PluginDescription, Offer, Vec<TaskSchema>), Refusal> {
    let offer = Offer::of(&manifest)?;
    let schemas = offer.tasks.iter().map(|task| schema::of(&format!("{}.{}", found.name, task.name), task));
    let schemas: Vec<_> = schemas.collect::<Result<_, _>>()?;
    Ok((offer.describe(found, manifest, &schemas), offer, schemas))
}

/// Launches a process, and keeps it if `admit` accepts its manifest.
async fn introduce<T>(
    found: &Found,
    settings: &PluginSettings,
    admit: impl FnOnce(PluginManifest) -> Result<T, Unavailable>,
) -> Result<(Process, T), Unavailable> {
    let process = Process::launch(found, &settings.log).await?;
    let request = DescribeRequest { host_version: env!("CARGO_PKG_VERSION").into() };
    let described =
        process.endpoint.ask::<DescribeResponse>("PluginService/Describe", &request, DESCRIBE_TIMEOUT).await;
    let manifest = described.map(|described| described.manifest.into_option().unwrap_or_default());
    match manifest.map_err(|error| Unavailable(format!("Describe failed: {error}"))).and_then(admit) {
        Ok(admitted) => Ok((process, admitted)),
        Err(fault) => {
            process.stop().await;
            Err(fault)
        }
    }
}

/// Looks after the process of one tenant.
struct Supervisor {
    plugin: Arc<Plugin>,
    instance: Arc<Instance>,
    stopping: CancellationToken,
}

impl Supervisor {
    /// Launches a further process of a plugin that is already known.
    async fn start(self) {
        let launch = async {
            match self.relaunch().await {
                Ok(process) => process.ok_or_else(|| CHANGED.into()),
                Err(fault) => self.restart(fault, Duration::ZERO, &mut Backoff::default()).await,
            }
        };
        if let Some(process) = self.bring_up(launch).await {
            self.run(process).await;
        }
    }

    async fn run(self, mut process: Process) {
        let mut backoff = Backoff::default();
        loop {
            let began = Instant::now();
            let ended = self.stopping.run_until_cancelled(self.watch(&mut process)).await;
            self.set(Err(ended.clone().unwrap_or_else(|| STOPPED.into()).into()));
            let uptime = began.elapsed();
            process.stop().await;
            let Some(cause) = ended else { return };
            let Some(next) = self.bring_up(self.restart(cause.into(), uptime, &mut backoff)).await else { return };
            process = next;
            self.say("restarted");
        }
    }

    /// Waits for `launch`, and tells callers what came of it.
    async fn bring_up(&self, launch: impl Future<Output = Result<Process, Unavailable>>) -> Option<Process> {
        match self.stopping.run_until_cancelled(launch).await {
            Some(Ok(process)) => {
                self.set(Ok(process.endpoint.clone()));
                return Some(process);
            }
            Some(Err(why)) => self.set_down(format!("{why}; it stays down until this process is restarted")),
            None => self.set(Err(STOPPED.into())),
        }
        None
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
            sleep(self.plugin.settings.health_interval).await;
            match endpoint.ask::<HealthResponse>("PluginService/Health", &HealthRequest {}, HEALTH_TIMEOUT).await {
                Ok(health) => {
                    failed = 0;
                    if health.status != Status::STATUS_SERVING {
                        endpoint.relay.quote(
                            &format!("plugin {} is not serving", self.plugin.found.name),
                            &quoted(&health.message),
                        );
                    }
                }
                // Keep only the error's code. The plugin's message could hold a secret, and other runs will see this cause.
                Err(CallError::Refused(error)) if failed + 1 == MAX_FAILED_CHECKS => {
                    return CallError::Broken(error.code.as_str().into());
                }
                Err(error) if failed + 1 == MAX_FAILED_CHECKS => return error,
                Err(_) => failed += 1,
            }
        }
    }

    /// The next process, or why the plugin is given up.
    async fn restart(
        &self,
        mut cause: Unavailable,
        mut uptime: Duration,
        backoff: &mut Backoff,
    ) -> Result<Process, Unavailable> {
        while let Some(delay) = backoff.next(std::mem::take(&mut uptime)) {
            self.set_down(format!("{cause}, and is being restarted"));
            sleep(delay).await;
            match self.relaunch().await {
                Ok(Some(process)) => return Ok(process),
                Ok(None) => return Err(CHANGED.into()),
                Err(fault) => cause = fault,
            }
        }
        Err(format!("{cause}, and has been restarted too often").into())
    }

    /// Starts the plugin again. Returns `None` if its executable or its manifest has changed since runs were checked
    /// against it.
    async fn relaunch(&self) -> Result<Option<Process>, Unavailable> {
        if distribution_digest(&self.plugin.found.path).await? != self.plugin.description.distribution_digest {
            return Ok(None);
        }
        let is_same = |manifest| Ok(Offer::of(&manifest).is_ok_and(|offer| offer == self.plugin.offer));
        let (process, is_same) = introduce(&self.plugin.found, &self.plugin.settings, is_same).await?;
        if is_same {
            return Ok(Some(process));
        }
        process.stop().await;
        Ok(None)
    }

    fn set_down(&self, why: String) {
        self.say(&why);
        self.set(Err(why.into()));
    }

    fn set(&self, current: Result<Endpoint, Unavailable>) {
        self.instance.0.send_replace(Some(current));
    }

    fn say(&self, remark: &str) {
        (self.plugin.settings.log)(format!("plugin {}: {remark}", self.plugin.found.name));
    }
}
