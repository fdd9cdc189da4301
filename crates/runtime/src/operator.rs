//! The methods of `OperatorService`: what only a person may do. Whoever serves them checks the caller and the field rules.

use std::fmt::Display;
use std::path::{Path, PathBuf};
use std::str::FromStr;
use std::sync::Arc;

use flowstate_api::pb::decide_request_request::Choice;
use flowstate_api::{Code, Status, pb};
use flowstate_backend::{Outbox, RunRef, Tenant, Topic};
use flowstate_engine::{Need, NeedKind};
use flowstate_plugins::mcp::{Server, name_part};
use flowstate_sqlite::Store;
use flowstate_tasks::TaskProvider;
use flowstate_tasks::grants::HostPattern;
use serde_json::json;

use crate::grants::{check_name, is_revoked_with, literal, parse_server, secret_name, secret_value};
use crate::notify::NewChannel;
use crate::{Config, Editor, Egress, Error, HostEntry, ModelEntry, Parsed, ProfileName, Role};

/// Changes the configuration, and decides the requests of one store's runs.
#[derive(Clone)]
pub struct Operator {
    /// The configuration file, unless it is the default one.
    pub config: Option<PathBuf>,
    /// None on Temporal.
    pub store: Option<Arc<Store>>,
    /// Where notifications wait.
    pub outboxes: Vec<Arc<dyn Outbox>>,
    /// Whose runs it decides for.
    pub tenant: Tenant,
    /// Set if it is the console of `flow server`.
    pub server: Option<ServerFacts>,
}

/// What the console of a server must know of it.
#[derive(Clone, Copy)]
pub struct ServerFacts {
    /// Whether it was started with access rules for secrets.
    pub has_secret_rules: bool,
}

impl Operator {
    /// The profiles that a grant is for unless it says otherwise: those whose runs this console starts and shows.
    fn usual_profiles(&self) -> Vec<ProfileName> {
        if self.server.is_some() { vec![Role::Server.default_profile()] } else { ProfileName::usual().into() }
    }

    fn profiles(&self, named: &[String]) -> Result<Vec<ProfileName>, Status> {
        if named.is_empty() { Ok(self.usual_profiles()) } else { all(named) }
    }

    /// Refuses a secret that would keep this server from starting again.
    fn check_secret_rules(&self, profiles: &[ProfileName]) -> Result<(), Status> {
        if self.server.is_none_or(|server| server.has_secret_rules)
            || !profiles.contains(&Role::Server.default_profile())
        {
            return Ok(());
        }
        let message = "a server runs anybody's workflows, so its secrets need rules; start it with an --auth-policy that has a `secrets:` section";
        Err(Status::new(Code::FailedPrecondition, message))
    }

    /// The `GetSettings` RPC.
    pub async fn get_settings(&self, _: pb::GetSettingsRequest) -> Result<pb::GetSettingsResponse, Status> {
        let config = Config::open(self.config.as_deref())?;
        let mut names = config.names();
        names.extend(self.usual_profiles());
        let mut grants = config.grants();
        let mut stuck = Vec::new();
        if let Some(store) = &self.store {
            grants.extend(store.run_grants().await?.into_iter().map(crate::listed_run_grant));
        }
        for outbox in &self.outboxes {
            stuck.extend(outbox.stuck_channels().await?);
        }
        Ok(pb::GetSettingsResponse {
            path: config.path.display().to_string(),
            profiles: names.iter().map(ProfileName::to_string).collect(),
            usual_profiles: self.usual_profiles().iter().map(ProfileName::to_string).collect(),
            grants,
            channels: config.channels()?.listed(),
            stuck,
            public_url: config.public_url().map(ToString::to_string).unwrap_or_default(),
            events: Topic::ALL.iter().map(Topic::to_string).collect(),
        })
    }

    /// The `AllowHost` RPC.
    pub async fn allow_host(&self, request: pb::AllowHostRequest) -> Result<pb::Changed, Status> {
        let profiles = self.profiles(&request.profiles)?;
        let host = one(&request.host)?;
        let methods = all(&request.methods)?;
        let entry = HostEntry {
            methods: (!methods.is_empty()).then(|| methods.into_iter().map(Parsed).collect()),
            rate: optional(&request.rate)?.map(Parsed),
            private: request.private,
        };
        self.change(move |editor| profiles.iter().try_for_each(|profile| editor.allow(profile, &host, &entry))).await
    }

    /// The `Revoke` RPC.
    pub async fn revoke(
        &self,
        pb::RevokeRequest { profiles, kind, name }: pb::RevokeRequest,
    ) -> Result<pb::Changed, Status> {
        let profiles = self.profiles(&profiles)?;
        let host = (kind == "host").then(|| one::<HostPattern>(&name)).transpose()?;
        let words = (kind == "command").then(|| one(&name)).transpose()?;
        let mut is_changed = false;
        if let Some((host, store)) = host.clone().zip(self.store.as_ref()) {
            is_changed = store.revoke_run_grants(is_revoked_with(profiles.clone(), vec![host])).await? > 0;
        }
        let missing = Status::new(Code::NotFound, format!("{name:?} was not granted, so nothing changed"));
        let edit = self.edit(move |mut editor| {
            if kind == "tools" {
                return editor.drop_server(&profiles, &name);
            }
            let mut had_it = kind == "secret" && editor.remove_secret(&profiles, &name)?;
            for profile in &profiles {
                if let (Some(_), Egress::Policy(path)) = (&host, editor.config().egress(profile)) {
                    let path = path.display();
                    return Err(Error::Unusable(format!(
                        "the profile `{profile}` takes its hosts from {path}; edit that"
                    )));
                }
                had_it |= host.as_ref().is_some_and(|host| editor.revoke(profile, host))
                    || words.as_ref().is_some_and(|words| editor.revoke_command(profile, words))
                    || kind == "model" && editor.remove_model(profile, &name);
            }
            editor.save().map(|()| had_it)
        });
        if edit.await? || is_changed { Ok(pb::Changed::default()) } else { Err(missing) }
    }

    /// The `DecideRequest` RPC.
    pub async fn decide_request(&self, request: pb::DecideRequestRequest) -> Result<pb::Changed, Status> {
        let pb::PendingPermission { kind, name, profile, method, private, command, .. } = (*request.request).clone();
        let kinds = [NeedKind::Host, NeedKind::Secret, NeedKind::Tool, NeedKind::Command, NeedKind::Model];
        let kind =
            kinds.into_iter().find(|it| it.as_str() == kind).ok_or_else(|| invalid("the request has no `kind`"))?;
        if kind != NeedKind::Host && request.choice != Choice::CHOICE_NO {
            return Err(invalid(format_args!("only a host can be granted so; to grant this: {command}")));
        }
        if request.choice == Choice::CHOICE_ALWAYS {
            let profile = one(&profile)?;
            let host = one(&name)?;
            let method = optional(&method)?;
            return self.change(move |editor| editor.widen(&profile, &host, method, private)).await;
        }
        let run = RunRef { tenant: self.tenant.clone(), workflow_id: request.workflow_id, run_id: None };
        let need = Need { kind, name, profile, method, is_private: private, command: String::new(), call: None };
        let store = self.store.as_ref().ok_or_else(|| run.missing())?;
        store.decide(&run, Some(vec![need]), request.choice == Choice::CHOICE_THIS_RUN).await?;
        Ok(pb::Changed::default())
    }

    /// The `SetSecret` RPC.
    pub async fn set_secret(&self, request: pb::SetSecretRequest) -> Result<pb::Changed, Status> {
        let profiles = if self.server.is_some() { self.profiles(&request.profiles)? } else { all(&request.profiles)? };
        self.check_secret_rules(&profiles)?;
        let hosts = all(&request.hosts)?;
        let keep = move |editor: &mut Editor| {
            let name = secret_name(request.name.trim())?;
            editor.keep_secret(&profiles, name, secret_value(&request.value)?, &hosts, false).map(drop)
        };
        self.change(keep).await
    }

    /// The `AddTools` RPC.
    pub async fn add_tools(&self, request: pb::AddToolsRequest) -> Result<pb::Changed, Status> {
        let profiles = self.profiles(&request.profiles)?;
        let name = name_part(request.name.trim());
        let mut entry = json!({"url": literal(request.url.trim()), "headers": {}});
        if !request.token.is_empty() {
            entry["headers"]["Authorization"] = literal(&format!("Bearer {}", request.token.trim()));
        }
        let refuse = |why: &dyn Display| invalid(format_args!("{name} was not added: {why}"));
        let server = parse_server(&name, &entry, Path::new("")).map_err(|problems| refuse(&problems))?;
        let mut server = server.ok_or_else(|| refuse(&"it names no server"))?;
        let entry = server.portable_entry().map_err(|why| refuse(&why))?;
        server.use_sign_ins(&Config::at(self.config.as_deref()).sign_ins());
        // A server that is reached by its URL writes nothing here.
        let server = Server::new(server, Arc::new(drop));
        let tasks = server.tasks().await;
        server.stop().await;
        let note = format!("It has {} tool(s).", tasks.map_err(|why| refuse(&why))?.names().count());
        self.change(move |editor| editor.add_server(&profiles, &name, entry)).await?;
        Ok(pb::Changed { note })
    }

    /// The `AddModel` RPC.
    pub async fn add_model(&self, request: pb::AddModelRequest) -> Result<pb::Changed, Status> {
        let pb::AddModelRequest { profiles, name, api, url, id, key, private, daily_tokens } = request;
        let profiles = self.profiles(&profiles)?;
        check_name("a model", &name)?;
        let secret = (!key.is_empty()).then(|| format!("models/{name}"));
        if secret.is_some() {
            self.check_secret_rules(&profiles)?;
        }
        let entry = ModelEntry {
            api: Parsed(one(&api)?),
            url: Parsed(one(&url)?),
            id,
            key: secret.as_deref().map(one).transpose()?.map(Parsed),
            private,
            rate: None,
            daily_tokens: Some(daily_tokens).filter(|&tokens| tokens > 0),
        };
        let host = entry.settings().host().map_err(|why| invalid(format_args!("cannot add {name}: {why}")))?;
        let add = move |editor: &mut Editor| {
            profiles.iter().for_each(|profile| editor.add_model(profile, &name, &entry));
            secret.map_or(Ok(()), |secret| editor.set_secret(&profiles, &secret, secret_value(&key)?, &[host]))
        };
        self.change(add).await
    }

    /// The `AddChannel` RPC.
    pub async fn add_channel(&self, request: pb::AddChannelRequest) -> Result<pb::AddChannelResponse, Status> {
        let channel = NewChannel {
            name: optional(&request.name)?,
            kind: one(&request.kind)?,
            url: request.url,
            topics: all(&request.events)?,
        };
        let signing_key = self.edit(move |editor| editor.add_channel(channel)).await?.unwrap_or_default();
        Ok(pb::AddChannelResponse { signing_key })
    }

    /// The `RemoveChannel` RPC.
    pub async fn remove_channel(&self, request: pb::ChannelRequest) -> Result<pb::Changed, Status> {
        self.change(move |editor| editor.remove_channel(&request.name)).await
    }

    /// The `TestChannel` RPC.
    pub async fn test_channel(&self, pb::ChannelRequest { name }: pb::ChannelRequest) -> Result<pb::Changed, Status> {
        let channels = Config::at(self.config.as_deref()).channels()?;
        let sent = channels.get(&name)?.test().await;
        sent.map_err(|why| Status::new(Code::FailedPrecondition, format!("the test did not reach {name}: {why}")))?;
        Ok(pb::Changed::default())
    }

    /// The `SetPublicUrl` RPC.
    pub async fn set_public_url(&self, request: pb::SetPublicUrlRequest) -> Result<pb::Changed, Status> {
        let url = optional(&request.url)?;
        let set = move |editor: &mut Editor| {
            editor.set_public_url(url.as_ref());
            Ok(())
        };
        self.change(set).await
    }

    /// Makes an edit, and saves it.
    async fn change(
        &self,
        edit: impl FnOnce(&mut Editor) -> Result<(), Error> + Send + 'static,
    ) -> Result<pb::Changed, Status> {
        self.edit(|mut editor| edit(&mut editor).and_then(|()| editor.save())).await?;
        Ok(pb::Changed::default())
    }

    async fn edit<T: Send + 'static>(
        &self,
        edit: impl FnOnce(Editor) -> Result<T, Error> + Send + 'static,
    ) -> Result<T, Status> {
        let config = self.config.clone();
        let edited = tokio::task::spawn_blocking(move || edit(Editor::open(config.as_deref())?)).await;
        Ok(edited.map_err(|panic| Status::new(Code::Internal, panic.to_string()))??)
    }
}

impl From<Error> for Status {
    fn from(error: Error) -> Self {
        Self::new(Code::FailedPrecondition, error.to_string())
    }
}

fn invalid(reason: impl Display) -> Status {
    Status::new(Code::InvalidArgument, reason.to_string())
}

fn one<T: FromStr<Err: Display>>(text: &str) -> Result<T, Status> {
    text.trim().parse().map_err(invalid)
}

fn optional<T: FromStr<Err: Display>>(text: &str) -> Result<Option<T>, Status> {
    (!text.trim().is_empty()).then(|| one(text)).transpose()
}

fn all<T: FromStr<Err: Display>>(texts: &[String]) -> Result<Vec<T>, Status> {
    texts.iter().map(|text| one(text)).collect()
}
