// A host page: the card in a sandboxed frame, behind the official bridge. `relay` is the harness's way to the server.

import { AppBridge, PostMessageTransport } from "@modelcontextprotocol/ext-apps/app-bridge";

/** What MCP Apps gives a view that asks for nothing. */
const POLICY =
  "default-src 'none'; script-src 'unsafe-inline'; style-src 'unsafe-inline'; img-src data:; media-src data:";

window.modelContext = [];

window.paint = (theme) => {
  document.documentElement.style.cssText = `color-scheme: ${theme}; background: light-dark(#fff, #131417)`;
};

window.mount = async ({ html, hostContext, refusal }) => {
  const frame = Object.assign(document.createElement("iframe"), { title: "Card", sandbox: "allow-scripts" });
  frame.style.cssText = "display: block; width: 100%; border: 0";
  document.body.append(frame);
  window.paint(hostContext.theme);
  const capabilities = { serverTools: {}, updateModelContext: { text: {} } };
  const bridge = (window.bridge = new AppBridge(null, { name: "host", version: "1" }, capabilities, { hostContext }));
  bridge.oncalltool = (params) => window.relay(params);
  bridge.onsizechange = ({ height }) => (frame.style.height = `${height}px`);
  bridge.onupdatemodelcontext = async ({ content }) => (window.modelContext.push(content[0].text), {});
  const initialized = new Promise((resolve) => (bridge.oninitialized = resolve));
  if (refusal) {
    addEventListener("message", ({ data: { id }, source }) => {
      source.postMessage({ jsonrpc: "2.0", id, error: { code: -32602, message: refusal } }, "*");
    });
  } else {
    await bridge.connect(new PostMessageTransport(frame.contentWindow, frame.contentWindow));
  }
  const loaded = new Promise((resolve) => frame.addEventListener("load", resolve));
  frame.srcdoc = html.replace("<head>", `<head><meta http-equiv="Content-Security-Policy" content="${POLICY}">`);
  await Promise.all([loaded, refusal ?? initialized]);
};
