//! Checks the plugins that a workflow requires, and records in the workflow which plugins it was accepted with.

use std::sync::Arc;

use flowstate_api::Refusal;
use flowstate_api::pb;
use flowstate_api::pb::node::Kind;

use super::Catalog;
use crate::{ErrorKind, TaskError};

impl Catalog {
    /// Records which plugins were looked for and found. Their tasks are added with [`Catalog::with`].
    #[must_use]
    pub fn with_plugins(self, plugins: pb::PluginCatalog) -> Self {
        Self { plugins: Some(Arc::new(plugins)), ..self }
    }

    /// The plugins, if any were looked for.
    pub fn plugins(&self) -> Option<&pb::PluginCatalog> {
        self.plugins.as_deref()
    }

    /// The plugin `name`, if it has the major version of `minimum` and is no older.
    pub fn plugin(&self, name: &str, minimum: &str) -> Result<pb::ResolvedPlugin, Refusal> {
        let refuse = |fault: &str| {
            Refusal(format!("the workflow needs the plugin {name:?} at {minimum} or a later minor version, {fault}"))
        };
        let plugin = self
            .installed(name)
            .ok_or_else(|| refuse("which is not loaded; the operator must name its plugin directory"))?;
        match (Version::parse(&plugin.version), Version::parse(minimum)) {
            (Some(found), Some(least)) if found.numbers[0] == least.numbers[0] && found >= least => Ok(plugin),
            _ => Err(refuse(&format!("and the one loaded is {:?}; change one of the two", plugin.version))),
        }
    }

    /// Checks that this catalog has the plugins that `workflow` and its callees require. It then overwrites their
    /// resolved plugins and their tasks' claims with this catalog's. Returns whether the resolved plugins were already
    /// the same.
    pub fn admit(&self, workflow: &mut pb::Workflow) -> Result<bool, Refusal> {
        let required = workflow.plugin_requirements.iter();
        let resolved: Vec<_> =
            required.map(|plugin| self.plugin(&plugin.name, &plugin.minimum_version)).collect::<Result<_, _>>()?;
        let is_same = resolved == workflow.resolved_plugins;
        workflow.resolved_plugins = resolved;
        Ok(self.admit_steps(&mut workflow.steps)? && is_same)
    }

    /// Checks that the plugin which a run recorded is the one that is here.
    pub fn check_contract(&self, recorded: &pb::ResolvedPlugin) -> Result<(), TaskError> {
        let found = match self.installed(&recorded.name) {
            Some(here) if here == *recorded => return Ok(()),
            Some(here) if here.version != recorded.version => format!("has version {:?}", here.version),
            Some(here) if here.distribution_digest != recorded.distribution_digest => {
                format!("has another build of it, {}", here.distribution_digest)
            }
            Some(_) => "has one that describes its tasks differently".into(),
            None => "does not have it".into(),
        };
        let cause = format!(
            "the run is held to the plugin {:?} at {:?} ({}), and this worker {found}; start a new run",
            recorded.name, recorded.version, recorded.distribution_digest
        );
        Err(TaskError::new(ErrorKind::from(ErrorKind::PLUGIN_CONTRACT_MISMATCH), cause))
    }

    fn installed(&self, name: &str) -> Option<pb::ResolvedPlugin> {
        let plugins = self.plugins()?;
        let plugin = plugins.plugins.iter().find(|plugin| plugin.name == name)?;
        Some(pb::ResolvedPlugin {
            name: plugin.name.clone(),
            version: plugin.version.clone(),
            protocol_version: plugin.protocol_version,
            task_schema_digest: plugin.task_schema_digest.clone(),
            distribution_digest: plugin.distribution_digest.clone(),
            claims_digest: plugin.claims_digest.clone(),
            claims_schema_version: plugins.claims_schema_version,
        })
    }

    fn admit_steps(&self, nodes: &mut [pb::Node]) -> Result<bool, Refusal> {
        nodes.iter_mut().try_fold(true, |is_same, node| Ok(self.admit_step(node)? && is_same))
    }

    fn admit_step(&self, node: &mut pb::Node) -> Result<bool, Refusal> {
        if let Some(task) = node.undo.as_option_mut().and_then(|undo| undo.task.as_option_mut()) {
            self.record_claims(task);
        }
        let lists = match &mut node.kind {
            Some(Kind::Call(call)) => return call.workflow.as_option_mut().map_or(Ok(true), |it| self.admit(it)),
            Some(Kind::Task(task)) => {
                self.record_claims(task);
                Vec::new()
            }
            Some(Kind::ForEach(each)) => vec![&mut each.body],
            Some(Kind::Loop(looping)) => vec![&mut looping.body],
            Some(Kind::Parallel(parallel)) => parallel.branches.iter_mut().map(|branch| &mut branch.steps).collect(),
            Some(Kind::Switch(switch)) => {
                let pb::Switch { cases, default, .. } = &mut **switch;
                let default = default.as_option_mut().map(|default| &mut default.steps);
                cases.iter_mut().map(|case| &mut case.steps).chain(default).collect()
            }
            Some(Kind::Wait(_) | Kind::Value(_) | Kind::Fail(_)) | None => Vec::new(),
        };
        lists.into_iter().try_fold(true, |is_same, steps| Ok(self.admit_steps(steps)? && is_same))
    }

    /// Records in `task` what a plan must know of it. Built-in tasks are skipped, because every process knows them.
    fn record_claims(&self, task: &mut pb::Task) {
        let schema = self.task(&task.name).filter(|_| Self::builtin().task(&task.name).is_none());
        task.claims = schema.map(super::TaskSchema::claims).into();
    }
}

/// A semantic version, in its order. Pre-releases of one version are not told apart.
#[derive(PartialEq, PartialOrd)]
struct Version {
    numbers: [u64; 3],
    is_release: bool,
}

impl Version {
    fn parse(text: &str) -> Option<Self> {
        let text = text.strip_prefix('v').unwrap_or(text).split('+').next()?;
        let numbers: Option<Vec<_>> = text.split('-').next()?.split('.').map(|number| number.parse().ok()).collect();
        Some(Self { numbers: numbers?.try_into().ok()?, is_release: !text.contains('-') })
    }
}
