//! Tasks that are known only once the process that serves them has started.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use flowstate_api::pb;
use flowstate_engine::{Catalog, TaskSchema};
use futures_util::future::{BoxFuture, join_all};

use crate::task::AnyTask;
use crate::{Live, Task};

/// The tasks named `<prefix>.*`. They start in the background, and only what needs them waits.
pub trait TaskProvider: Send + Sync + 'static {
    /// What comes before the dot.
    fn prefix(&self) -> &str;

    /// Its tasks, if they are known by now.
    fn known(&self) -> Option<TaskSet>;

    /// Waits, for a bounded time, for its tasks or for the reason that they cannot be had.
    fn tasks(&self) -> BoxFuture<'_, Result<TaskSet, Unavailable>>;
}

/// Why the process that serves some tasks cannot be used now.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct Unavailable(pub String);

impl From<String> for Unavailable {
    fn from(reason: String) -> Self {
        Self(reason)
    }
}

impl From<&str> for Unavailable {
    fn from(reason: &str) -> Self {
        Self(reason.into())
    }
}

/// Tasks by name. A clone shares them.
#[derive(Clone, Default)]
pub struct TaskSet(Arc<BTreeMap<String, ProvidedTask>>);

#[derive(Clone)]
pub(crate) struct ProvidedTask {
    pub(crate) schema: Arc<TaskSchema>,
    pub(crate) task: Arc<dyn AnyTask>,
}

impl TaskSet {
    /// Adds `task`, in place of any other of its name, and gives its schema.
    pub fn insert(&mut self, task: impl Task) -> Arc<TaskSchema> {
        let schema = Arc::new(task.schema());
        Arc::make_mut(&mut self.0)
            .insert(schema.name.clone(), ProvidedTask { schema: schema.clone(), task: Arc::new(task) });
        schema
    }

    /// The names of its tasks.
    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.0.keys().map(String::as_str)
    }

    pub(crate) fn get(&self, name: &str) -> Option<ProvidedTask> {
        self.0.get(name).cloned()
    }
}

/// Where a [`Catalog`] comes from, when some of its tasks may still be starting.
#[derive(Clone)]
pub struct Catalogs {
    pub(crate) fixed: Catalog,
    providers: Arc<Vec<Arc<dyn TaskProvider>>>,
}

impl From<Catalog> for Catalogs {
    fn from(fixed: Catalog) -> Self {
        Self { fixed, providers: Arc::default() }
    }
}

impl From<Catalog> for Live<Catalogs> {
    fn from(fixed: Catalog) -> Self {
        Catalogs::from(fixed).into()
    }
}

impl Catalogs {
    /// Adds a provider.
    #[must_use]
    pub fn with(mut self, provider: Arc<dyn TaskProvider>) -> Self {
        Arc::make_mut(&mut self.providers).push(provider);
        self
    }

    /// The same providers, beside other tasks.
    #[must_use]
    pub fn with_fixed(self, fixed: Catalog) -> Self {
        Self { fixed, ..self }
    }

    /// The tasks that were there from the start.
    pub fn fixed(&self) -> &Catalog {
        &self.fixed
    }

    /// Whether there are other tasks, which may have to be waited for.
    pub fn has_providers(&self) -> bool {
        !self.providers.is_empty()
    }

    /// The schemas of the providers that these files mention, unless one has to be waited for. While they are the same
    /// `Arc`s, the files compile to the same workflow.
    pub fn provided_for(&self, files: &[&[u8]]) -> Option<Vec<Arc<TaskSchema>>> {
        let mut schemas = Vec::new();
        for provider in self.providers.iter().filter(|provider| any_mentions(files, provider.prefix())) {
            schemas.extend(provider.known()?.0.values().map(|provided| provided.schema.clone()));
        }
        Some(schemas)
    }

    /// The catalog with every provider in it.
    pub async fn whole(&self) -> Catalog {
        self.waiting_for(|_| true, Duration::MAX).await
    }

    /// The catalog with every provider that is there within `limit`.
    pub async fn within(&self, limit: Duration) -> Catalog {
        self.waiting_for(|_| true, limit).await
    }

    /// Whether `task` is here, or would belong to one of the providers.
    pub fn may_have(&self, task: &str) -> bool {
        self.fixed.task(task).is_some() || self.provider_of(task).is_some()
    }

    /// A catalog that is enough for these files, in any encoding. It waits only for the providers that they mention.
    pub async fn for_files(&self, files: &[&[u8]]) -> Catalog {
        self.waiting_for(|prefix| any_mentions(files, prefix), Duration::MAX).await
    }

    /// A catalog that has these tasks, if they can be had.
    pub async fn for_tasks(&self, names: &[&str]) -> Catalog {
        self.waiting_for(|prefix| names.iter().any(|name| mentions(name.as_bytes(), prefix)), Duration::MAX).await
    }

    /// A catalog that is enough for the workflow, or the task names, in `request`.
    pub async fn for_request(&self, request: &impl pb::Message) -> Catalog {
        self.waiting_for(|prefix| mentions(&request.encode_to_vec(), prefix), Duration::MAX).await
    }

    async fn waiting_for(&self, is_wanted: impl Fn(&str) -> bool, limit: Duration) -> Catalog {
        let found = self.providers.iter().map(|provider| {
            let known = provider.known();
            let waits = known.is_none() && is_wanted(provider.prefix());
            async move {
                if !waits {
                    return Ok(known.unwrap_or_default());
                }
                let late = |_| {
                    Err(format!("the server of `{}.*` is still starting; try again soon", provider.prefix()).into())
                };
                tokio::time::timeout(limit, provider.tasks()).await.unwrap_or_else(late)
            }
        });
        let found = join_all(found.collect::<Vec<_>>()).await;
        self.providers.iter().zip(found).fold(self.fixed.clone(), |catalog, (provider, found)| match found {
            Ok(tasks) => tasks.0.values().fold(catalog, |catalog, provided| catalog.with(provided.schema.clone())),
            Err(reason) => catalog.without(provider.prefix(), reason.0),
        })
    }

    pub(crate) fn provider_of(&self, task: &str) -> Option<&Arc<dyn TaskProvider>> {
        let (prefix, _) = task.split_once('.')?;
        self.providers.iter().find(|provider| provider.prefix() == prefix)
    }
}

fn any_mentions(files: &[&[u8]], prefix: &str) -> bool {
    files.iter().any(|file| flowstate_yaml::decode(file).is_ok_and(|text| mentions(text.as_bytes(), prefix)))
}

/// Whether `text` may name a task with this prefix. A false positive only makes the caller wait for that provider.
fn mentions(text: &[u8], prefix: &str) -> bool {
    memchr::memmem::find(text, format!("{prefix}.").as_bytes()).is_some()
}
