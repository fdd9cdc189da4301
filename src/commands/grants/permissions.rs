//! `flow permissions`.

use clap::Args;
use flowstate_api::json::Document;
use flowstate_api::pb;
use flowstate_runtime::listed_run_grant;
use serde_json::json;

use crate::deployment::{Embedded, Purpose, insist_on_store};
use crate::failure::Outcome;
use crate::flags::{ConfigFlag, Format, Given, Output, StoreFlags};
use crate::terminal::{self, Safe, table};

/// List all that each profile is allowed, and every run that waits for a permission
#[derive(Args)]
pub(crate) struct Permissions {
    #[command(flatten)]
    output: Output,

    #[command(flatten)]
    config: ConfigFlag,

    #[command(flatten)]
    store: Given<StoreFlags>,
}

impl Permissions {
    pub(crate) fn run(self) -> Outcome {
        insist_on_store("permissions", &self.store)?;
        let mut grants = self.config.read()?.grants();
        Embedded::with(&self.store, Purpose::client()?, async |embedded| {
            let requests = embedded.store.open_requests(&embedded.tenant()).await?;
            grants.extend(embedded.store.run_grants().await?.into_iter().map(listed_run_grant));
            if self.output.format != Format::Text {
                let requests = requests
                    .iter()
                    .map(|it| json!({"workflowId": it.workflow_id, "request": Document::of(&it.request)}));
                return self
                    .output
                    .format
                    .print(&json!({"grants": documents(&grants), "requests": Vec::from_iter(requests)}));
            }
            show(&grants, Format::Text)?;
            requests.iter().try_for_each(|open| {
                let lines = terminal::request_lines(&open.workflow_id, &open.request, &embedded.flags);
                terminal::answer(format_args!("\n{}: {lines}", Safe(&open.workflow_id)))
            })
        })
    }
}

fn documents(grants: &[pb::Grant]) -> Vec<Document> {
    grants.iter().map(Document::of).collect()
}

fn show(grants: &[pb::Grant], format: Format) -> Outcome {
    match format {
        Format::Json => format.print(&documents(grants)),
        Format::Jsonl => documents(grants).iter().try_for_each(|grant| format.print(grant)),
        Format::Text if grants.is_empty() => Ok(()),
        Format::Text => {
            let rows = grants.iter().map(|it| [&*it.profile, &it.kind, &it.name, &it.detail]);
            let rows = [["PROFILE", "KIND", "NAME", ""]].into_iter().chain(rows).map(|row| row.map(String::from));
            terminal::answer(table("", &Vec::from_iter(rows)))
        }
    }
}

/// Lists the grants of one kind.
#[derive(Args)]
pub(super) struct Listing {
    #[command(flatten)]
    output: Output,

    #[command(flatten)]
    config: ConfigFlag,
}

impl Listing {
    pub(super) fn run(&self, kind: &str) -> Outcome {
        let mut grants = self.config.read()?.grants();
        grants.retain(|grant| grant.kind == kind);
        show(&grants, self.output.format)
    }
}
