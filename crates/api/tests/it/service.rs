use std::pin::pin;
use std::task::{Context, Poll, Waker};

use flowstate_api::{Code, Reply, Status, WorkflowService, descriptor, dispatch, pb, rules};
use serde_json::{Value, json};

/// Serves List alone, and gives the filter back as the token.
struct Echo;

impl WorkflowService for Echo {
    fn serves(&self, method: &str) -> bool {
        method == "List"
    }

    fn list(&self, request: pb::ListRequest) -> Reply<'_, pb::ListResponse> {
        Box::pin(async move {
            rules::check(&request)?;
            Ok(pb::ListResponse { runs: Vec::new(), next_page_token: request.filter })
        })
    }
}

fn call(method: &str, request: Value) -> Result<Value, Status> {
    fn sendable<T: Send>(future: T) -> T {
        future
    }
    match pin!(sendable(dispatch(&Echo, method, request))).poll(&mut Context::from_waker(Waker::noop())) {
        Poll::Ready(answer) => answer.map(|document| document.to_value()),
        Poll::Pending => panic!("nothing here waits"),
    }
}

#[test]
fn a_call_by_name_reaches_its_method() {
    assert_eq!(call("List", json!({"filter": "f"})), Ok(json!({"runs": [], "nextPageToken": "f"})));
}

#[test]
fn bad_requests_are_invalid_arguments() {
    let error = |request| call("List", request).unwrap_err().to_string();
    assert_eq!(error(json!({"filtr": ""})), r#"invalid_argument: unknown field "filtr"; did you mean "filter"?"#);
    assert_eq!(error(json!({"pageSize": 1001})), "invalid_argument: page_size: value must be at most 1000 (max)");
}

#[test]
fn every_method_of_the_schema_is_routed() {
    for method in descriptor::methods().iter().filter(|method| !Echo.serves(&method.name)) {
        assert_eq!(call(&method.name, json!({"unheardOf": 1})).unwrap_err().code, Code::InvalidArgument);
        let status = call(&method.name, json!({})).unwrap_err();
        assert!(status.code == Code::Unimplemented && status.message.contains(&method.name), "{status}");
    }
    assert_eq!(call("Sing", json!({})).unwrap_err().code, Code::Unimplemented);
}
