//! `flow token`.

use std::collections::BTreeMap;
use std::time::Duration;

use clap::{Args, Subcommand};
use flowstate_backend::Tenant;
use flowstate_runtime::{Claim, NewToken, TeamToken};
use flowstate_service::CallerRole;
use serde_json::json;

use crate::failure::{Failure, Outcome};
use crate::flags::{ConfigFlag, Format, Output, positive_duration, split_pair, tenant};
use crate::terminal::{self, Safe, table};

/// Create, list and revoke the tokens that a `flow server` on this machine accepts
///
/// With them, a team needs no identity provider. A running server follows each change at once.
#[derive(Args)]
pub(crate) struct Token {
    #[command(subcommand)]
    action: Action,
}

#[derive(Subcommand)]
enum Action {
    Create(Create),
    /// List who has a token, without the tokens
    List(List),
    /// End somebody's token
    Revoke(Revoke),
}

/// Create a token and print it. It cannot be shown again
#[derive(Args)]
#[command(after_help = "Examples:
  flow token create controller --role approver --claim team=finance
  flow token create deploys --tenant shop --expires 30d > deploys.token")]
struct Create {
    /// Whose it is. Workflows see this as `identity.subject`
    name: String,

    /// viewer (reads), approver (also answers gates), author (also runs and saves) or operator (also changes settings)
    /// [default: author]
    #[arg(long)]
    role: Option<CallerRole>,

    /// What policies can ask about its holder; repeat for more. KEY[]=VALUE adds to a list
    #[arg(long, value_name = "KEY=VALUE")]
    claim: Vec<String>,

    /// The tenant whose runs it reaches
    #[arg(long, value_name = "NAME", value_parser = tenant)]
    tenant: Option<Tenant>,

    /// How long it works
    #[arg(long, value_name = "DURATION", default_value = "90d", value_parser = positive_duration)]
    expires: Duration,

    #[command(flatten)]
    config: ConfigFlag,
}

#[derive(Args)]
struct List {
    #[command(flatten)]
    output: Output,

    #[command(flatten)]
    config: ConfigFlag,
}

#[derive(Args)]
struct Revoke {
    /// The name that it was created with
    name: String,

    #[command(flatten)]
    config: ConfigFlag,
}

impl Token {
    pub(crate) fn run(self) -> Outcome {
        match self.action {
            Action::Create(command) => command.run(),
            Action::List(command) => command.run(),
            Action::Revoke(Revoke { name, config }) => {
                config.edit()?.revoke_token(&name)?;
                terminal::answer(Safe(&format!("revoked the token of {name}")))
            }
        }
    }
}

impl Create {
    fn run(self) -> Outcome {
        let claims = self.claims()?;
        // Somebody who writes `--claim role=viewer` means to limit the token, and a claim limits nothing.
        if let (None, Some(Claim::Text(role))) = (self.role, claims.get("role"))
            && role.parse::<CallerRole>().is_ok()
        {
            return Err(Failure::new(format!("a claim does not set what a token may do; add --role {role}")));
        }
        let role = self.role.unwrap_or_default();
        let tenant = self.tenant.unwrap_or_default().0;
        let new = NewToken { name: self.name.clone(), role, tenant, life: self.expires, claims };
        let (token, expires) = self.config.edit()?.create_token(new)?;
        terminal::answer(token)?;
        terminal::note(&format!("{} has the role {role} until {expires}. The token cannot be shown again", self.name));
        Ok(())
    }

    fn claims(&self) -> Outcome<BTreeMap<String, Claim>> {
        let mut claims = BTreeMap::new();
        for pair in &self.claim {
            let (written, value) = split_pair("--claim", pair)?;
            let (key, is_list) = written.strip_suffix("[]").map_or((written, false), |key| (key, true));
            match claims.get_mut(key) {
                None if is_list => drop(claims.insert(key.to_owned(), Claim::List(vec![value.into()]))),
                None => drop(claims.insert(key.to_owned(), Claim::Text(value.into()))),
                Some(Claim::List(items)) if is_list => items.push(value.into()),
                Some(_) => {
                    let remedy = format!("for a list, write each as --claim '{key}[]=VALUE'");
                    return Err(Failure::new(format!("--claim gives {key} twice; {remedy}")));
                }
            }
        }
        Ok(claims)
    }
}

impl List {
    fn run(self) -> Outcome {
        let all = self.config.read()?.token_file().read()?;
        let document = |(name, token): (&String, &TeamToken)| {
            json!({
                "name": name,
                "role": token.role.0.as_str(),
                "tenant": token.tenant,
                "expires": token.expires.0.to_string(),
                "expired": token.has_expired(),
                "claims": token.claims,
            })
        };
        let row = |(name, token): (&String, &TeamToken)| {
            let expires = format!("{}{}", token.expires.0, if token.has_expired() { " (expired)" } else { "" });
            let claims = Vec::from_iter(token.claims.iter().map(|(key, claim)| match claim {
                Claim::Text(text) => format!("{key}={text}"),
                Claim::List(items) => format!("{key}=[{}]", items.join(",")),
            }));
            [name.clone(), token.role.0.to_string(), token.tenant.clone(), expires, claims.join(" ")]
        };
        match self.output.format {
            Format::Json => Format::Json.print(&Vec::from_iter(all.tokens.iter().map(document))),
            Format::Jsonl => all.tokens.iter().try_for_each(|token| Format::Jsonl.print(&document(token))),
            Format::Text if all.tokens.is_empty() => {
                terminal::note("there is no token; create one with `flow token create NAME`");
                Ok(())
            }
            Format::Text => {
                let head = ["NAME", "ROLE", "TENANT", "EXPIRES", "CLAIMS"].map(String::from);
                terminal::answer(table("", &Vec::from_iter([head].into_iter().chain(all.tokens.iter().map(row)))))
            }
        }
    }
}
