//! `--as-*`: who starts a run.

use std::collections::BTreeMap;

use clap::Args;
use flowstate_engine::Identity;

use super::split_pair;
use crate::failure::Outcome;

#[derive(Args)]
#[command(next_help_heading = "Identity (seen by `run.identity` and by policy rules; nothing verifies it)")]
pub(crate) struct IdentityFlags {
    /// Who starts the run
    #[arg(long, value_name = "SUBJECT", default_value_t = Identity::local().subject)]
    as_subject: String,

    /// Who vouches for that subject
    #[arg(long, value_name = "ISSUER", default_value_t = Identity::local().issuer)]
    as_issuer: String,

    /// The tenant
    #[arg(long, value_name = "NAME")]
    as_namespace: Option<String>,

    /// The deployment
    #[arg(long, value_name = "NAME", default_value_t = Identity::local().deployment)]
    as_deployment: String,

    /// A claim; repeat for more
    #[arg(long, value_name = "KEY=VALUE")]
    as_claim: Vec<String>,
}

impl IdentityFlags {
    pub(crate) fn identity(&self) -> Outcome<Identity> {
        Ok(Identity {
            subject: self.as_subject.clone(),
            issuer: self.as_issuer.clone(),
            namespace: self.as_namespace.clone().unwrap_or_default(),
            deployment: self.as_deployment.clone(),
            claims: claims("--as-claim", &self.as_claim)?,
            json_claims: BTreeMap::new(),
        })
    }
}

pub(super) fn claims(flag: &str, arguments: &[String]) -> Outcome<BTreeMap<String, String>> {
    arguments.iter().map(|argument| split_pair(flag, argument).map(|(key, value)| (key.into(), value.into()))).collect()
}
