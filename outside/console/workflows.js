// The Flowfiles that the console's tests show.

import { flowfile } from "./desk.js";

export const MARKUP = `<img src=x onerror=alert(1)><script>alert(2)</script><a href=//x.test>a</a>`;

export function refund(shop, { timeout = "20h", top = "" } = {}) {
  return flowfile(
    "refund",
    `${top}
steps:
  - id: order
    http: {url: "${shop}/orders/1042", parse_json: true}
  - id: review
    wait_for_signal:
      name: decision
      prompt: Refund order 1042? The parcel arrived damaged.
      timeout: ${timeout}
      payload:
        cents: {type: int, required: true, must: this <= 8400, description: "How much to give back, up to 8400."}
        method: {type: enum, values: [card, voucher], default: card}
  - id: pay
    if: \${steps.review.payload.?approved.orValue(false)}
    http: {method: POST, url: "${shop}/refunds", json: "\${steps.review.payload}"}
  - id: note
    log: {message: closed}`,
  );
}

export const RELEASE = flowfile(
  "release",
  `steps:
  - id: vote
    wait_for_signals: {name: ship, prompt: Ship 4.2.0 to production?, quorum: {approve: 2}, timeout: 48h}`,
);

/** It charges, and then fails on `typo`. */
export function billing(shop, { typo = "idd", top = "" } = {}) {
  return flowfile(
    "billing",
    `${top}
steps:
  - id: charge
    http: {method: POST, url: "${shop}/charges", json: {cents: 1900}, parse_json: true}
  - id: receipt
    http: {method: POST, url: "${shop}/mail", json: {charge: "\${steps.charge.json.${typo}}"}}`,
  );
}

export function sync(shop, cron = "0 2 * * 1-5") {
  return flowfile(
    "stock-sync",
    `description: Each night, copies the stock of every warehouse to the shop.
triggers: [{schedule: {cron: "${cron}"}}]
labels: {team: operations}
inputs:
  regions: {type: list(string), default: [north, east, south, west], description: The warehouses to read.}
  publish: {type: bool, default: true}
steps:
  - id: lock
    http: {method: POST, url: "${shop}/locks", parse_json: true}
    undo:
      http: {method: DELETE, url: "${shop}/locks/\${steps.lock.json.id}"}
  - id: prepare
    parallel:
      - steps: [{id: prices, http: {url: "${shop}/prices"}}]
      - steps: [{id: catalog, http: {url: "${shop}/catalog"}}]
  - id: each
    for_each:
      items: \${inputs.regions}
      as: region
      steps:
        - id: stock
          retry: {attempts: 2, interval: 100ms}
          http: {url: "${shop}/stock/\${region}", parse_json: true}
        - id: say
          log: {message: "read \${region}"}
  - id: publish
    if: \${inputs.publish}
    http: {method: PUT, url: "${shop}/shop/stock", json: {count: "\${size(steps.each.results)}"}}
outputs:
  warehouses: {value: "\${size(steps.each.results)}"}`,
  );
}

/** It has 10,000 steps, in 1,000 iterations. */
export const MANY = flowfile(
  "many",
  `steps:
  - id: each
    for_each:
      items: \${lists.range(1000)}
      steps:
        - {id: twice, value: "\${item * 2}"}
${[..."abcdefghi"].map((id) => `        - {id: say_${id}, log: {message: "\${steps.twice.value}"}}`).join("\n")}`,
);

export function fetching(url) {
  return flowfile("fetch", `steps: [{id: get, http: {url: "${url}"}}]`);
}

export const HELPER = flowfile(
  "helper",
  `steps:
  - id: fix
    agent: {model: fast, prompt: Find the cause., tools: [notes.*], approve: none}`,
);

/** Has the desk's server be the model `fast`, which calls a tool of the MCP server `notes`, and then answers. */
export function serveAgent(desk) {
  const call = { id: "c1", type: "function", function: { name: "notes_read", arguments: '{"page":"outage"}' } };
  desk.routes["/v1/chat/completions"] = ({ body }) => {
    const { messages, tools } = JSON.parse(body);
    call.function.name = tools[0].function.name;
    const choice = messages.some(({ role }) => role === "tool")
      ? { message: { content: "The disk was full." }, finish_reason: "stop" }
      : { message: { content: "I will read the notes.", tool_calls: [call] }, finish_reason: "tool_calls" };
    return [200, { choices: [choice], usage: { prompt_tokens: 120, completion_tokens: 15 } }];
  };
  desk.routes["/mcp"] = ({ method: verb, body }) => {
    if (verb !== "POST") return [405, {}];
    const { id, method, params } = JSON.parse(body);
    const results = {
      initialize: {
        protocolVersion: params?.protocolVersion,
        capabilities: { tools: {} },
        serverInfo: { name: "notes", version: "1" },
      },
      "tools/list": {
        tools: [{ name: "read", inputSchema: { type: "object", properties: { page: { type: "string" } } } }],
      },
      "tools/call": { content: [{ type: "text", text: "disk: 100%" }] },
    };
    if (id === undefined) return [202, {}];
    const answer = results[method]
      ? { result: results[method] }
      : { error: { code: -32601, message: "no such method" } };
    return [200, { jsonrpc: "2.0", id, ...answer }];
  };
}
