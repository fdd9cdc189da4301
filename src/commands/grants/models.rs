//! `flow model`.

use clap::{Args, Subcommand};
use flowstate_runtime::{KeyName, ModelEntry, Parsed};
use flowstate_tasks::grants::Rate;
use flowstate_tasks::llm::Api;
use flowstate_tasks::secrets::USER_SCHEME;
use url::Url;

use super::permissions::Listing;
use super::secret::read_value;
use crate::failure::{Failure, Outcome};
use crate::flags::Grantees;
use crate::terminal::{self, Safe, shell_word};

/// Name a language model for `llm` and `agent` steps
///
/// A workflow says only `model: NAME`, and sees neither the URL nor the key. Every process follows within a second.
#[derive(Args)]
pub(crate) struct Model {
    #[command(subcommand)]
    action: Action,
}

#[derive(Subcommand)]
enum Action {
    Add(Box<Add>),
    /// List the models of each profile
    List(Listing),
    /// Take a model away; its key stays
    Remove(Remove),
}

/// Add a model, or replace the one of that name
#[derive(Args)]
#[command(after_help = "Examples:
  flow model add fast --api chat --url http://127.0.0.1:11434/v1 --id llama3.2
  flow model add main --api anthropic --url https://api.anthropic.com --id MODEL --key ANTHROPIC_KEY
  flow model add gpt --api responses --url https://api.openai.com/v1 --id MODEL --key OPENAI_KEY --daily-tokens 2000000")]
struct Add {
    /// What workflows call it
    name: String,

    /// The protocol: chat (Ollama, llama.cpp and most others), responses (OpenAI) or anthropic
    #[arg(long)]
    api: Api,

    /// The server's base URL, as an SDK takes it
    #[arg(long)]
    url: Url,

    /// The server's own name for the model
    #[arg(long)]
    id: String,

    /// The name of the secret that holds its key, and not the key. On a terminal it asks for one that is not set
    #[arg(long, value_name = "SECRET")]
    key: Option<KeyName>,

    /// Let the URL's host resolve to an address on this machine or a private network
    #[arg(long)]
    private: bool,

    /// The most requests, across all runs, such as 5/s
    #[arg(long)]
    rate: Option<Rate>,

    /// The most tokens in a day, by UTC. Past that, durable runs wait for the next day
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..))]
    daily_tokens: Option<u32>,

    #[command(flatten)]
    grantees: Grantees,
}

#[derive(Args)]
struct Remove {
    /// Its name
    name: String,

    #[command(flatten)]
    grantees: Grantees,
}

impl Model {
    pub(crate) fn run(self) -> Outcome {
        match self.action {
            Action::Add(command) => command.run(),
            Action::List(listing) => listing.run("model"),
            Action::Remove(Remove { name, grantees }) => {
                let mut editor = grantees.config.edit()?;
                if grantees.profiles().iter().filter(|profile| editor.remove_model(profile, &name)).count() == 0 {
                    return Err(Failure::new(format!(
                        "there is no model {name:?} for {}; see `flow model list`",
                        grantees.listed()
                    )));
                }
                editor.save()?;
                terminal::answer(Safe(&format!("removed {name} for {}", grantees.listed())))
            }
        }
    }
}

impl Add {
    fn run(self) -> Outcome {
        let Self { name, api, url, id, key, private, rate, daily_tokens, grantees } = self;
        flowstate_runtime::check_name("a model", &name)?;
        let secret = key.as_ref().filter(|key| key.0.scheme == USER_SCHEME).map(|key| key.0.name.clone());
        if secret.as_ref().is_some_and(|name| {
            name.starts_with("sk-")
                || name.len() > 32 && !name.contains(['/', '.']) && name.contains(char::is_lowercase)
        }) {
            return Err(Failure::new(
                "--key takes a secret's name, such as OPENAI_KEY, and that looks like the key itself; nothing was kept",
            ));
        }
        let entry = ModelEntry {
            api: Parsed(api),
            url: Parsed(url),
            id,
            key: key.map(Parsed),
            private,
            rate: rate.map(Parsed),
            daily_tokens,
        };
        let host = entry.settings().host().map_err(|why| Failure::new(format!("cannot add {name}: {why}")))?;

        // Nobody waits for the configuration's lock while the key is typed.
        let config = grantees.config.edit()?.config().clone();
        let hosts_of = |profile, secret: &String| config.profile(profile).secrets.user.remove(secret);
        let profiles = grantees.profiles();
        let names = config.names();
        let unset = secret.as_ref().filter(|secret| names.iter().all(|profile| hosts_of(profile, secret).is_none()));
        let typed = unset
            .filter(|_| terminal::can_ask())
            .map(|secret| read_value(secret).map(|value| (secret, value)))
            .transpose()?;

        let mut editor = grantees.config.edit()?;
        profiles.iter().for_each(|profile| editor.add_model(profile, &name, &entry));
        if let Some((secret, value)) = &typed {
            editor.set_secret(&profiles, secret, value, std::slice::from_ref(&host))?;
        }
        editor.save()?;
        let is_bound =
            |profile, secret| hosts_of(profile, secret).is_some_and(|hosts| hosts.iter().any(|it| it.0.covers(&host)));
        if let Some(secret) =
            secret.as_ref().filter(|secret| typed.is_none() && !profiles.iter().all(|it| is_bound(it, secret)))
        {
            terminal::note(&format!("it needs its key: flow secret set {} --for {}", shell_word(secret), host.word()));
        }
        terminal::answer(format_args!(
            "added {name} for {}; to try it: flow task run llm --input model={name} --input prompt=Hello",
            grantees.listed()
        ))
    }
}
