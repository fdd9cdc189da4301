//! Runs a Flowfile durably, with a Rust function as one of its tasks.
//!
//! ```sh
//! cargo run -p flowstate-mcp --example durable_function -- shop.db      # starts an order, prints its id and exits
//! cargo run -p flowstate-mcp --example durable_function -- shop.db ID   # pays for it, and prints its outputs
//! ```

use std::error::Error;
use std::path::Path;
use std::time::Duration;

use flowstate_mcp::{Attempt, EgressPolicy, Failure, Function, Store, Tasks, Type, Workflow};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

const ORDER: &str = "
edition: v2026.4
name: order
inputs:
  item: {type: string, required: true}
  count: {type: int, default: 1}
steps:
  - id: quote
    shop.price:
      item: ${inputs.item}
      count: ${inputs.count}
  - id: payment
    wait_for_signal: paid
outputs:
  cents:
    value: ${steps.quote.cents}
  receipt:
    value: ${steps.payment.payload.receipt}
";

#[derive(Deserialize)]
struct Line {
    item: String,
    count: u32,
}

#[derive(Serialize)]
struct Price {
    cents: u64,
}

async fn price(line: Line, _: Attempt) -> Result<Price, Failure> {
    match line.item.as_str() {
        "kettle" => Ok(Price { cents: 2450 * u64::from(line.count) }),
        other => Err(Failure::permanent(format!("we sell no {other}"))),
    }
}

#[tokio::main]
async fn main() -> Result<(), Box<dyn Error>> {
    let mut arguments = std::env::args().skip(1);
    let path = arguments.next().ok_or("give the path of a store, and then the id of an order to pay for it")?;
    println!("{}", shop(Path::new(&path), arguments.next()).await?);
    Ok(())
}

pub(crate) async fn shop(path: &Path, order: Option<String>) -> Result<String, flowstate_mcp::Error> {
    let price = Function::new("shop.price", "Price a line of an order.", price)?
        .input("item", Type::String, "What is bought.")
        .input("count", Type::Int, "How many.")
        .output("cents", Type::Int, "The price of them all.")
        .repeatable();
    let tasks = Tasks::new(EgressPolicy::deny_all()).with(price);
    let workflow = Workflow::new(ORDER, &tasks)?;
    let store = Store::builder(path, "shop").tasks(tasks).open().await?;

    let said = match order {
        None => store.start(&workflow, json!({"item": "kettle", "count": 2})).await?.id().to_owned(),
        Some(id) => {
            let run = store.attach(id);
            run.signal("paid", json!({"receipt": "R-17"})).await?;
            run.outputs::<Value>().await?.to_string()
        }
    };
    store.close(Duration::from_secs(10)).await;
    Ok(said)
}
