//! From the workflow in a request to the one that will run.

use std::collections::BTreeMap;
use std::sync::Arc;

use flowstate_api::{Status, pb};

use flowstate_tasks::Catalogs;

use crate::compiled::Sent;
use crate::durable::{Durable, invalid};
use crate::effort::announce_long_work;
use flowstate_backend::{Definition, Saver, Tenant};

/// The workflows that a deployment keeps for itself, by tenant and name.
pub(crate) type Held = BTreeMap<(Tenant, String), Arc<Definition>>;

/// What a request is going to run.
pub(crate) struct Submission {
    pub(crate) definition: Arc<Definition>,
    /// False if the deployment put its own workflow in place of the request's, or resolved its plugins.
    pub(crate) as_submitted: bool,
    /// Set if the request named a saved workflow.
    pub(crate) saver: Option<Saver>,
}

impl Durable {
    /// Decides which workflow a request runs. If the deployment holds one of the same name, that is used, so a caller
    /// cannot substitute other steps or policies.
    pub(crate) async fn submit(
        &self,
        compiled: Option<pb::Workflow>,
        source: String,
        files: Vec<pb::SourceFile>,
        saved_name: &str,
    ) -> Result<Submission, Status> {
        if !saved_name.is_empty() {
            if !files.is_empty() {
                return Err(invalid("a saved workflow has its callees with it; leave out `files`"));
            }
            announce_long_work().await;
            let saved = self.backend.saved_version(&self.workflow_ref(saved_name), None).await?;
            return Ok(match self.held_under(saved_name) {
                Some(held) => Submission::of(held, saved.definition.sent_digest),
                None => Submission { definition: saved.definition, as_submitted: true, saver: Some(saved.saver) },
            });
        }
        if let Some((held, sent)) = compiled.as_ref().and_then(|sent| Some((self.held_under(&sent.name)?, sent))) {
            return Ok(Submission::of(held, crate::definition::digest_as_sent(sent)));
        }
        let catalogs = self.catalogs.get();
        let definition = match compiled {
            None => self.compile_once(&catalogs, source, files).await?,
            compiled => define(&catalogs, compiled, source, files).await?,
        };
        Ok(Submission::of(self.held_under(&definition.workflow.name).unwrap_or(&definition), definition.sent_digest))
    }

    async fn compile_once(
        &self,
        catalogs: &Catalogs,
        source: String,
        files: Vec<pb::SourceFile>,
    ) -> Result<Arc<Definition>, Status> {
        let texts = Vec::from_iter(files.iter().map(|file| file.source.as_slice()).chain([source.as_bytes()]));
        let Some(provided) = catalogs.provided_for(&texts) else { return define(catalogs, None, source, files).await };
        let sent = Sent::of(&self.tenant(), catalogs.fixed(), &source, &files);
        if let Some(definition) = self.compiled.get(&sent, &provided) {
            return Ok(definition);
        }
        define(catalogs, None, source, files)
            .await
            .inspect(|definition| self.compiled.remember(sent, provided, definition))
    }

    fn held_under(&self, name: &str) -> Option<&Arc<Definition>> {
        self.held.get(&(self.tenant(), name.into()))
    }
}

impl Submission {
    fn of(definition: &Arc<Definition>, sent_digest: [u8; 32]) -> Self {
        let as_submitted = definition.as_submitted && definition.sent_digest == sent_digest;
        Self { definition: definition.clone(), as_submitted, saver: None }
    }
}

pub(crate) async fn define(
    catalogs: &Catalogs,
    compiled: Option<pb::Workflow>,
    source: String,
    files: Vec<pb::SourceFile>,
) -> Result<Arc<Definition>, Status> {
    announce_long_work().await;
    let catalog = match &compiled {
        Some(workflow) => catalogs.for_request(workflow).await,
        None => {
            let callees = files.iter().map(|file| file.source.as_slice());
            catalogs.for_files(&Vec::from_iter(callees.chain([source.as_bytes()]))).await
        }
    };
    crate::definition::check(compiled, source, files, &catalog).map(Arc::new).map_err(invalid)
}
