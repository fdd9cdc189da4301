//! The answer of `flowstate_get_catalog`, and its ladder.

use flowstate_api::{json, pb};
use serde_json::Value;

use crate::resources::CATALOG_URI;
use crate::settings::ToolSettings;
use crate::size::bound::{Bound, Document, Rung};

/// What is left of a long summary or description, before it is dropped.
const SHORT_BYTES: usize = 120;

pub(super) struct CatalogAnswer {
    response: pb::GetCatalogResponse,
    /// The caller asked for one task, and so for its fields.
    is_one_task: bool,
    /// Whether the full catalog can also be read as an MCP resource.
    is_a_resource: bool,
    task_count: usize,
    losses: Vec<&'static str>,
    limit: usize,
}

impl CatalogAnswer {
    pub(super) fn new(
        response: pb::GetCatalogResponse,
        is_one_task: bool,
        settings: &ToolSettings,
        bound: Bound,
    ) -> Self {
        let task_count = response.catalog.tasks.len();
        let is_a_resource = settings.has_resources && settings.address.is_none();
        Self { response, is_one_task, is_a_resource, task_count, losses: Vec::new(), limit: bound.bytes() }
    }

    /// Notes `loss` if `take` changed anything.
    fn lose(&mut self, loss: &'static str, take: impl FnOnce(&mut pb::GetCatalogResponse)) {
        let before = self.response.clone();
        take(&mut self.response);
        if self.response != before && !self.losses.contains(&loss) {
            self.losses.push(loss);
        }
    }

    fn lose_of_tasks(&mut self, loss: &'static str, take: impl Fn(&mut pb::TaskDescription)) {
        self.lose(loss, |response| response.catalog.get_or_insert_default().tasks.iter_mut().for_each(take));
    }

    fn drop_descriptors(&mut self, _: Bound) {
        self.lose_of_tasks("protobuf descriptors", |task| {
            (task.input_descriptor, task.output_descriptor) = (vec![], vec![])
        });
        self.lose("each plugin's copy of its tasks", |response| {
            response
                .plugins
                .as_option_mut()
                .into_iter()
                .flat_map(|all| &mut all.plugins)
                .for_each(|it| it.tasks.clear());
        });
    }

    fn shorten_texts(&mut self, _: Bound) {
        self.lose_of_tasks("the ends of long texts", |task| {
            let fields = task.inputs.iter_mut().chain(&mut task.outputs);
            for text in fields.map(|field| &mut field.description).chain([&mut task.summary]) {
                if text.len() > SHORT_BYTES {
                    text.replace_range(text.floor_char_boundary(SHORT_BYTES).., "...");
                }
            }
        });
    }

    fn drop_descriptions(&mut self, _: Bound) {
        self.lose_of_tasks("the descriptions of fields", |task| {
            task.inputs.iter_mut().chain(&mut task.outputs).for_each(|field| field.description.clear());
        });
    }

    /// Drops the tasks' fields before their summaries, since a model chooses a task by its summary.
    fn drop_fields(&mut self, _: Bound) {
        if !self.is_one_task {
            self.lose_of_tasks("inputs and outputs", |task| {
                *task = pb::TaskDescription {
                    name: task.name.clone(),
                    summary: task.summary.clone(),
                    ..Default::default()
                };
            });
        }
    }

    fn drop_signatures(&mut self, _: Bound) {
        self.lose("the signatures of CEL functions", |response| {
            for function in &mut response.catalog.get_or_insert_default().cel_functions {
                *function = pb::CELFunction { name: function.name.clone(), ..Default::default() };
            }
        });
    }

    fn drop_summaries(&mut self, _: Bound) {
        self.lose_of_tasks("summaries", |task| task.summary.clear());
    }

    fn drop_all_but_tasks(&mut self, _: Bound) {
        self.lose("all but the tasks", |response| {
            let tasks = std::mem::take(&mut response.catalog.get_or_insert_default().tasks);
            let catalog = pb::TaskCatalog { tasks, ..Default::default() };
            *response = pb::GetCatalogResponse { catalog: catalog.into(), ..Default::default() };
        });
    }

    /// Drops tasks until the answer fits. The built-in ones, which have no prefix, are dropped last.
    fn thin_tasks(&mut self, bound: Bound) {
        self.response.catalog.get_or_insert_default().tasks.sort_by_key(|task| task.name.contains('.'));
        while !bound.admits(self) && self.response.catalog.tasks.len() > 1 {
            let tasks = &mut self.response.catalog.get_or_insert_default().tasks;
            tasks.truncate(tasks.len() * 3 / 4);
        }
        self.response.catalog.get_or_insert_default().tasks.sort_by(|one, other| one.name.cmp(&other.name));
    }

    /// Drops fields until the answer fits, for one task with very many. Required fields are dropped last.
    fn thin_fields(&mut self, bound: Bound) {
        let has_fields = |task: &pb::TaskDescription| !task.inputs.is_empty() || !task.outputs.is_empty();
        while !bound.admits(self) && self.response.catalog.tasks.iter().any(has_fields) {
            self.lose_of_tasks("some inputs and outputs", |task| {
                task.inputs.sort_by_key(|input| !input.required);
                task.inputs.truncate(task.inputs.len() * 3 / 4);
                task.outputs.truncate(task.outputs.len() / 2);
            });
        }
    }
}

impl Document for CatalogAnswer {
    const LADDER: &[Rung<Self>] = &[
        Self::drop_descriptors,
        Self::shorten_texts,
        Self::drop_descriptions,
        Self::drop_fields,
        Self::drop_signatures,
        Self::drop_all_but_tasks,
        Self::drop_summaries,
        Self::thin_tasks,
        Self::thin_fields,
    ];

    fn text(&self) -> String {
        json::to_sparse_json(&self.response).to_string()
    }

    fn announcement(&self) -> Option<String> {
        if self.losses.is_empty() {
            return None;
        }
        let mut text = format!("To fit {} bytes, these were left out: {}.", self.limit, self.losses.join("; "));
        let kept = self.response.catalog.tasks.len();
        if kept < self.task_count {
            text += &format!(" Only {kept} of {} tasks are listed.", self.task_count);
        }
        if !self.is_one_task {
            text += " Call flowstate_get_catalog with `task` for all about one task; a wrong name gives the near one.";
        }
        if self.is_a_resource {
            text += &format!(" The resource {CATALOG_URI} has everything.");
        }
        Some(text)
    }

    fn structured(&self) -> Option<Value> {
        self.losses.is_empty().then(|| json::to_sparse_json(&self.response))
    }

    fn remedy(&self) -> String {
        "`flow tasks` in a terminal shows the catalog".into()
    }
}
