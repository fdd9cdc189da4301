// The view's side of MCP Apps 2026-01-26: JSON-RPC with the parent frame, the host's theme, and the card's size.

const HANDSHAKE_MS = 10_000;
/** A host may ask its user before it relays a call. */
const CALL_MS = 120_000;
const METHOD_NOT_FOUND = -32601;

/** The host did not answer a request, so it may or may not have acted on it. */
class Silence extends Error {}

class Host {
  /** @type {HostContext} */
  context = {};
  /** @type {Map<unknown, (reply: {result?: unknown, error?: {message: string}}) => void>} */
  #pending = new Map();
  #lastId = 0;
  #listener;
  #hearsModelContext = false;
  #isOpen = true;
  #size = new ResizeObserver(() => this.#reportSize());

  /** @param {HostListener} listener */
  constructor(listener) {
    this.#listener = listener;
    addEventListener("message", ({ source, data }) => {
      if (source === parent && data?.jsonrpc === "2.0") this.#receive(data);
    });
  }

  /** Waits for a slow host as long as it takes, but says so. @param {() => void} onSlow */
  async connect(onSlow) {
    const slow = setTimeout(onSlow, HANDSHAKE_MS);
    const { hostContext, hostCapabilities } = await this.#request("ui/initialize", {
      protocolVersion: "2026-01-26",
      appInfo: { name: "flowstate-approval-card", version: "1" },
      appCapabilities: { availableDisplayModes: ["inline"] },
    }).finally(() => clearTimeout(slow));
    this.#hearsModelContext = Boolean(hostCapabilities?.updateModelContext);
    this.#restyle(hostContext);
    this.#send({ method: "ui/notifications/initialized", params: {} });
    this.#size.observe(document.body);
  }

  /** @param {string} name @param {object} toolArguments @returns {Promise<ToolResult>} */
  call(name, toolArguments) {
    return new Promise((resolve, reject) => {
      const timer = setTimeout(() => reject(new Silence("the host did not answer")), CALL_MS);
      this.#request("tools/call", { name, arguments: toolArguments })
        .then(resolve, reject)
        .finally(() => clearTimeout(timer));
    });
  }

  /** Lets the agent know, at its next turn, what happened here. @param {string} text */
  tellModel(text) {
    if (!this.#hearsModelContext) return;
    // The agent can read the run anyway, so a refusal loses nothing.
    this.#request("ui/update-model-context", { content: [{ type: "text", text }] }).catch(() => {});
  }

  /** @param {string} method @param {object} params @returns {Promise<any>} */
  #request(method, params) {
    const id = ++this.#lastId;
    return new Promise((resolve, reject) => {
      this.#pending.set(id, ({ result, error }) => (error ? reject(new Error(error.message)) : resolve(result ?? {})));
      this.#send({ id, method, params });
    });
  }

  /** A sandboxed frame cannot know its parent's origin. @param {object} message */
  #send(message) {
    if (this.#isOpen) parent.postMessage({ jsonrpc: "2.0", ...message }, "*");
  }

  /** @param {{id?: unknown, method?: string, params?: any, result?: unknown, error?: {message: string}}} message */
  #receive(message) {
    const { id, method, params } = message;
    switch (method) {
      case undefined:
        this.#pending.get(id)?.(message);
        return void this.#pending.delete(id);
      case "ui/notifications/tool-result":
        return this.#listener.result(params ?? {});
      case "ui/notifications/tool-cancelled":
        return this.#listener.cancelled(params?.reason);
      case "ui/notifications/host-context-changed":
        return this.#restyle(params);
      case "ping":
        return this.#send({ id, result: {} });
      case "ui/resource-teardown":
        this.#send({ id, result: {} });
        this.#isOpen = false;
        return this.#size.disconnect();
      default:
        if (id !== undefined) this.#send({ id, error: { code: METHOD_NOT_FOUND, message: `no method ${method}` } });
    }
  }

  /** @param {HostContext} changes */
  #restyle(changes) {
    const { theme, styles } = Object.assign(this.context, changes);
    const root = document.documentElement;
    root.removeAttribute("style");
    if (theme === "light" || theme === "dark") root.style.colorScheme = theme;
    for (const [name, value] of Object.entries(styles?.variables ?? {})) {
      if (name.startsWith("--") && value) root.style.setProperty(name, value);
    }
    this.#listener.restyled();
  }

  #reportSize() {
    const height = Math.ceil(document.body.getBoundingClientRect().height);
    this.#send({ method: "ui/notifications/size-changed", params: { width: innerWidth, height } });
  }
}

/** The first text block of a tool's result. @param {ToolResult} result */
function textOf({ content }) {
  return (Array.isArray(content) && content.find((block) => block?.type === "text")?.text) || "";
}
