//! GetSteps and GetStep: a run, step by step.

use flowstate_api::{Code, Status, pb, time};
use flowstate_engine::Address;
use flowstate_rehearse::inspect;
use flowstate_yaml::{Document, Node};

use crate::durable::Durable;

/// How many of a run's latest log records are searched for those of one step.
const SEARCHED_LOGS: usize = 100_000;

impl Durable {
    pub(crate) async fn get_steps(&self, request: pb::GetStepsRequest) -> Result<pb::GetStepsResponse, Status> {
        let reading = self.read_journal(&request.workflow_id, &request.run_id).await?;
        let listed = reading.review(|review, reading, cancel| {
            let steps = inspect::steps(&review, &|| cancel.is_cancelled())?;
            Some(pb::GetStepsResponse { run_id: reading.run_id().into(), ..steps })
        });
        listed.await
    }

    pub(crate) async fn get_step(&self, request: pb::GetStepRequest) -> Result<pb::GetStepResponse, Status> {
        let pb::GetStepRequest { workflow_id, run_id, address, expression } = request;
        // The logs are read first, so that the journal knows every sensitive value that they could hold.
        let mut logs = self.backend.logs(&self.run_ref(&workflow_id, &run_id), SEARCHED_LOGS).await?;
        logs.retain(|record| record.address == address);
        let reading = self.read_for_debugging(&workflow_id, &run_id).await?;
        let source = self.backend.source(&reading.run).await?;
        let missing = Status::new(Code::NotFound, format!("run {workflow_id:?} has not come to a step at {address:?}"));
        let address = Address::from(address);
        let inspected = reading.review(move |review, _, cancel| {
            let step = inspect::step(&review, &address, &expression, &|| cancel.is_cancelled())?;
            Some(step.map(|mut step| {
                let redactor = review.end().redactor();
                for mut record in logs {
                    redactor.log(&mut record.message, &mut record.fields);
                    let written = time::from_timestamp(&record.time);
                    let nth = step.attempts.iter().rposition(|it| time::from_timestamp(&it.start_time) <= written);
                    step.attempts.get_mut(nth.unwrap_or(0)).into_iter().for_each(|it| it.logs.push(record.clone()));
                }
                if let Some((line, text)) = lines_of(&source, &address) {
                    step.source = redactor.text(text);
                    step.source_line = line.try_into().unwrap_or_default();
                }
                step
            }))
        });
        inspected.await?.ok_or(missing)
    }
}

/// The whole lines that hold a step, and the number of the first. A callee's step is stood for by its call.
fn lines_of<'a>(source: &'a str, address: &Address) -> Option<(usize, &'a str)> {
    let document = Document::parse(source);
    let mut lists = step_lists(&document.root);
    let mut found = None;
    for (part, id) in address.as_str().split('/').zip(address.step_ids()) {
        let step = lists.iter().flat_map(|list| *list).find(|step| step.get("id").and_then(Node::as_str) == Some(id));
        let Some(step) = step else { break };
        found = Some(step.span);
        lists = step_lists(step);
        // Two arms of a `switch` may each have a step of one id.
        if let Some((_, arm)) = part.split_once(['#', '?']) {
            lists = Vec::from_iter(arm.parse().map_or(lists.last(), |nth: usize| lists.get(nth)).copied());
        }
    }
    let span = found?;
    let start = source.get(..span.start)?.rfind('\n').map_or(0, |end| end + 1);
    let end = source.get(..span.end)?.trim_end().len().max(start);
    let end = source[end..].find(['\r', '\n']).map_or(source.len(), |rest| end + rest);
    Some((source[..start].matches('\n').count() + 1, &source[start..end]))
}

/// The lists of steps right inside a workflow or a step, in the order in which addresses number them.
fn step_lists(node: &Node) -> Vec<&[Node]> {
    let switch = node.get("switch");
    let branches = [node.get("parallel"), switch.and_then(|switch| switch.get("cases"))];
    let branches = branches.into_iter().flatten().filter_map(Node::as_list).flatten();
    let others = [switch.and_then(|switch| switch.get("default")), node.get("for_each"), node.get("loop")];
    let holders = node.get("steps").map(|_| node).into_iter().chain(branches).chain(others.into_iter().flatten());
    holders.map(|holder| holder.get("steps").unwrap_or(holder).as_list().unwrap_or_default()).collect()
}
