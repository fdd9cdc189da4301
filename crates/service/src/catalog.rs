//! GetCatalog: everything that a workflow can use, or one task.

use flowstate_api::{Code, Status, pb, rules};
use flowstate_cel::nearest;
use flowstate_engine::Catalog;

pub(crate) fn describe(catalog: &Catalog, request: &pb::GetCatalogRequest) -> Result<pb::GetCatalogResponse, Status> {
    rules::check(request)?;
    let mut described = catalog.describe();
    if !request.task.is_empty() {
        if catalog.task(&request.task).is_none() {
            return Err(unknown_task(&request.task, &described.tasks));
        }
        described.tasks.retain(|task| task.name == request.task);
        described.cel_functions.clear();
    }
    let plugins = pb::PluginCatalog { claims_schema_version: described.claims_schema_version, ..Default::default() };
    Ok(pb::GetCatalogResponse { catalog: described.into(), plugins: plugins.into() })
}

fn unknown_task(name: &str, tasks: &[pb::TaskDescription]) -> Status {
    let names: Vec<_> = tasks.iter().map(|task| task.name.as_str()).collect();
    let advice = match nearest(name, names.iter().copied()) {
        Some(near) => format!("did you mean {near:?}?"),
        None => format!("the tasks are {}", names.join(", ")),
    };
    Status::new(Code::NotFound, format!("there is no task named {name:?}; {advice}"))
}
