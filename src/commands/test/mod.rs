//! `flow test`.

mod debug;
mod export;
mod junit;
mod text;
mod verdict;
mod watch;

use std::ops::RangeInclusive;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use clap::{Args, ValueHint, value_parser};
use flowstate_api::{json, pb};
use flowstate_engine::Catalog;
use flowstate_rehearse::testing::{
    Fuzzing, MAX_FUZZ_RUNS, MAX_MUTANTS, MAX_SEEDS, Mutation, Results, Stories, TestOptions, refusal_text,
};
use regex::Regex;

use self::export::Action;
pub(crate) use self::export::yield_to_path;
pub(crate) use self::text::refusal_lines;
use self::verdict::Strictness;
use crate::failure::{Failure, Outcome};
use crate::files::{load_suite, test_files};
use crate::flags::{CatalogFlags, Format, Output, positive_duration};
use crate::terminal;

/// Run the cases of test files, with stubs for tasks and a virtual clock
///
/// No task really runs and no wait really passes; all else is the real engine. In a directory, every
/// *.test.yaml and *.test.yml is run. A case that fails shows its trace, and with -v every case does.
#[derive(Args)]
#[command(args_conflicts_with_subcommands = true, subcommand_negates_reqs = true, disable_help_subcommand = true)]
#[command(after_help = "\
Examples:
  flow test .
  flow test workflow.test.yaml --run 'times out' -v
  flow test workflows/ --coverage-required --seeds 20 --junit tests.xml
    flow test . --mutate
  flow test export ID > failure.test.yaml")]
pub(crate) struct Test {
    #[command(subcommand)]
    action: Option<Action>,

    /// Test files, and directories to search
    #[arg(required = true, value_name = "PATH", value_hint = ValueHint::AnyPath)]
    paths: Vec<PathBuf>,

    /// Run only the cases with a match for this in their name
    #[arg(long, value_name = "REGEX")]
    run: Option<String>,

    /// Hold one case at each step, and read debugger commands from stdin; `help` lists them
    #[arg(long, conflicts_with = "timeout")]
    debug: bool,

    #[command(flatten)]
    strictness: Strictness,

    /// Run each case again under this many orders of its concurrent work and draws of its `faults`
    #[arg(long, value_name = "N")]
    seeds: Option<u64>,

    /// The first of those seeds [default: 1]
    #[arg(long, value_name = "SEED")]
    seed0: Option<u64>,

    /// Run each case again under this one seed
    #[arg(long, value_name = "SEED")]
    seed: Option<u64>,

    /// Print the names of the cases, and run none
    #[arg(long, conflicts_with_all = ["junit", "debug", "watch", "fail_fast", "seeds", "seed", "coverage_required", "fuzz", "mutate", "mutant"])]
    list: bool,

    /// Stop at the first case that fails, and report the rest as skipped
    #[arg(long, conflicts_with = "coverage_required")]
    fail_fast: bool,

    /// Run again whenever a YAML file under the paths changes
    #[arg(long, conflicts_with = "debug")]
    watch: bool,

    /// Run each case again on up to N sets of inputs made from their declarations, and fail if an expression does
    #[arg(long, value_name = "N", conflicts_with_all = ["seeds", "seed", "debug"], value_parser = value_parser!(u32).range(1..=i64::from(MAX_FUZZ_RUNS)))]
    fuzz: Option<u32>,

    /// The seed of those sets [default: 1]
    #[arg(long, value_name = "SEED", requires = "fuzz")]
    fuzz_seed: Option<u64>,

    /// Run the cases on up to N copies of each workflow with one change each, and fail if they all pass on one
    #[arg(long, value_name = "N", num_args = 0..=1, require_equals = true, default_missing_value = "100")]
    #[arg(conflicts_with_all = ["seeds", "seed", "fuzz", "debug", "watch"], value_parser = value_parser!(u32).range(1..=i64::from(MAX_MUTANTS)))]
    mutate: Option<u32>,

    /// Try only the copy with this id, such as `if-drop@pay.if`
    #[arg(long, value_name = "ID", conflicts_with_all = ["seeds", "seed", "fuzz", "debug", "watch"])]
    mutant: Option<String>,

    /// Give up on a case, with no verdict, after this much real time
    #[arg(long, value_name = "DURATION", default_value = "2m", value_parser = positive_duration)]
    timeout: Duration,

    /// Also write the results to this file, as JUnit XML
    #[arg(long, value_name = "FILE", value_hint = ValueHint::FilePath)]
    junit: Option<PathBuf>,

    #[command(flatten)]
    output: Output,

    #[command(flatten)]
    catalog: CatalogFlags,
}

impl Test {
    pub(crate) fn run(self, verbose: bool) -> Outcome {
        if let Some(Action::Export(export)) = self.action {
            return export.run();
        }
        let catalog = self.catalog.catalog()?;
        if self.list {
            return self.list(&catalog);
        }
        if self.watch {
            return watch::repeat(&self.paths, || self.run_once(&catalog, verbose));
        }
        self.run_once(&catalog, verbose)
    }

    fn list(&self, catalog: &Catalog) -> Outcome {
        if self.output.format != Format::Text {
            return Err(Failure::new("--list prints text; remove -o"));
        }
        let filter = self.filter()?;
        let mut outcome = Ok(());
        for path in test_files(&self.paths)? {
            let name = path.display().to_string();
            let lines = match load_suite(&path, catalog) {
                Ok(suite) => text::listing(
                    &name,
                    suite.cases().iter().filter(|case| filter.as_ref().is_none_or(|it| it.is_match(case.name()))),
                ),
                Err(problems) => {
                    outcome = Err(Failure::Shown);
                    [
                        vec![format!("REFUSED  {}", terminal::Safe(&name))],
                        refusal_lines(&name, &refusal_text(&problems)),
                    ]
                    .concat()
                }
            };
            lines.iter().try_for_each(terminal::answer)?;
        }
        outcome
    }

    fn run_once(&self, catalog: &Catalog, verbose: bool) -> Outcome {
        let began = Instant::now();
        let filter = self.filter()?;
        let format = self.output.format;
        let settings = TestOptions {
            case_timeout: Some(self.timeout),
            seeds: self.seeds()?,
            stories: match (verbose, format) {
                (true, _) => Stories::All,
                (false, Format::Text) => Stories::OfFailures,
                (false, _) => Stories::None,
            },
            fail_fast: self.fail_fast,
            fuzzing: self.fuzz.map(|runs| Fuzzing { runs, seed: self.fuzz_seed.unwrap_or(1) }),
            mutation: self.mutant.clone().map(Mutation::Only).or(self.mutate.map(Mutation::UpTo)),
            ..TestOptions::default()
        };
        let mut files = Vec::new();
        let mut left_out = 0;
        let paths = test_files(&self.paths)?;
        if self.debug {
            self.check_debug(paths.len())?;
        }
        for path in paths {
            let (results, filtered) = if self.debug {
                debug::debug_file(&path, catalog, filter.as_ref(), &settings)?
            } else {
                let is_stopped = self.fail_fast && !self.strictness.objections(&files).is_empty();
                run_file(&path, catalog, filter.as_ref(), (!is_stopped).then_some(&settings))
            };
            self.show(&results, verbose)?;
            files.push(results.report);
            left_out += filtered;
        }
        let reports = pb::TestReports { files };
        match format {
            Format::Text => {
                terminal::answer(text::summary(&reports.files, self.strictness, left_out, began.elapsed()))?
            }
            Format::Json => format.print(&json::Document::of(&reports))?,
            Format::Jsonl => {}
        }
        if let Some(path) = &self.junit {
            junit::write(path, &reports.files, self.strictness)?;
        }
        self.conclude(&reports.files, left_out)
    }

    fn filter(&self) -> Outcome<Option<Regex>> {
        if self.run.is_some() && self.strictness.coverage_required {
            return Err(Failure::new("--coverage-required needs every case to run; remove it or --run"));
        }
        self.run.as_deref().map(Regex::new).transpose().map_err(|error| {
            let cause = error.to_string();
            let cause = cause.lines().last().unwrap_or_default().trim_start_matches("error: ");
            Failure::new(format!(
                "--run is not a regular expression: {cause}; put `\\` before a character that stands for itself"
            ))
        })
    }

    fn seeds(&self) -> Outcome<Option<RangeInclusive<u64>>> {
        match (self.seeds, self.seed0, self.seed) {
            (None | Some(0), None, None) => Ok(None),
            (None, None, Some(seed)) => Ok(Some(seed..=seed)),
            (_, _, Some(_)) => Err(Failure::new("--seed replays one seed; remove --seeds and --seed0")),
            (None | Some(0), Some(_), None) => Err(Failure::new("--seed0 says where --seeds begins; add --seeds N")),
            (Some(count), ..) if count > MAX_SEEDS => {
                Err(Failure::new(format!("--seeds is at most {MAX_SEEDS}; try further ones with --seed0")))
            }
            (Some(count), first, None) => {
                let first = first.unwrap_or(1);
                let last = first
                    .checked_add(count - 1)
                    .ok_or_else(|| Failure::new("the seeds would pass 64 bits; lower --seed0"))?;
                Ok(Some(first..=last))
            }
        }
    }

    /// Shows one file's results as soon as there are any.
    fn show(&self, results: &Results, verbose: bool) -> Outcome {
        // Show no coverage with `--run`, since the cases that it left out would have reached more.
        let lines = || text::file(results, self.run.is_none());
        match self.output.format {
            Format::Text => return lines().iter().try_for_each(terminal::answer),
            Format::Jsonl => Format::Jsonl.print(&json::Document::of(&results.report))?,
            Format::Json => {}
        }
        if verbose {
            lines().iter().for_each(terminal::tell);
        }
        Ok(())
    }

    fn conclude(&self, reports: &[pb::TestReport], left_out: usize) -> Outcome {
        if left_out > 0 && reports.iter().all(|report| report.cases.is_empty() && report.skipped.is_empty()) {
            return Err(Failure::new(format!(
                "--run matches none of the {left_out} cases; a table's row is named `entry/row`"
            )));
        }
        if self.fuzz.is_some()
            && reports.iter().all(|report| report.fuzz.judged == 0 && report.cases.iter().all(|case| case.passed))
        {
            return Err(Failure::new(
                "--fuzz could judge no run; the workflow needs typed inputs, and the case a stub for each way that they lead",
            ));
        }
        let is_untried =
            |it: &pb::MutationReport| it.killed + it.invalid == 0 && it.survivors.is_empty() && it.refused.is_empty();
        if let Some(id) = self.mutant.as_ref().filter(|_| reports.iter().all(|report| is_untried(&report.mutation))) {
            return Err(Failure::new(format!(
                "no workflow has the mutant {id:?}; --mutate prints the ids of those that survive"
            )));
        }
        let objections = self.strictness.objections(reports);
        if self.output.format != Format::Text {
            objections.iter().for_each(|objection| terminal::note(objection));
            if left_out > 0 {
                terminal::note(&format!("--run left out {left_out} of the cases"));
            }
        }
        if objections.is_empty() { Ok(()) } else { Err(Failure::Shown) }
    }
}

/// The file's results, and how many of its cases `filter` left out. With no `settings`, all are skipped.
fn run_file(
    path: &Path,
    catalog: &Catalog,
    filter: Option<&Regex>,
    settings: Option<&TestOptions>,
) -> (Results, usize) {
    match load_suite(path, catalog) {
        Ok(mut suite) => {
            let left_out = suite.select(|case| filter.is_none_or(|filter| filter.is_match(case.name())));
            (settings.map_or_else(|| suite.stopped(), |settings| suite.run(settings, drop)), left_out)
        }
        Err(problems) => {
            let file = path.display().to_string();
            let refused = refusal_text(&problems);
            (Results { report: pb::TestReport { file, refused, ..Default::default() }, stories: Vec::new() }, 0)
        }
    }
}
