//! List: a tenant's runs, a page at a time, through a CEL filter. GetChange says when to list them again.

use std::time::SystemTime;

use flowstate_api::Refusal;
use flowstate_api::pb::{Message, run_response};
use flowstate_api::{Status, pb, time};
use flowstate_backend::Selection;
use flowstate_cel::{Budget, Checker, Expr, ExprKind, Library, Map, Program, Type, Value, nearest};

use crate::durable::{Durable, invalid};

const DEFAULT_PAGE_SIZE: usize = 50;
/// The most runs that one call looks at, matching or not.
const MAX_EXAMINED: usize = 1000;
/// A page ends with the run that takes it past this.
const MAX_PAGE_BYTES: u32 = 4 << 20;
const FILTER_COST: u64 = 10_000;
const STATUSES: [&str; 6] = ["RUNNING", "COMPLETED", "FAILED", "CANCELED", "TERMINATED", "TIMED_OUT"];

impl Durable {
    pub(crate) async fn list(&self, request: pb::ListRequest) -> Result<pb::ListResponse, Status> {
        let filter = Some(request.filter.trim()).filter(|text| !text.is_empty()).map(compile).transpose();
        let filter = filter.map_err(|fault| invalid(format_args!("filter: {fault}")))?;
        let size = usize::try_from(request.page_size).ok().filter(|&size| size > 0).unwrap_or(DEFAULT_PAGE_SIZE);
        let selection = Selection::of(&request);
        let now = SystemTime::now().into();
        let examined = if filter.is_some() { MAX_EXAMINED } else { size };
        let after = Some(request.page_token.as_str()).filter(|token| !token.is_empty());
        // One more than is examined shows whether the listing goes on.
        let listed = self.backend.list(&self.tenant(), &selection, after, examined + 1).await?;
        let mut runs = Vec::new();
        let mut cursor = String::new();
        let mut bytes = 0;
        for (index, next) in listed.into_iter().enumerate() {
            if index == examined || runs.len() == size || bytes > MAX_PAGE_BYTES {
                return Ok(pb::ListResponse { runs, next_page_token: cursor });
            }
            cursor = next.cursor;
            if selection.matches(&next.summary, now)
                && filter.as_ref().map_or(Ok(true), |filter| matches(filter, &next.summary))?
            {
                bytes += next.summary.encoded_len();
                runs.push(next.summary);
            }
        }
        Ok(pb::ListResponse { runs, next_page_token: String::new() })
    }

    pub(crate) async fn get_change(&self, request: pb::GetChangeRequest) -> Result<pb::GetChangeResponse, Status> {
        let limit = request.wait.as_option().and_then(time::from_duration).unwrap_or_default();
        Ok(pb::GetChangeResponse { cursor: self.backend.await_change(&request.cursor, limit).await })
    }
}

fn compile(text: &str) -> Result<Program, Refusal> {
    let ast = flowstate_cel::parse(text).map_err(|error| error.message)?;
    let strings =
        ["workflow_id", "run_id", "name", "starter", "worker_version", "status"].map(|name| (name, Type::String));
    let others = [
        ("labels", Type::Map(Type::String.into(), Type::String.into())),
        ("finished", Type::Bool),
        ("waiting", Type::Bool),
        ("held", Type::Bool),
        ("start_time", Type::Timestamp),
        ("close_time", Type::Dyn),
    ];
    let declared = strings.into_iter().chain(others);
    let checker = declared.fold(Checker::closed(Library::Standard), |checker, (name, ty)| checker.declare(name, ty));
    match checker.check(&ast.root).map_err(|error| error.message)? {
        Type::Bool => {}
        other => return Err(format!("it must be a condition, but gives {other}").into()),
    }
    let mut unknown = None;
    ast.root.walk(&mut |expr| unknown = unknown.take().or_else(|| unknown_status(expr)));
    match unknown {
        Some(status) => Err(match nearest(status.to_uppercase().trim_start_matches("STATUS_"), STATUSES) {
            Some(near) => format!("{status:?} is no status; did you mean {near:?}?").into(),
            None => format!("{status:?} is no status; they are {}", STATUSES.join(", ")).into(),
        }),
        None => Program::new(&ast.root).map_err(|error| error.to_string().into()),
    }
}

/// A literal that `expr` compares with `status`, and that no status equals.
fn unknown_status(expr: &Expr) -> Option<String> {
    let ExprKind::Call { function, args, .. } = &expr.kind else { return None };
    let is_status = |expr: &Expr| matches!(&expr.kind, ExprKind::Ident(name) if name == "status");
    if !matches!(function.as_str(), "_==_" | "_!=_" | "@in") || !args.iter().any(is_status) {
        return None;
    }
    let operands = args.iter().flat_map(|arg| match &arg.kind {
        ExprKind::List { elements, .. } => elements.as_slice(),
        _ => std::slice::from_ref(arg),
    });
    let mut literals =
        operands.filter_map(|operand| if let ExprKind::Const(value) = &operand.kind { value.as_str() } else { None });
    literals.find(|literal| !STATUSES.contains(literal)).map(str::to_owned)
}

fn matches(filter: &Program, run: &pb::RunSummary) -> Result<bool, Status> {
    let moment =
        |moment: Option<&pb::Timestamp>| moment.and_then(time::from_timestamp).map_or(Value::Null, Value::from);
    let labels: Map = run.labels.iter().map(|(name, value)| (name.as_str(), value.as_str().into())).collect();
    let scope = Map::from_iter([
        ("workflow_id", run.workflow_id.as_str().into()),
        ("run_id", run.run_id.as_str().into()),
        ("name", run.name.as_str().into()),
        ("starter", run.starter.as_str().into()),
        ("worker_version", run.worker_version.as_str().into()),
        ("status", run.status.to_string().trim_start_matches("STATUS_").into()),
        ("labels", labels.into()),
        ("finished", (run.status != run_response::Status::STATUS_RUNNING).into()),
        ("waiting", (!run.pending_waits.is_empty() || !run.pending_permissions.is_empty()).into()),
        ("held", run.held.into()),
        ("start_time", moment(run.start_time.as_option())),
        ("close_time", moment(run.close_time.as_option())),
    ]);
    let verdict = filter.eval(&scope, &mut Budget::new(FILTER_COST)).map_err(|error| {
        invalid(format_args!(
            "filter: on run {:?}: {error}; guard a label with `\"key\" in labels &&`, and `close_time` with `finished &&`",
            run.workflow_id
        ))
    })?;
    Ok(verdict == Value::Bool(true))
}
