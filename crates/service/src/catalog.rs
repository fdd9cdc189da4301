//! GetCatalog: everything that a workflow can use, or one task.

use std::time::Duration;

use flowstate_api::{Code, Status, pb, rules};
use flowstate_tasks::Catalogs;

/// How long the whole catalog waits for a server that is starting. One that hangs must not outlast a client's patience.
const PATIENCE: Duration = Duration::from_secs(10);

pub(crate) async fn describe(
    catalogs: &Catalogs,
    request: &pb::GetCatalogRequest,
) -> Result<pb::GetCatalogResponse, Status> {
    rules::check(request)?;
    let catalog =
        if request.task.is_empty() { catalogs.within(PATIENCE).await } else { catalogs.for_request(request).await };
    let described = catalog.describe();
    let mut plugins = catalog.plugins().cloned().unwrap_or_default();
    plugins.claims_schema_version = described.claims_schema_version;
    let mut answer = pb::GetCatalogResponse { catalog: described.into(), plugins: plugins.into() };
    if request.task.is_empty() || keep_task(&mut answer, &request.task) {
        return Ok(answer);
    }
    let message = format!("there is no task named {:?}; {}", request.task, catalog.advice(&request.task));
    Err(Status::new(Code::NotFound, message))
}

/// Narrows a catalog to the task `name`, if it has one.
fn keep_task(answer: &mut pb::GetCatalogResponse, name: &str) -> bool {
    let catalog = answer.catalog.get_or_insert_default();
    let plugins = answer.plugins.get_or_insert_default();
    let has_task = catalog.tasks.iter().any(|task| task.name == name);
    if has_task {
        catalog.tasks.retain(|task| task.name == name);
        catalog.cel_functions.clear();
        plugins.plugins.iter_mut().for_each(|plugin| plugin.tasks.retain(|task| task.name == name));
        plugins.plugins.retain(|plugin| !plugin.tasks.is_empty());
    }
    has_task
}
