// What each version of a workflow changed.

import { structuredPatch } from "diff";
import { useCallback } from "preact/hooks";

import { flow } from "../../api";
import type { GetWorkflowResponse } from "../../gen/flowstate/v1/saved_pb";
import { useQuery } from "../../live";
import { Loaded, Section } from "../../parts/page";
import { Code } from "../../parts/text";
import { setParams, useRoute } from "../../router";
import { spell } from "../../values";
import { visible } from "../../visible";

const DIFF_MS = 1000;

function textsOf(version?: GetWorkflowResponse): Map<string, string> {
  if (!version) return new Map();
  const inputs = Object.keys(version.inputs).length ? `${spell(version.inputs)}\n` : "";
  const callees = Object.entries(version.files).map(([path, text]) => [`The file ${path}`, text] as const);
  return new Map([
    ["The Flowfile", version.source],
    ...callees,
    ["Its tests", version.tests],
    ["The inputs of its schedule", inputs],
  ]);
}

async function load(name: string, version: number, signal: AbortSignal) {
  const get = (version: number) => (version > 0 ? flow.getWorkflow({ name, version }, { signal }) : undefined);
  const before = textsOf(await get(version - 1));
  const after = textsOf(await get(version));
  const pairs = [...new Set([...after.keys(), ...before.keys()])].map((title) => ({
    title,
    old: before.get(title) ?? "",
    text: after.get(title) ?? "",
  }));
  const changed = pairs.filter(({ old, text }) => old !== text);
  return changed.map(({ title, old, text }) => ({
    title,
    text,
    hunks: structuredPatch("", "", old, text, "", "", { timeout: DIFF_MS, stripTrailingCr: true })?.hunks,
  }));
}

export function Versions({ name, latest }: { name: string; latest: number }) {
  const version = Number(useRoute().params.version) || latest;
  const query = useQuery(
    useCallback((signal) => load(name, version, signal), [name, version]),
    false,
  );
  return (
    <div class="stack whole">
      <label class="line">
        What changed in
        <select value={version} onChange={(event) => setParams({ version: event.currentTarget.value })}>
          {Array.from({ length: latest }, (_, index) => latest - index).map((number) => (
            <option key={number} value={number}>
              version {number}
            </option>
          ))}
        </select>
      </label>
      <Loaded query={query}>
        {(changes) =>
          changes.length ? (
            changes.map(({ title, text, hunks }) => (
              <Section key={title} title={visible(title)}>
                {!hunks && (
                  <>
                    <p class="quiet">Too much changed to compare. This is the new text.</p>
                    <Code text={text} />
                  </>
                )}
                {hunks?.length === 0 && <p class="quiet">Only its line ends changed.</p>}
                {hunks?.map(({ newStart, lines }) => (
                  <pre key={newStart} class="code diff" tabIndex={0}>
                    <span class="quiet">From line {Math.max(newStart, 1)}</span>
                    {lines.map((line, index) => {
                      const Tag = line.startsWith("+") ? "ins" : line.startsWith("-") ? "del" : "span";
                      return <Tag key={index}>{visible(line)}</Tag>;
                    })}
                  </pre>
                ))}
              </Section>
            ))
          ) : (
            <p class="quiet">Only a sensitive value changed, and that is not shown.</p>
          )
        }
      </Loaded>
    </div>
  );
}
