//! GetCatalog: everything that a workflow can use, or one task.

use flowstate_api::{Code, Status, pb, rules};
use flowstate_tasks::Catalogs;

pub(crate) async fn describe(
    catalogs: &Catalogs,
    request: &pb::GetCatalogRequest,
) -> Result<pb::GetCatalogResponse, Status> {
    rules::check(request)?;
    let catalog = if request.task.is_empty() { catalogs.whole().await } else { catalogs.for_request(request).await };
    let mut described = catalog.describe();
    let mut plugins = catalog.plugins().cloned().unwrap_or_default();
    plugins.claims_schema_version = described.claims_schema_version;
    if !request.task.is_empty() {
        if catalog.task(&request.task).is_none() {
            let message = format!("there is no task named {:?}; {}", request.task, catalog.advice(&request.task));
            return Err(Status::new(Code::NotFound, message));
        }
        described.tasks.retain(|task| task.name == request.task);
        described.cel_functions.clear();
        plugins.plugins.iter_mut().for_each(|plugin| plugin.tasks.retain(|task| task.name == request.task));
        plugins.plugins.retain(|plugin| !plugin.tasks.is_empty());
    }
    Ok(pb::GetCatalogResponse { catalog: described.into(), plugins: plugins.into() })
}
