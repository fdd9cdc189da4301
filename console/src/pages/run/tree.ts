// Turns a run's list of steps into a tree, by their addresses, and that into the rows that are on show.

import { type StepRun, StepRun_State as State } from "../../gen/flowstate/v1/steps_pb";

/** A step, or one iteration or branch of one. */
export interface Node {
  address: string;
  label: string;
  /** An iteration or a branch has none. */
  step?: StepRun;
  state: State;
  startMs: number;
  endMs?: number;
  /** With those of the steps that it holds. */
  tokens: number;
  parent?: Node;
  children: Node[];
}

export interface Row {
  node: Node;
  depth: number;
  position: number;
  siblings: number;
  isOpen: boolean;
}

export interface Tree {
  roots: Node[];
  byAddress: Map<string, Node>;
}

/** An iteration shows the first of these that any of its steps has. */
const TELLING = [
  State.FAILED,
  State.RUNNING,
  State.WAITING,
  State.STOPPED,
  State.TOLERATED,
  State.COMPLETED,
  State.KEPT,
];
const FOLDED_KINDS = ["for_each", "loop", "agent"];

export function buildTree(steps: StepRun[]): Tree {
  const byAddress = new Map<string, Node>();
  const roots: Node[] = [];
  const add = (node: Node) => {
    byAddress.set(node.address, node);
    (node.parent?.children ?? roots).push(node);
    return node;
  };
  /** The node that holds the steps of `block`, such as `each[2]`. A call's and an arm's stand right under their step. */
  const holderOf = (block: string, startMs: number): Node | undefined => {
    const cut = block.lastIndexOf("/") + 1;
    const mark = cut + block.slice(cut).search(/[[#?(]/);
    const owner = byAddress.get(block.slice(0, mark));
    if (!owner || "?(".includes(block.charAt(mark))) return owner;
    const label = block.charAt(mark) === "#" ? `branch ${Number(block.slice(mark + 1)) + 1}` : block.slice(mark);
    return (
      byAddress.get(block) ??
      add({ address: block, label, state: State.SKIPPED, startMs, tokens: 0, parent: owner, children: [] })
    );
  };

  for (const step of steps) {
    const { address, state, startMs, endMs } = step;
    const cut = address.lastIndexOf("/");
    // A compensation runs after all else, so it stands at the end and not in its step's place.
    const isUndo = address.endsWith("@undo");
    const parent = cut < 0 || isUndo ? undefined : holderOf(address.slice(0, cut), startMs);
    const label = isUndo ? `undo ${address.slice(0, -"@undo".length)}` : parent ? address.slice(cut + 1) : address;
    add({ address, label, step, state, startMs, endMs, tokens: Number(step.tokens), parent, children: [] });
  }
  roots.forEach(sumUp);
  return { roots, byAddress };
}

function sumUp(node: Node) {
  const { children } = node;
  children.forEach(sumUp);
  node.tokens = children.reduce((sum, child) => sum + child.tokens, node.tokens);
  if (!node.step) {
    node.state = TELLING.find((state) => children.some((child) => child.state === state)) ?? node.state;
    const isOver = children.every((child) => child.endMs !== undefined);
    node.endMs = isOver ? children.reduce((end, child) => Math.max(end, child.endMs ?? 0), 0) : undefined;
  }
  // An iteration or a branch of one step is that step.
  node.children = children.map((child) => {
    const [only] = child.children;
    if (child.step || !only || child.children.length > 1) return child;
    return Object.assign(only, {
      label: startsOpen(child) ? only.label : `${child.label} ${only.label}`,
      parent: node,
    });
  });
}

/** Loops, their iterations and agents start folded. */
export function startsOpen(node: Node): boolean {
  return node.step ? !FOLDED_KINDS.includes(node.step.kind) : !node.label.startsWith("[");
}

export function rowsOf(tree: Tree, isOpen: (node: Node) => boolean): Row[] {
  const rows: Row[] = [];
  const walk = (nodes: Node[], depth: number) =>
    nodes.forEach((node, index) => {
      const row = {
        node,
        depth,
        position: index + 1,
        siblings: nodes.length,
        isOpen: node.children.length > 0 && isOpen(node),
      };
      rows.push(row);
      if (row.isOpen) walk(node.children, depth + 1);
    });
  walk(tree.roots, 0);
  return rows;
}

export function ancestorsOf(node?: Node): Node[] {
  return node?.parent ? [node.parent, ...ancestorsOf(node.parent)] : [];
}
