//! `--signal` and `--signal-as-*`: answers to a local run's gates, given in advance.

use clap::Args;
use flowstate_cel::json::{self, Numbers};
use flowstate_cel::{Map, Value};
use flowstate_engine::{Delivery, Identity, Sender};

use super::identity::claims;
use super::{parse_json, split_pair};
use crate::failure::{Failure, Outcome};

#[derive(Args)]
#[command(next_help_heading = "Signals")]
pub(crate) struct Signals {
    /// Answer a gate in advance with a JSON object; repeat for more
    ///
    /// Signals are queued before the first step, so a gate finds its answer whenever it opens. The step reads
    /// the object as `payload`. `NAME=` sends an empty one.
    #[arg(long, value_name = "NAME=JSON")]
    signal: Vec<String>,

    /// Who sends the signals, for a workflow with a `signals:` policy
    #[arg(long, value_name = "SUBJECT")]
    signal_as_subject: Option<String>,

    /// Who vouches for the sender; goes with --signal-as-subject
    #[arg(long, value_name = "ISSUER")]
    signal_as_issuer: Option<String>,

    /// The sender's tenant
    #[arg(long, value_name = "NAME")]
    signal_as_namespace: Option<String>,

    /// A claim of the sender; repeat for more
    #[arg(long, value_name = "KEY=VALUE")]
    signal_as_claim: Vec<String>,
}

impl Signals {
    /// The signals, in the order given.
    pub(crate) fn deliveries(&self) -> Outcome<Vec<Delivery>> {
        let sender = Sender::local(self.sender()?);
        let delivery = |argument: &String| {
            let (name, text) = split_pair("--signal", argument)?;
            Ok(Delivery {
                name: name.into(),
                payload: payload(name, text, &format!("--signal '{name}="))?,
                sender: sender.clone(),
                starts_run: false,
                id: String::new(),
            })
        };
        self.signal.iter().map(delivery).collect()
    }

    fn sender(&self) -> Outcome<Identity> {
        let sender = Identity {
            subject: self.signal_as_subject.clone().unwrap_or_default(),
            issuer: self.signal_as_issuer.clone().unwrap_or_default(),
            namespace: self.signal_as_namespace.clone().unwrap_or_default(),
            claims: claims("--signal-as-claim", &self.signal_as_claim)?,
            ..Identity::default()
        };
        if sender.subject.is_empty() != sender.issuer.is_empty() {
            return Err(Failure::new("--signal-as-subject and --signal-as-issuer name a sender together; give both"));
        }
        if self.signal.is_empty() && sender != Identity::default() {
            return Err(Failure::new(
                "--signal-as-* names a sender, but there is nothing to send; add --signal NAME=JSON",
            ));
        }
        Ok(sender)
    }
}

/// Reads the payload of signal `name`. `flag` is how an example of one begins.
pub(crate) fn payload(name: &str, text: &str, flag: &str) -> Outcome<Map> {
    if text.trim().is_empty() {
        return Ok(Map::default());
    }
    let fault = match parse_json(text).map(|document| json::from_json(&document, Numbers::Doubles)) {
        Ok(Value::Map(payload)) => return Ok(payload),
        Ok(_) => "it is JSON of another kind".into(),
        Err(fault) => fault,
    };
    Err(Failure::new(format!(
        "the payload of signal {name:?} is not a JSON object ({fault}); write it like {flag}{{\"approved\": true}}'"
    )))
}
