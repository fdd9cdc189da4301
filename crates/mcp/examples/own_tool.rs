//! Serves Flowstate's tools and one of its own on stdio, and logs every call to stderr.
//!
//! Give an agent host the command `cargo run -q -p flowstate-mcp --example own_tool`.

use std::error::Error;
use std::time::Instant;

use flowstate_mcp::{Answer, Builder, Call, Declaration, Next, Server};
use serde::Deserialize;
use serde_json::json;

const SERVICES: [(&str, &str); 2] =
    [("billing", "https://billing.example.com"), ("stock", "https://stock.example.com")];

#[derive(Deserialize)]
struct Lookup {
    service: String,
}

#[tokio::main]
async fn main() -> Result<(), Box<dyn Error>> {
    Ok(server(|line| eprintln!("{line}"))?.build().serve_stdio().await?)
}

pub(crate) fn server(log: impl Fn(String) + Send + Sync + 'static) -> Result<Builder, flowstate_mcp::Error> {
    let schema = json!({
        "type": "object",
        "properties": {"service": {"type": "string", "description": "Such as `billing`."}},
        "required": ["service"],
    });
    let lookup =
        Declaration::new("service_url", "Give the base URL of one of our services, for an `http` step.", schema)?;

    Ok(Server::builder(env!("CARGO_PKG_VERSION"))
        .tool(lookup.title("Find a service").read_only().closed_world(), async |call: Call| {
            let Lookup { service } = call.arguments()?;
            let (_, url) =
                SERVICES.iter().find(|(name, _)| *name == service).ok_or("the services are billing and stock")?;
            Ok(Answer::json(json!({"url": url})))
        })
        .wrap_tools(async move |call: Call, next: Next| {
            let tool = call.tool().to_owned();
            let began = Instant::now();
            let answer = next.run(call).await;
            log(format!("{tool} {} in {:.0?}", if answer.is_error() { "failed" } else { "answered" }, began.elapsed()));
            answer
        }))
}
