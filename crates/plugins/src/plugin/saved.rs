//! Catalogs made from descriptions, to check Flowfiles against plugins that are not running here.

use flowstate_api::Refusal;
use flowstate_api::pb::plugin::TaskManifest;
use flowstate_api::{pb, quoted};
use flowstate_engine::catalog::CLAIMS_SCHEMA_VERSION;
use flowstate_engine::{Catalog, TaskSchema};

use super::{PluginError, schema};

/// The built-in tasks, and those of the plugins that `flow plugins -o json` described.
pub fn catalog_of_plugins(plugins: pb::PluginCatalog) -> Result<Catalog, PluginError> {
    if !plugins.plugins.is_empty() && plugins.claims_schema_version != CLAIMS_SCHEMA_VERSION {
        return Err(PluginError::Unusable(format!(
            "its claimsSchemaVersion is {}, and this release reads {CLAIMS_SCHEMA_VERSION}",
            plugins.claims_schema_version
        )));
    }
    let mut catalog = Catalog::builtin();
    for plugin in &plugins.plugins {
        for task in &plugin.tasks {
            catalog = catalog.with(task_of(plugin, task).map_err(|fault| PluginError::of(&plugin.name, fault))?);
        }
    }
    Ok(catalog.with_plugins(plugins))
}

/// The tasks of a deployment. Where it gives no descriptors, a task's inputs are left for the deployment to check.
pub fn catalog_of_deployment(described: pb::GetCatalogResponse) -> Result<Catalog, PluginError> {
    let mut catalog = catalog_of_plugins(described.plugins.into_option().unwrap_or_default())?;
    for task in &described.catalog.tasks {
        if catalog.task(&task.name).is_none() {
            catalog = catalog
                .with(schema::of(&task.name, &claims(task)).map_err(|refusal| PluginError::Unusable(refusal.0))?);
        }
    }
    Ok(described.catalog.absent.iter().fold(catalog, |catalog, (prefix, why)| catalog.without(prefix, why.clone())))
}

fn task_of(plugin: &pb::PluginDescription, task: &pb::TaskDescription) -> Result<TaskSchema, Refusal> {
    let own = task.name.strip_prefix(&format!("{}.", plugin.name)).unwrap_or(&task.name);
    if own.contains('.') {
        return Err(format!("the task {} is another plugin's", quoted(&task.name)).into());
    }
    let manifest = TaskManifest {
        input_descriptor: task.input_descriptor.clone(),
        input_message: task.input_message.clone(),
        output_descriptor: task.output_descriptor.clone(),
        output_message: task.output_message.clone(),
        ..claims(task)
    };
    schema::of(&format!("{}.{own}", plugin.name), &manifest)
}

fn claims(task: &pb::TaskDescription) -> TaskManifest {
    TaskManifest {
        summary: task.summary.clone(),
        deferred_inputs: task.deferred_inputs.clone(),
        needs_scope: task.needs_scope,
        expression_inputs: task.expression_inputs.clone(),
        secret_inputs: task.secret_inputs.clone(),
        shapes_outputs: task.shapes_outputs,
        ..Default::default()
    }
}
