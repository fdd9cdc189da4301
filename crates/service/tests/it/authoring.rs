//! Validate, Compile and GetCatalog, through the `WorkflowService` trait.

use flowstate_api::{Code, WorkflowService, descriptor, dispatch, json, pb};
use flowstate_engine::Catalog;
use flowstate_service::Service;

const LEAF: &str = "edition: v2026.3\nname: leaf\nsteps:\n  - id: one\n    value: 1\n";
const CALLER: &str = "edition: v2026.3\nname: caller\nsteps:\n  - id: sub\n    call: leaf.yaml\n";
const BROKEN: &str = "edition: v2026.3\nname: broken\nsteps:\n  - id: one\n    value: ${steps.two.value}\n";

fn service() -> Service {
    Service::new(Catalog::builtin())
}

fn file(name: &str, source: &str) -> pb::SourceFile {
    pb::SourceFile { name: name.into(), source: source.into() }
}

async fn compile(source: &str, files: Vec<pb::SourceFile>) -> pb::CompileResponse {
    service().compile(pb::CompileRequest { file: file("main.yaml", source).into(), files }).await.unwrap()
}

#[tokio::test]
async fn it_serves_exactly_the_methods_that_it_implements() {
    for method in descriptor::methods() {
        let answer = dispatch(&service(), &method.name, json::parse(b"{}").unwrap()).await;
        let is_implemented = !answer.is_err_and(|status| status.code == Code::Unimplemented);
        assert_eq!(service().serves(&method.name), is_implemented, "{}", method.name);
    }
}

#[tokio::test]
async fn validate_reports_every_file_in_order_and_finds_callees_among_them() {
    let files = vec![file("z.yaml", CALLER), file("broken.yaml", BROKEN), file("leaf.yaml", LEAF)];
    let answer = service().validate(pb::ValidateRequest { fix: false, files }).await.unwrap();
    let lines = |report: &pb::DiagnosticReport| report.diagnostics.iter().map(|fault| fault.line).collect::<Vec<_>>();
    let reports: Vec<_> = answer.report.files.iter().map(|report| (report.file.as_str(), lines(report))).collect();
    assert_eq!(reports, [("z.yaml", vec![]), ("broken.yaml", vec![5]), ("leaf.yaml", vec![])]);
}

#[tokio::test]
async fn compile_gives_a_workflow_or_diagnostics_and_always_a_report() {
    let clean = compile(CALLER, vec![file("./leaf.yaml", LEAF)]).await;
    assert_eq!((clean.workflow.name.as_str(), clean.report.file.as_str()), ("caller", "main.yaml"));
    assert_eq!(clean.report.diagnostics, []);

    let broken = compile(BROKEN, vec![]).await;
    assert!(broken.workflow.is_unset());
    assert_eq!(broken.report.diagnostics[0].code, "unresolved-reference");
}

#[tokio::test]
async fn a_call_never_reads_the_disk() {
    assert!(std::path::Path::new("Cargo.toml").is_file());
    let answer = compile(&CALLER.replace("leaf.yaml", "Cargo.toml"), vec![]).await;
    let message = &answer.report.diagnostics[0].message;
    assert!(message.contains("no submitted file"), "{message}");
}

#[tokio::test]
async fn field_rules_are_enforced() {
    let too_large = "#".repeat((1 << 20) + 1);
    for files in [vec![], vec![file("", LEAF)], vec![file("a.yaml", LEAF); 65], vec![file("a.yaml", &too_large)]] {
        let status = service().validate(pb::ValidateRequest { fix: false, files }).await.unwrap_err();
        assert_eq!(status.code, Code::InvalidArgument, "{status}");
    }
    let status = service().compile(pb::CompileRequest::default()).await.unwrap_err();
    assert!(status.message.starts_with("file: "), "{status}");
}

#[tokio::test]
async fn the_catalog_can_be_narrowed_to_one_task() {
    let service = service();
    let ask = |task: &str| service.get_catalog(pb::GetCatalogRequest { task: task.into() });
    let names = |answer: &pb::GetCatalogResponse| -> Vec<_> {
        answer.catalog.tasks.iter().map(|task| task.name.clone()).collect()
    };

    let whole = ask("").await.unwrap();
    assert_eq!(names(&whole), ["agent", "exec", "http", "llm", "log", "state", "tool"]);
    assert!(!whole.catalog.cel_functions.is_empty());

    let one = ask("log").await.unwrap();
    assert_eq!(names(&one), ["log"]);
    assert!(one.catalog.cel_functions.is_empty());

    let near = ask("htp").await.unwrap_err();
    assert_eq!(near.to_string(), r#"not_found: there is no task named "htp"; did you mean "http"?"#);
    assert!(ask("email").await.unwrap_err().message.ends_with("the tasks are exec, http, llm, log, state, tool"));
}
