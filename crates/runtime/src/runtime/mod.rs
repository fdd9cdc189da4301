//! A running process: its profiles as they are now, and its store.

mod background;

use std::collections::BTreeMap;
use std::fmt;
use std::path::{Path, PathBuf};
use std::sync::{Arc, PoisonError, RwLock};

use flowstate_backend::FileWatch;
use flowstate_plugins::Log;
use flowstate_service::Service;
use flowstate_sqlite::{
    Actor, Config, ExecutorMode, LoadRights, Profile, Report, Rights, SERVER_PROFILE, Store, is_named_profile,
};
use flowstate_tasks::secrets::Providers;
use flowstate_tasks::{Live, Tasks, Unavailable};
use flowstate_yaml::Problem;
use tokio::sync::{Mutex, watch};
use tokio_util::sync::{CancellationToken, DropGuard};

use self::background::{follow_edits, release_granted};
use crate::children::Children;
use crate::files::{Files, POLICY_FILE};
use crate::load::{Loaded, Loader};
use crate::profiles::Spec;
use crate::{Error, Permissions, ProfileName, Role, Selection};

/// How to start a process.
pub struct Options {
    /// What it is for.
    pub role: Role,
    /// The profile that it accepts work under.
    pub profile: Selection,
    /// The configuration file, if it is not [the default one](crate::default_config_path).
    pub config: Option<PathBuf>,
    /// The advice that ends an egress denial under a profile that has no network and takes no grants.
    pub egress_remedy: &'static str,
    /// Hears about the files, now and as they are edited. It must not block.
    pub on_notice: Arc<dyn Fn(Notice) + Send + Sync>,
    /// Hears what plugins and MCP servers write.
    pub child_log: Log,
}

/// Something about the files that a process's profiles come from.
#[derive(Debug)]
pub enum Notice {
    /// A file probably does not mean what it says. It is used as it is written.
    Warning {
        /// The file.
        path: PathBuf,
        /// What is odd, and where.
        problem: Problem,
    },
    /// The process was asked for a profile that the configuration file lacks, and that so permits nothing.
    UnknownProfile(ProfileName),
    /// An edit has taken effect.
    Reloaded,
    /// An edit cannot be used, so the permissions stay as they were.
    BrokenEdit(Error),
}

impl fmt::Display for Notice {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Warning { path, problem } => {
                write!(f, "{}:{}: {}", path.display(), problem.position, problem.message)
            }
            Self::UnknownProfile(name) => {
                write!(f, "the configuration file has no [profiles.{name}], so that profile permits nothing")
            }
            Self::Reloaded => f.write_str("the permissions were edited, and new attempts use them"),
            Self::BrokenEdit(error) => write!(f, "the permissions stay as they were until this is mended: {error}"),
        }
    }
}

/// How a process uses the embedded store.
pub struct StoreOptions {
    /// The file.
    pub path: PathBuf,
    /// Which of its profiles' runs it executes.
    pub mode: ExecutorMode,
    /// The command that executes what this process accepts, for notices to quote.
    pub worker_command: String,
    /// The same for the command that starts the service.
    pub service_command: String,
    /// Hears what happens in the background. It must not block.
    pub report: Arc<dyn Fn(Report) + Send + Sync>,
}

/// The profiles of a process. It follows edits of their files until it is stopped or its last clone is dropped.
#[derive(Clone)]
pub struct Runtime {
    /// The profile that it accepts work under, and then the others that it executes.
    names: Arc<[String]>,
    /// Which of `names` it accepts work under. It is the first, except at the console.
    own: usize,
    actor: Actor,
    profiles: Arc<RwLock<Profiles>>,
    loader: Arc<Mutex<Loader>>,
    retention: watch::Receiver<Option<crate::retention::Retention>>,
    stopped: CancellationToken,
    _stop_on_drop: Arc<DropGuard>,
}

/// What one reading of the files gave.
struct Profiles {
    own: Vec<Loaded>,
    /// The tasks of other rights, which keep their connections until the next edit.
    derived: BTreeMap<Rights, Tasks>,
    /// Tells of each edit.
    edits: watch::Sender<()>,
}

impl Runtime {
    /// Reads the configuration and every file that it names, and starts the plugins.
    pub async fn start(options: Options) -> Result<Self, Error> {
        let Options { role, profile, config, egress_remedy, on_notice, child_log } = options;
        let (retention, watched_retention) = watch::channel(None);
        let mut loader = Loader {
            needs_retention: role != Role::Terminal && !matches!(profile, Selection::Program { .. }),
            retention,
            specs: Spec::all(role, profile),
            config_path: config,
            starts_servers: !matches!(role, Role::Terminal | Role::Service),
            config: None,
            others: BTreeMap::new(),
            egress_remedy,
            on_notice,
            files: Files::default(),
            watch: FileWatch::new([]),
            children: Children::new(child_log),
        };
        let profiles = match loader.load_all().await {
            Ok(own) => {
                Arc::new(RwLock::new(Profiles { own, derived: BTreeMap::new(), edits: watch::Sender::default() }))
            }
            Err(error) => {
                loader.children.stop_all().await;
                return Err(error);
            }
        };
        let mut names = Vec::from_iter(loader.specs.iter().map(|spec| spec.name.clone()));
        if let (None, Some(digest)) = (&loader.specs[0].section, loader.files.digest_of_pipes()) {
            names[0] += &format!(" {digest}");
        }
        let loader = Arc::new(Mutex::new(loader));
        let stopped = CancellationToken::new();
        tokio::spawn(follow_edits(loader.clone(), profiles.clone(), stopped.clone()));
        Ok(Self {
            names: names.into(),
            own: 0,
            actor: role.actor(),
            profiles,
            loader,
            retention: watched_retention,
            _stop_on_drop: stopped.clone().drop_guard().into(),
            stopped,
        })
    }

    /// The service's runtime as the person at its console has it, with the profile of a terminal.
    pub fn for_console(&self) -> Self {
        let terminal = Role::Terminal.default_profile().to_string();
        let own = self.names.iter().position(|name| *name == terminal).unwrap_or(self.own);
        Self { own, actor: Actor::Console, ..self.clone() }
    }

    /// The tasks of the profile that it accepts work under.
    pub fn tasks(&self) -> Live<Tasks> {
        self.tasks_of(self.own)
    }

    /// The same for local runs, whose `state` steps read the store at `path`, if there is one.
    pub fn local_tasks(&self, path: PathBuf) -> Live<Tasks> {
        let read = flowstate_sqlite::state_reader(path, self.names[self.own].clone());
        self.tasks().map(move |tasks| tasks.with_stored_state(read.clone()))
    }

    /// The permissions of that profile.
    pub fn permissions(&self) -> Permissions {
        self.read(|profiles| profiles[self.own].permissions.clone())
    }

    /// The secret providers of that profile, without its access rules. They are used to read the keys of webhooks.
    pub fn secret_providers(&self) -> Providers {
        self.read(|profiles| profiles[self.own].providers.clone())
    }

    /// Whether that profile has secret providers, and no rules on who may read what.
    pub fn has_unguarded_secrets(&self) -> bool {
        self.read(|profiles| profiles[self.own].has_unguarded_secrets)
    }

    /// The same of the `server` profile, if this process has it. Its runs then get no secret.
    pub fn has_unguarded_server_secrets(&self) -> bool {
        let server = self.names.iter().position(|name| name == SERVER_PROFILE);
        server.is_some_and(|index| self.read(|profiles| profiles[index].has_unguarded_secrets))
    }

    /// What the policy file at `path` held when the profiles were loaded. A pipe could not be read a second time.
    pub async fn file(&self, path: &Path) -> Result<Arc<[u8]>, Error> {
        let mut loader = self.loader.lock().await;
        let bytes = loader.files.bytes(POLICY_FILE, path);
        loader.files.register(&loader.watch);
        bytes
    }

    /// A service that checks Flowfiles against its tasks. It has no runs until it is given a back end.
    pub fn service(&self) -> Service {
        Service::new(self.tasks().map(|tasks| tasks.catalogs().clone()))
    }

    /// Opens the embedded store, and begins to execute what is due. Call it inside the Tokio runtime that is to run tasks.
    pub fn open_store(&self, options: StoreOptions) -> Result<Arc<Store>, Error> {
        let StoreOptions { path, mode, worker_command, service_command, report } = options;
        let runtime = self.clone();
        let load_rights: LoadRights = Arc::new(move |rights| Box::pin(runtime.clone().tasks_for(rights)));
        let profile = |index: usize| Profile { name: self.names[index].clone(), tasks: self.tasks_of(index) };
        let also_executes = (0..self.names.len()).filter(|&index| index != self.own).map(profile).collect();
        let store = Store::open(Config {
            path,
            profile: profile(self.own),
            also_executes,
            worker_command,
            service_command,
            actor: self.actor,
            load_rights,
            mode,
            report: report.clone(),
        });
        let store = Arc::new(store.map_err(Error::NoThread)?);
        if mode != ExecutorMode::None && self.read(|profiles| profiles.iter().any(|it| it.tasks.waits_for_grants())) {
            let edits = self.profiles.read().unwrap_or_else(PoisonError::into_inner).edits.subscribe();
            tokio::spawn(release_granted(Arc::downgrade(&store), store.commits(), edits));
        }
        if mode == ExecutorMode::All {
            tokio::spawn(crate::retention::enforce(Arc::downgrade(&store), self.retention.clone(), report));
        }
        Ok(store)
    }

    /// Stops the plugins and the MCP servers.
    pub async fn stop(&self) {
        self.stopped.cancel();
        self.loader.lock().await.children.stop_all().await;
    }

    /// The secret providers of a named profile, without its access rules.
    pub async fn secret_providers_of(&self, profile: &str) -> Result<Providers, Unavailable> {
        Ok(self.loaded(profile, &mut *self.loader.lock().await).await?.providers)
    }

    fn tasks_of(&self, index: usize) -> Live<Tasks> {
        let runtime = self.clone();
        Live::new(move || runtime.read(|profiles| profiles[index].tasks.clone()))
    }

    async fn tasks_for(self, rights: Rights) -> Result<Tasks, Unavailable> {
        if let Some(tasks) = self.profiles.read().unwrap_or_else(PoisonError::into_inner).derived.get(&rights) {
            return Ok(tasks.clone());
        }
        // Held to the end, so that no edit comes between loading these tasks and keeping them.
        let mut loader = self.loader.lock().await;
        let mut tasks = self.loaded(&rights.profile, &mut loader).await?.tasks;
        if let Some(other) = &rights.limited_by {
            tasks = tasks.limited_by(self.loaded(other, &mut loader).await?.tasks);
        }
        Ok(self.profiles.write().unwrap_or_else(PoisonError::into_inner).derived.entry(rights).or_insert(tasks).clone())
    }

    async fn loaded(&self, profile: &str, loader: &mut Loader) -> Result<Loaded, Unavailable> {
        if let Some(index) = self.names.iter().position(|name| name == profile) {
            return Ok(self.read(|profiles| profiles[index].clone()));
        }
        let name =
            profile.parse().ok().filter(|_| is_named_profile(profile)).ok_or("it is not in the configuration file")?;
        let loaded = loader.other(name).await;
        loader.files.register(&loader.watch);
        loaded.map_err(|error| error.to_string().into())
    }

    fn read<T>(&self, read: impl FnOnce(&[Loaded]) -> T) -> T {
        read(&self.profiles.read().unwrap_or_else(PoisonError::into_inner).own)
    }
}
