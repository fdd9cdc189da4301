//! What a profile lacks of what a workflow uses, and how a run's permissions differ from its profile's.

use std::collections::BTreeSet;
use std::sync::Arc;

use flowstate_api::pb;
use flowstate_engine::catalog::{LLM, TOOL};
use flowstate_engine::{Catalog, ErrorKind, Identity, Need, NeedKind, SecretRef, TaskError, TaskUse};
use url::Url;

use crate::Tasks;
use crate::grants::{Grantee, HostPattern};
use crate::secrets::{self, Providers, USER_SCHEME};

/// The most needs that one answer lists.
const MAX_NEEDS: usize = 64;

impl Tasks {
    /// Says that these are the tasks of a profile that takes grants, and has these secret providers.
    #[doc(hidden)]
    pub fn taking_grants(self, grantee: Arc<Grantee>, providers: Providers) -> Self {
        Self { grants: Some((grantee, providers.into())), ..self }
    }

    /// Tasks that may use only what both these and `other` may.
    #[doc(hidden)]
    pub fn limited_by(self, other: Self) -> Self {
        let egress = self.http.policy().clone().limited_by(other.http.policy().clone());
        let secrets = Arc::new(secrets::Shared(self.secrets.clone(), other.secrets.clone()));
        Self { secrets, limit: Some(other.into()), ..self }.with_egress(egress)
    }

    /// The same tasks, with the hosts that one run was granted.
    #[doc(hidden)]
    pub fn with_run_grants(self, granted: &[Need]) -> Self {
        if granted.is_empty() {
            return self;
        }
        let egress = self.http.policy().clone().with_run_grants(granted);
        self.with_egress(egress)
    }

    /// Whether a durable run waits for what these tasks lack.
    #[doc(hidden)]
    pub fn waits_for_grants(&self) -> bool {
        self.grantee().is_some()
    }

    /// What these tasks lack of `uses`, as far as a person can grant it.
    #[doc(hidden)]
    pub fn needs(&self, uses: &[TaskUse], identity: &Identity) -> Vec<pb::Need> {
        let mut needs = Vec::<pb::Need>::new();
        let mut add = |need: pb::Need| {
            let is_known = needs.iter().any(|it| (&it.name, &it.command) == (&need.name, &need.command));
            if !is_known && needs.len() < MAX_NEEDS {
                needs.push(need);
            }
        };
        for tasks in self.and_limit().filter(|tasks| tasks.waits_for_grants()) {
            for used in uses {
                tasks.lacked_host(used, identity).into_iter().for_each(|need| add(need.into()));
                let tool = used.name.iter().filter(|_| used.task == TOOL);
                for need in tool.chain(&used.tools).chain([&used.task]).filter_map(|task| tasks.lacked_server(task)) {
                    let note = "put the server's own command in place of COMMAND, or its URL in place of `-- COMMAND`";
                    add(pb::Need { note: note.into(), ..need.into() });
                }
                tasks.lacked_command(used).into_iter().chain(tasks.lacked_model(used)).for_each(&mut add);
            }
            let secrets = BTreeSet::from_iter(uses.iter().flat_map(|used| &used.secrets));
            secrets.into_iter().filter_map(|secret| tasks.lacked_secret(secret, uses)).for_each(&mut add);
        }
        needs
    }

    /// Whether another attempt would get past `need`.
    #[doc(hidden)]
    pub fn meets(&self, need: &Need) -> bool {
        if need.kind == NeedKind::Host {
            let grants = self.http.policy().and_limit().filter_map(|policy| policy.grants.as_ref());
            return grants.filter(|it| it.grantee.profile == need.profile).all(|it| it.meets(need));
        }
        self.and_limit().all(|tasks| match &tasks.grants {
            Some((grantee, _)) if grantee.profile != need.profile => true,
            Some(_) if need.kind == NeedKind::Tool => {
                tasks.catalogs.provider_of(&format!("{}.", need.name)).is_some() || tasks.has_plugin(&need.name)
            }
            Some(_) if need.kind == NeedKind::Model => tasks.models.contains_key(&need.name),
            Some(_) if let Some(call) = &need.call => !tasks.commands.lack(call, false),
            Some((_, providers)) => providers.user.as_ref().is_some_and(|user| user.hosts_of(&need.name).is_some()),
            None => true,
        })
    }

    /// Refuses a task whose server one of the profiles lacks, or has in another form.
    pub(crate) fn check_granted(&self, task: &str, is_of_plugin: bool) -> Result<(), TaskError> {
        if let Some(need) = self.and_limit().find_map(|tasks| tasks.lacked_server(task)).filter(|_| !is_of_plugin) {
            let cause = format!("unknown task {task:?}; the profile `{}` lacks {need}: {}", need.profile, need.command);
            return Err(TaskError { need: Some(need.into()), ..TaskError::new(ErrorKind::UnknownTask, cause) });
        }
        let Some(other) = self.limit.as_ref().filter(|_| Catalog::builtin().task(task).is_none()) else {
            return Ok(());
        };
        let is_shared = match (self.catalogs.provider_of(task), other.catalogs.provider_of(task)) {
            (Some(own), Some(others)) => Arc::ptr_eq(own, others),
            _ => {
                let same_plugins = self
                    .kept_alive
                    .as_ref()
                    .zip(other.kept_alive.as_ref())
                    .is_some_and(|(own, others)| Arc::ptr_eq(own, others));
                same_plugins && other.tasks.get(task).is_some()
            }
        };
        if is_shared {
            return Ok(());
        }
        let cause = format!(
            "the task {task:?} is not the same under the run's profile and under the saved workflow's; save it under the first"
        );
        Err(TaskError::new(ErrorKind::PolicyDenied, cause))
    }

    pub(crate) fn and_limit(&self) -> impl Iterator<Item = &Self> {
        std::iter::once(self).chain(self.limit.as_deref())
    }

    fn grantee(&self) -> Option<&Grantee> {
        self.grants.as_ref().map(|(grantee, _)| &**grantee).filter(|grantee| grantee.waits)
    }

    fn has_plugin(&self, name: &str) -> bool {
        self.catalog().plugins().is_some_and(|all| all.plugins.iter().any(|plugin| plugin.name == name))
    }

    fn lacked_server(&self, task: &str) -> Option<Need> {
        let (server, _) = task.split_once('.')?;
        Some(self.grantee().filter(|_| !self.catalogs.may_have(task) && !self.has_plugin(server))?.server(server))
    }

    fn lacked_command(&self, used: &TaskUse) -> Option<pb::Need> {
        let call = used.command.as_ref().filter(|call| self.commands.lack(call, used.has_more_arguments))?;
        let note = if call.dir.is_empty() { "put the directory that it runs in in place of DIR" } else { "" };
        Some(pb::Need { note: note.into(), ..self.grantee()?.command(call).into() })
    }

    /// The model, or else its key.
    fn lacked_model(&self, used: &TaskUse) -> Option<pb::Need> {
        let name = used.name.as_ref().filter(|_| used.task == LLM)?;
        let (grantee, providers) = self.grants.as_ref()?;
        let Some(model) = self.models.get(name) else {
            let known = Vec::from_iter(self.models.keys().map(String::as_str)).join(", ");
            let note = "API is chat, responses or anthropic; add `--key NAME` if it needs a key";
            let note =
                if known.is_empty() { note.into() } else { format!("{note}. The profile has the models {known}") };
            return Some(pb::Need { note, ..grantee.model(name).into() });
        };
        let key = model.settings.key.as_ref().filter(|key| key.scheme == USER_SCHEME)?;
        providers.user.as_ref()?.hosts_of(&key.name).is_none().then(|| grantee.secret(&key.name, [&model.host]).into())
    }

    fn lacked_host(&self, used: &TaskUse, identity: &Identity) -> Option<Need> {
        let url = Url::parse(used.url.as_ref().filter(|_| used.task == "http")?).ok()?;
        let method = used.method.as_deref().filter(|method| !method.is_empty()).unwrap_or("GET").to_ascii_uppercase();
        let need = *self.http.policy().judge_request(&url, &method, identity).err()?.need?;
        (used.method.is_some() || need.method.is_empty()).then_some(need)
    }

    fn lacked_secret(&self, secret: &SecretRef, uses: &[TaskUse]) -> Option<pb::Need> {
        let (grantee, providers) = self.grants.as_ref()?;
        if secret.scheme != USER_SCHEME {
            let note = format!(
                "this profile has no `{}:` secrets; write `user:{}` in the Flowfile",
                secret.scheme, secret.name
            );
            let need = pb::Need {
                name: secret.to_string(),
                command: String::new(),
                note,
                ..grantee.secret(&secret.name, []).into()
            };
            return (!providers.has(&secret.scheme)).then_some(need);
        }
        let using = Vec::from_iter(uses.iter().filter(|used| used.secrets.contains(secret)));
        let mut hosts = BTreeSet::from_iter(using.iter().filter_map(|used| HostPattern::of_url(used.url.as_ref()?)));
        let note = match providers.user.as_ref()?.hosts_of(&secret.name) {
            None if using.iter().any(|used| used.task == "http" && used.url.is_none()) => {
                "add `--for HOST` for each other host that it is sent to"
            }
            None => "",
            Some(bound) => {
                hosts.retain(|host| !bound.iter().any(|bound| bound.covers(host)));
                hosts.first()?;
                hosts.extend(bound.iter().cloned());
                "the secret is set, but not for every host that this workflow would send it to; check that it should go there"
            }
        };
        Some(pb::Need { note: note.into(), ..grantee.secret(&secret.name, &hosts).into() })
    }
}
