// The card: shows the run that the host gives it, sends answers, and follows what the run does with them.

/** Under the minute after which MCP clients give up on a call. */
const WAIT = "25s";
/** A host may ask its user about every call, so the card follows a busy run for this many waits and no more. */
const MAX_WAITS = 4;
const CLOCK_TICK_MS = 15_000;
/** Runs with an entity key share their `workflowId`, and so their gates' addresses, with later runs of that key. */
const ENTITY_PREFIX = "flowstate-entity-";

class Card {
  /** @type {Run | undefined} */
  #run;
  /** @type {Map<string, GateView>} */
  #gates = new Map();
  /** What has been delivered, in words for the agent. @type {string[]} */
  #delivered = [];
  #reads = 0;
  #host = new Host({
    result: (result) => this.#receive(result),
    cancelled: (reason) => this.#lackRun(`The call was cancelled${reason ? `: ${reason}` : "."}`),
    restyled: () => this.#drawTimes(),
  });

  async start() {
    part(document, ".refresh").addEventListener("click", () => void this.#refresh());
    setInterval(() => this.#drawTimes(), CLOCK_TICK_MS);
    const fail = (/** @type {string} */ cause) => {
      drawState("Not connected", "danger");
      this.#complain(cause + " The agent still has the run, and `flow signal` answers a gate from a terminal.");
    };
    try {
      await this.#host.connect(() => fail("The host has not answered this card."));
      if (!this.#run) drawState("Reading the run…");
      this.#complain();
    } catch (error) {
      fail(`The host refused this card. ${reasonOf(error)}`);
    }
  }

  /** @param {ToolResult} result */
  #receive(result) {
    const run = runIn(result);
    if (run) this.#show(run);
    else if (result.isError) this.#lackRun(sentence(textOf(result)));
  }

  /** @param {string} reason */
  #lackRun(reason) {
    if (this.#run) return;
    drawState("No run to show");
    this.#complain(reason);
  }

  #complain(trouble = "") {
    explain(part(document, ".trouble"), trouble);
  }

  /** @param {Run} run */
  #show(run) {
    const isStale = this.#run?.runId === run.runId && hasEnded(this.#run);
    if (isStale) return;
    this.#run = run;
    this.#complain();
    drawRun(run);
    this.#drawGates(run);
    this.#drawTimes();
  }

  /** A gate that is still open keeps its view, and so the focus and a half-written comment. @param {Run} run */
  #drawGates(run) {
    const open = new Map(
      gatesOf(run).map((gate) => [JSON.stringify([run.runId, gate.address, gate.path, gate.stepId]), gate]),
    );
    for (const [key, view] of this.#gates) {
      view.setClosed(!open.has(key));
      if (open.has(key) || view.isTouched) continue;
      view.element.remove();
      this.#gates.delete(key);
    }
    for (const [key, gate] of open) {
      const view = this.#gates.get(key) ?? new GateView(run, gate, (values) => this.#answer(run, gate, values));
      view.showVotes(gate);
      if (this.#gates.has(key)) continue;
      this.#gates.set(key, view);
      part(document, ".gates").append(view.element);
    }
    const isAnswerable = [...this.#gates.values()].some((view) => view.takesAnswer);
    part(document, ".caveat").hidden = !isAnswerable && !this.#delivered.length;
  }

  #drawTimes() {
    for (const view of this.#gates.values()) view.showDeadline(this.#host.context);
    const started = this.#run?.startTime;
    say(part(document, ".started"), started ? `· ${fromNow(new Date(started))}` : "");
  }

  /** @param {Run} run @param {Gate} gate @param {Values} values */
  async #answer(run, gate, values) {
    const delivery = await this.#deliver(run, gate, values);
    if (delivery.fate === "delivered") {
      const approved = /** @type {{boolValue?: boolean} | undefined} */ (values.approved?.literal)?.boolValue;
      this.#delivered.push(`${approved === undefined ? "an answer" : `approved=${approved}`} to the gate ${gate.address || gate.stepId}`);
      void this.#follow();
    } else if (delivery.fate === "refused") {
      // The gate may have closed since it was drawn.
      await this.#refresh();
    }
    return delivery;
  }

  /** @type {(run: Run, gate: Gate, namedValues: Values) => Promise<Delivery>} */
  async #deliver({ workflowId, runId, signalTool }, gate, namedValues) {
    if (workflowId.startsWith(ENTITY_PREFIX) && (await this.#refresh())?.runId !== runId) {
      return { fate: "undelivered", reason: "The card could not confirm that this is still the same run." };
    }
    try {
      const signal = { workflowId, name: gate.signalName, gate: gate.address, payload: { namedValues } };
      const result = await this.#host.call(signalTool ?? "flowstate_signal", signal);
      return result.isError ? { fate: "refused", reason: sentence(textOf(result)) } : { fate: "delivered" };
    } catch (error) {
      return { fate: error instanceof Silence ? "unknown" : "undelivered", reason: reasonOf(error) };
    }
  }

  /** Reads the run until it ends, asks something else, or has nothing to execute it. */
  async #follow() {
    for (let waits = 0; waits < MAX_WAITS; waits++) {
      // Only the first read is prompt, so that a long step after the gate does not leave the gate on show.
      const run = await this.#refresh(waits ? WAIT : "1s");
      this.#host.tellModel(
        `The approval card delivered ${this.#delivered.join(", and ")} of ${this.#run?.workflowId}. ` +
          "That does not prove who chose. Call flowstate_get to see what the run did.",
      );
      if (!run || hasEnded(run) || gatesOf(run).length || run.notice) return;
    }
  }

  /** Draws and returns the run as it is now, or says why it cannot. @param {string} [wait] */
  async #refresh(wait) {
    document.body.classList.toggle("reading", ++this.#reads > 0);
    try {
      const result = await this.#host.call("flowstate_get", {
        workflowId: this.#run?.workflowId,
        ...(wait && { wait }),
      });
      const run = runIn(result);
      if (!run) throw new Error(textOf(result) || "the answer held no run");
      this.#show(run);
      return run;
    } catch (error) {
      this.#complain(`The run could not be read again, so this may be out of date. ${reasonOf(error)}`);
      return undefined;
    } finally {
      document.body.classList.toggle("reading", --this.#reads > 0);
    }
  }
}

void new Card().start();
