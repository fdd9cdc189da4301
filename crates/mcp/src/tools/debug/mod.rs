//! `flowstate_debug`: plays a debugger script against one test case, or against a replay of a durable run.

mod account;
mod real_run;

use flowstate_api::Refusal;
use flowstate_api::pb;
use flowstate_rehearse::debug::{DebuggedCase, MAX_COMMAND_BYTES, Played, Transcript, case_names, play};
use flowstate_rehearse::testing::{self, SUBMITTED, Suite};
use flowstate_tasks::Catalogs;
use serde::Deserialize;
use tokio_util::sync::CancellationToken;

use self::account::Account;
use super::test::{Submission, uninterrupted};
use super::{Outcome, Tool};
use crate::docs::offer::Offer;
use crate::settings::ToolSettings;
use crate::size::bound::Bound;
use crate::tool::arguments::{Form, Parameter};
use crate::{Call, Declaration};

pub(super) const NAME: &str = "flowstate_debug";
const MAX_COMMANDS: usize = 100;

const OPENING: &str = "\
Step through a case that failed in flowstate_test. One call is one session: the run is held before its first step, \
`commands` drive it, then it runs to its end. No task really runs.";

const DESCRIPTION: &str = "\
Commands:
step | next (over a container) | finish (out of it) | continue | back (to the previous step)
until <step> | break <step> [if <cel>] | delete <step> | breakpoints
inspect <cel> | scope | info | backtrace | complete <text> | help | quit (fails the case)
<step> is an id, or an address such as `each[2]/fetch`.

`inspect` takes CEL without `${}`. A failure is held once more at the end, so start with \
[\"continue\", \"inspect steps\"]. To go on, extend the answer's `script` and send it again.";

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Arguments {
    #[serde(flatten)]
    submission: Submission,
    commands: Vec<String>,
    case: String,
    workflow_id: String,
    run_id: String,
}

impl Declaration {
    /// The declaration of `flowstate_debug`, for a handler of your own.
    pub fn debug() -> Self {
        declaration("Debug a test case", OPENING, Submission::parameters())
    }

    /// The declaration of `flowstate_debug` on a server that has durable runs, where it also takes `workflowId`.
    pub fn debug_with_runs() -> Self {
        let of_case = Submission::parameters().into_iter().map(Parameter::made_optional);
        declaration("Debug a test case or a run", real_run::OPENING, of_case.chain(real_run::parameters()).collect())
    }
}

fn declaration(title: &str, opening: &str, mut parameters: Vec<Parameter>) -> Declaration {
    parameters.extend([
        Parameter::required("commands", Form::List(Box::new(Form::Text)), "Up to 100."),
        Parameter::optional("case", Form::Text, "Its name, if `tests` has several."),
    ]);
    let manner = pb::Tool { title: title.into(), read_only: true, idempotent: true, ..Default::default() };
    Declaration::built_in(NAME, format!("{opening}\n\n{DESCRIPTION}"), manner, parameters)
}

pub(super) fn tool(settings: &ToolSettings, offer: &Offer) -> Tool {
    // If the server offers `flowstate_export_test`, it can read journals, and so can debug durable runs too.
    let declaration =
        if offer.has("flowstate_export_test") { Declaration::debug_with_runs() } else { Declaration::debug() };
    let tasks = settings.tasks.clone();
    let tool = Tool::new(declaration.or_saved(offer, &["workflow", "tests"]), async move |arguments, call| {
        answer(tasks.get().catalogs(), arguments, call).await
    });
    tool.with_test_timeout(settings.test_timeout)
}

async fn answer(catalogs: &Catalogs, arguments: Arguments, call: Call) -> Outcome {
    let Arguments { mut submission, commands, case, workflow_id, run_id } = arguments;
    check_commands(&commands)?;
    if !workflow_id.is_empty() || !run_id.is_empty() {
        if !submission.is_empty() || !case.is_empty() {
            return Err("give either `workflowId`, for a durable run, or `source` and `tests`, for a test case".into());
        }
        return real_run::answer(workflow_id, run_id, commands, &call).await;
    }
    submission.fill_in(&call).await?;
    let catalog = submission.catalog(catalogs).await;
    let account = match submission.load(&catalog)? {
        Err(refused) => Ok(Account::of_no_session(refused.to_report(SUBMITTED))),
        Ok(suite) => debug(&only(suite, &case)?, &commands, call.bound.aimed(), call.cancel.clone()),
    };
    uninterrupted(&call)?;
    Ok(call.bound.aimed().fit(account?))
}

fn debug(suite: &Suite, commands: &[String], bound: Bound, cancel: CancellationToken) -> Result<Account, Refusal> {
    let Some(case) = suite.cases().first().and_then(DebuggedCase::start) else {
        return Ok(Account::of_no_session(
            suite.run(&testing::TestOptions { cancel, ..Default::default() }, drop).report,
        ));
    };
    let played = play(case, commands, Transcript::new(bound.transcript_bytes()), || cancel.is_cancelled());
    let Played { transcript, script, debuggee } = played.ok_or("the session was cut short")?;
    Ok(Account::new(transcript, script, debuggee.into_report(suite)))
}

fn check_commands(commands: &[String]) -> Result<(), Refusal> {
    let count = commands.len();
    let bytes = commands.iter().map(String::len).sum::<usize>();
    if count == 0 {
        return Err(r#"`commands` is empty; ["continue"] shows what each step does"#.into());
    }
    if count > MAX_COMMANDS {
        return Err(format!(
            "`commands` holds {count}, over the limit of {MAX_COMMANDS}; `until` and `break` go far in one"
        )
        .into());
    }
    if bytes > MAX_COMMAND_BYTES {
        return Err(
            format!("`commands` holds {bytes} bytes, over the limit of {MAX_COMMAND_BYTES}; shorten them").into()
        );
    }
    match commands.iter().position(|command| command.contains(['\n', '\r'])) {
        Some(index) => {
            Err(format!("`commands[{index}]` has a line break; give each command as one line of its own").into())
        }
        None => Ok(()),
    }
}

/// `suite` with just the case called `name`. With no name, it must have just one.
fn only(mut suite: Suite, name: &str) -> Result<Suite, Refusal> {
    let names = case_names(&suite);
    suite.select(|case| name.is_empty() || case.name() == name);
    match suite.cases().len() {
        1 => Ok(suite),
        0 => Err(format!("no case has the name given in `case`; choose from {names}").into()),
        count if name.is_empty() => Err(format!("`tests` has {count} cases; name one in `case`: {names}").into()),
        count => {
            Err(format!("{count} cases have the name given in `case`; give the one to debug a name of its own").into())
        }
    }
}
