// The steps as a tree beside a waterfall. Only the rows in view are on the page, so a long run costs no more than a short one.

import { useEffect, useMemo, useRef, useState } from "preact/hooks";

import { Icon } from "../../parts/icon";
import { Mark, STEP_LOOKS } from "../../parts/status";
import { count, length } from "../../words";
import { ancestorsOf, type Node, type Row, rowsOf, startsOpen, type Tree } from "./tree";

/** As `.step` in the styles. */
const ROW_PIXELS = 34;
/** More than the tallest window holds. */
const ROWS_DRAWN = 80;
const ROWS_ABOVE = 15;
const PAGE_ROWS = 15;

interface Props {
  tree: Tree;
  /** How long the run has taken. */
  totalMs: number;
  selected?: string;
  select: (address: string) => void;
}

export function Steps({ tree, totalMs, selected, select }: Props) {
  const scroller = useRef<HTMLDivElement>(null);
  const [top, setTop] = useState(0);
  const [toggled, setToggled] = useState<ReadonlyMap<string, boolean>>(new Map());
  const holders = useMemo(() => ancestorsOf(tree.byAddress.get(selected ?? "")), [tree, selected]);
  const rows = useMemo(
    () => rowsOf(tree, (node) => holders.includes(node) || (toggled.get(node.address) ?? startsOpen(node))),
    [tree, toggled, holders],
  );
  const index = useMemo(() => rows.findIndex((row) => row.node.address === selected), [rows, selected]);

  useEffect(() => {
    const view = scroller.current;
    if (!view || index < 0) return;
    const offset = index * ROW_PIXELS;
    const isFar = Math.abs(offset - view.scrollTop) > 2 * view.clientHeight;
    const nearest = Math.min(Math.max(view.scrollTop, offset + ROW_PIXELS - view.clientHeight), offset);
    view.scrollTop = isFar ? offset - view.clientHeight / 2 : nearest;
  }, [index]);

  /** What was opened to show the selection stays open when that moves on. */
  const choose = (node?: Node, isOpen?: boolean) => {
    if (!node) return;
    const opened = holders.map(({ address }) => [address, true] as const);
    setToggled(new Map([...toggled, ...opened, ...(isOpen === undefined ? [] : [[node.address, isOpen] as const])]));
    select(node.address);
  };
  const press = (event: KeyboardEvent) => {
    const row = rows[index];
    const move = (to: number) => choose(rows[Math.max(0, Math.min(to, rows.length - 1))]?.node);
    const actions: Record<string, (() => void) | undefined> = {
      ArrowDown: () => move(index + 1),
      ArrowUp: () => move(index - 1),
      PageDown: () => move(index + PAGE_ROWS),
      PageUp: () => move(index - PAGE_ROWS),
      Home: () => move(0),
      End: () => move(rows.length),
      ArrowRight: () => (row?.isOpen ? move(index + 1) : choose(row?.node, true)),
      ArrowLeft: () => (row?.isOpen ? choose(row.node, false) : choose(row?.node.parent)),
    };
    const action = actions[event.key];
    if (!action || event.altKey || event.metaKey) return;
    event.preventDefault();
    action();
  };

  const first = Math.max(0, Math.floor(top / ROW_PIXELS) - ROWS_ABOVE);
  const drawn = Array.from({ length: Math.max(0, Math.min(ROWS_DRAWN, rows.length - first)) }, (_, nth) => first + nth);
  if (index >= 0 && !drawn.includes(index)) drawn.push(index);
  return (
    <div class="card steps">
      <div class="steps-head" aria-hidden="true">
        <span>Step</span>
        <span class="axis">
          <span>0</span>
          <span>{length(totalMs)}</span>
        </span>
      </div>
      <div
        ref={scroller}
        class="steps-view"
        role="tree"
        aria-label="Steps"
        aria-activedescendant={index < 0 ? undefined : `step-${index}`}
        tabIndex={0}
        onKeyDown={press}
        onScroll={(event) => setTop(event.currentTarget.scrollTop)}
      >
        <div role="none" style={{ height: `${rows.length * ROW_PIXELS}px` }}>
          {drawn.map((nth) => {
            const row = rows[nth];
            return (
              row && (
                <Step
                  key={row.node.address}
                  row={row}
                  nth={nth}
                  isSelected={nth === index}
                  totalMs={totalMs}
                  choose={choose}
                />
              )
            );
          })}
        </div>
      </div>
    </div>
  );
}

interface StepProps {
  row: Row;
  nth: number;
  isSelected: boolean;
  totalMs: number;
  choose: (node: Node, isOpen?: boolean) => void;
}

function Step({ row: { node, depth, position, siblings, isOpen }, nth, isSelected, totalMs, choose }: StepProps) {
  const look = STEP_LOOKS[node.state];
  const tookMs = (node.endMs ?? totalMs) - node.startMs;
  const share = (milliseconds: number) => `${(100 * milliseconds) / Math.max(totalMs, 0.001)}%`;
  const { kind = "", attempts = 0 } = node.step ?? {};
  const notes = [
    kind,
    (kind === "for_each" || kind === "loop") && `× ${node.children.length.toLocaleString("en")}`,
    attempts > 1 && count(attempts, "attempt"),
    node.tokens > 0 && count(node.tokens, "token"),
  ];
  return (
    <div
      id={`step-${nth}`}
      class="step"
      role="treeitem"
      aria-level={depth + 1}
      aria-posinset={position}
      aria-setsize={siblings}
      aria-selected={isSelected}
      aria-expanded={node.children.length ? isOpen : undefined}
      style={{ top: `${nth * ROW_PIXELS}px`, "--depth": depth }}
      onClick={(event) => choose(node, !isOpen || !((event.target as Element).closest(".twist") || isSelected))}
    >
      <span class="step-name">
        <span class="twist">{node.children.length > 0 && <Icon name="chevron" />}</span>
        <Mark look={look} />
        <span class="step-label">{node.label}</span>
        <span class="step-notes">{notes.filter(Boolean).join(" · ")}</span>
      </span>
      <span class="step-took">{length(tookMs)}</span>
      <span class="lane">
        <span
          class={`bar ${look[1]}${node.children.length ? " holder" : ""}`}
          style={{ left: share(node.startMs), width: share(tookMs) }}
        />
      </span>
    </div>
  );
}
