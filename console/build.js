// Builds the pages into the server's crate, and the form into the approval card. With --check, it only compares.

import console from "node:console";
import { readdirSync, readFileSync, writeFileSync } from "node:fs";
import { relative } from "node:path";
import process from "node:process";

import { buildSync } from "esbuild";

const ASSETS = "../crates/server/assets";
const shared = { bundle: true, write: false, target: ["chrome123", "firefox120", "safari17.5"] };

const pages = buildSync({
  ...shared,
  entryPoints: { console: "src/console.tsx", gate: "src/gate.tsx", style: "src/styles/index.css" },
  outdir: ASSETS,
  format: "esm",
  minify: true,
});
const form = buildSync({
  ...shared,
  entryPoints: ["src/form.ts"],
  outfile: "../crates/mcp/card/form.js",
  globalName: "forms",
  banner: { js: "// Built from console/src/form.ts by `npm run build`. Do not edit." },
});
const copies = readdirSync("static").map((name) => ({
  path: `${ASSETS}/${name}`,
  text: readFileSync(`static/${name}`, "utf8"),
}));

const manifest = (folder) => JSON.parse(readFileSync(`${folder}/package.json`, "utf8"));
const notices = Object.keys(manifest(".").dependencies).map((name) => {
  const folder = `node_modules/${name}`;
  const files = readdirSync(folder).filter((file) => /^licen[cs]e/i.test(file));
  const { version, license } = manifest(folder);
  return [
    `${name} ${version}: ${license}`,
    ...files.map((file) => readFileSync(`${folder}/${file}`, "utf8").trim()),
  ].join("\n\n");
});
const licenses = {
  path: `${ASSETS}/LICENSES.txt`,
  text: `The scripts here hold these libraries.\n\n${notices.join("\n\n\n")}\n`,
};

for (const { path, text } of [...pages.outputFiles, ...form.outputFiles, ...copies, licenses]) {
  if (!process.argv.includes("--check")) {
    writeFileSync(path, text);
  } else if (readFileSync(path, "utf8") !== text) {
    console.error(`${relative("..", path)} is out of date; run \`npm run build\` in console/`);
    process.exitCode = 1;
  }
}
