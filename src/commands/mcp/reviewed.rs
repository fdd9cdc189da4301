//! One Flowfile of the operator's, read once at the start. A later change to it, by anybody, changes no tool.

use std::cell::RefCell;
use std::io;
use std::path::PathBuf;

use flowstate_api::pb;
use flowstate_engine::Catalog;
use flowstate_flowfile::{Callee, Diagnostics, Resolver, compile, outline};
use flowstate_mcp::Workflow;
use flowstate_tasks::Catalogs;
use flowstate_yaml::{Lines, Options};

use crate::failure::{Failure, Outcome};
use crate::files::{Bundle, Disk, FLOWFILE, File, print_warnings};
use crate::{flowfile, terminal};

pub(super) struct Reviewed {
    pub(super) path: PathBuf,
    file: File,
    /// All that it calls, at any depth.
    pub(super) callees: Vec<Callee>,
    pub(super) workflow: Workflow,
    pub(super) denies_manual_start: bool,
    pub(super) check: Check,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Check {
    Done,
    /// Its only errors are unknown tasks, which an MCP server that is still starting may provide.
    Pending,
}

impl Reviewed {
    pub(super) async fn read(path: PathBuf, catalogs: &Catalogs) -> Outcome<Self> {
        let file = File::open(&path, FLOWFILE)?;
        let known = catalogs.for_files(&[]).await;
        let recorder = Recorder::default();
        print_warnings(&file.name, &file.bytes, flowstate_flowfile::lint);
        let shape =
            |name: &str, resolver: &dyn Resolver| outline(name, &file.bytes, &known, resolver).map(|it| it.workflow);
        let outlined = shape(&file.name, &recorder).map_err(|faults| shown(&faults, &file))?;
        let Bundle { compiled, source, files } =
            Bundle::of(&path, &file, &outlined, |name, resolver| shape(name, resolver).ok())?;
        let request = pb::RunRequest { workflow: compiled.into(), source, files, ..Default::default() };
        let mut reviewed = Self {
            denies_manual_start: outlined.triggers.manual.denied,
            workflow: Workflow::started_by(request, outlined),
            callees: recorder.0.into_inner(),
            check: Check::Pending,
            path,
            file,
        };
        reviewed.check = match reviewed.compile(&known) {
            Ok(workflow) => reviewed.admit(workflow, &known).map(|()| Check::Done)?,
            Err(faults) if lacks_only_tasks(&faults) => tokio::select! {
                biased;
                checked = reviewed.check_when_known(catalogs) => checked.map(|()| Check::Done)?,
                () = async {} => Check::Pending,
            },
            // The command will fail anyway, so wait for the MCP servers. The errors then do not include tasks that were
            // only slow to appear.
            Err(_) => reviewed.check_when_known(catalogs).await.map(|()| Check::Done)?,
        };
        Ok(reviewed)
    }

    /// Waits for the servers that it names, and checks its meaning.
    pub(super) async fn check_when_known(&self, catalogs: &Catalogs) -> Outcome {
        let texts = self.callees.iter().map(|callee| callee.source.as_slice()).chain([self.file.bytes.as_slice()]);
        let catalog = catalogs.for_files(&Vec::from_iter(texts)).await;
        match (self.compile(&catalog), catalog.absences().next()) {
            (Ok(workflow), _) => self.admit(workflow, &catalog),
            // A server that is down is no fault of the file, and may be back by the time of a call.
            (Err(faults), Some(reason)) if lacks_only_tasks(&faults) => {
                terminal::note(&format!("the tool of {} fails for now, as {reason}", self.file.name));
                Ok(())
            }
            (Err(faults), _) => Err(shown(&faults, &self.file)),
        }
    }

    fn compile(&self, catalog: &Catalog) -> Result<pb::Workflow, Diagnostics> {
        compile(&self.file.name, &self.file.bytes, catalog, &Disk)
    }

    /// Checks that the plugins which it requires are there.
    fn admit(&self, mut workflow: pb::Workflow, catalog: &Catalog) -> Outcome {
        catalog.admit(&mut workflow).map(drop).map_err(|refusal| Failure::new(format!("{}: {refusal}", self.file.name)))
    }

    /// As `file:line:column`.
    pub(super) fn place_of_name(&self) -> String {
        let position = self.file.text().ok().and_then(|text| {
            let start = flowstate_yaml::parse(&text, Options::default()).ok()?.get("name")?.span.start;
            Some(format!(":{}", Lines::new(&text).position(start)))
        });
        self.file.name.clone() + &position.unwrap_or_default()
    }
}

fn lacks_only_tasks(faults: &Diagnostics) -> bool {
    faults.iter().all(|fault| fault.code == "unknown-task")
}

fn shown(faults: &Diagnostics, file: &File) -> Failure {
    terminal::tell(flowfile::describe(faults, &file.name, &io::stderr()));
    Failure::Shown
}

/// Reads callees from disk, and keeps them.
#[derive(Default)]
struct Recorder(RefCell<Vec<Callee>>);

impl Resolver for Recorder {
    fn resolve(&self, caller: &str, path: &str) -> Result<Callee, flowstate_api::Refusal> {
        Disk.resolve(caller, path).inspect(|callee| self.0.borrow_mut().push(callee.clone()))
    }
}
