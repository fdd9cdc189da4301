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
pub trait Family: Send + Sync + 'static {
    /// What comes before the dot.
    fn prefix(&self) -> &str;

    /// Its tasks, if they are known by now.
    fn known(&self) -> Option<Members>;

    /// Waits, for a bounded time, for its tasks or for the reason that they cannot be had.
    fn members(&self) -> BoxFuture<'_, Result<Members, String>>;
}

/// Tasks by name. A clone shares them.
#[derive(Clone, Default)]
pub struct Members(Arc<BTreeMap<String, Member>>);

#[derive(Clone)]
pub(crate) struct Member {
    pub(crate) schema: Arc<TaskSchema>,
    pub(crate) task: Arc<dyn AnyTask>,
}

impl Members {
    /// Adds `task`, in place of any other of its name, and gives its schema.
    pub fn insert(&mut self, task: impl Task) -> Arc<TaskSchema> {
        let schema = Arc::new(task.schema());
        Arc::make_mut(&mut self.0).insert(schema.name.clone(), Member { schema: schema.clone(), task: Arc::new(task) });
        schema
    }

    pub(crate) fn get(&self, name: &str) -> Option<Member> {
        self.0.get(name).cloned()
    }
}

/// Where a [`Catalog`] comes from, when some of its tasks may still be starting.
#[derive(Clone)]
pub struct Catalogs {
    pub(crate) fixed: Catalog,
    families: Arc<Vec<Arc<dyn Family>>>,
}

impl From<Catalog> for Catalogs {
    fn from(fixed: Catalog) -> Self {
        Self { fixed, families: Arc::default() }
    }
}

impl From<Catalog> for Live<Catalogs> {
    fn from(fixed: Catalog) -> Self {
        Catalogs::from(fixed).into()
    }
}

impl Catalogs {
    /// Adds a family.
    #[must_use]
    pub fn with(mut self, family: Arc<dyn Family>) -> Self {
        Arc::make_mut(&mut self.families).push(family);
        self
    }

    /// The same families, beside other tasks.
    #[must_use]
    pub fn with_fixed(self, fixed: Catalog) -> Self {
        Self { fixed, ..self }
    }

    /// The whole catalog, if no part of it has to be waited for.
    pub fn at_hand(&self) -> Option<&Catalog> {
        self.families.is_empty().then_some(&self.fixed)
    }

    /// The catalog with every family in it.
    pub async fn whole(&self) -> Catalog {
        self.waiting_for(|_| true, Duration::MAX).await
    }

    /// The catalog with every family that is there within `limit`.
    pub async fn within(&self, limit: Duration) -> Catalog {
        self.waiting_for(|_| true, limit).await
    }

    /// Whether `task` is here, or would belong to one of the families.
    pub fn may_have(&self, task: &str) -> bool {
        self.fixed.task(task).is_some() || self.family_of(task).is_some()
    }

    /// A catalog that is enough for these files, in any encoding. It waits only for the families that they mention.
    pub async fn for_files(&self, files: &[&[u8]]) -> Catalog {
        let is_mentioned = |prefix: &str| {
            files.iter().any(|file| flowstate_yaml::decode(file).is_ok_and(|text| mentions(text.as_bytes(), prefix)))
        };
        self.waiting_for(is_mentioned, Duration::MAX).await
    }

    /// A catalog that is enough for the workflow, or the task names, in `request`.
    pub async fn for_request(&self, request: &impl pb::Message) -> Catalog {
        self.waiting_for(|prefix| mentions(&request.encode_to_vec(), prefix), Duration::MAX).await
    }

    async fn waiting_for(&self, is_wanted: impl Fn(&str) -> bool, limit: Duration) -> Catalog {
        let found = self.families.iter().map(|family| {
            let known = family.known();
            let waits = known.is_none() && is_wanted(family.prefix());
            async move {
                if !waits {
                    return Ok(known.unwrap_or_default());
                }
                let late = |_| Err(format!("the server of `{}.*` is still starting; try again soon", family.prefix()));
                tokio::time::timeout(limit, family.members()).await.unwrap_or_else(late)
            }
        });
        let found = join_all(found.collect::<Vec<_>>()).await;
        self.families.iter().zip(found).fold(self.fixed.clone(), |catalog, (family, found)| match found {
            Ok(members) => members.0.values().fold(catalog, |catalog, member| catalog.with(member.schema.clone())),
            Err(reason) => catalog.without(family.prefix(), reason),
        })
    }

    pub(crate) fn family_of(&self, task: &str) -> Option<&dyn Family> {
        let (prefix, _) = task.split_once('.')?;
        self.families.iter().map(Arc::as_ref).find(|family| family.prefix() == prefix)
    }
}

/// A false match costs only a wait.
fn mentions(text: &[u8], prefix: &str) -> bool {
    memchr::memmem::find(text, format!("{prefix}.").as_bytes()).is_some()
}
