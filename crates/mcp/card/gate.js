// One gate: its question, the controls that answer it, and what became of the answer.

/** A longer prompt is set as prose, not as a headline. */
const MAX_HEADLINE_CHARACTERS = 140;
const GATE_TEMPLATE = /** @type {HTMLTemplateElement} */ (part(document, ".gate-template"));

let gatesMade = 0;

class GateView {
  element = part(document.importNode(GATE_TEMPLATE.content, true), ".gate");
  /** Whether somebody has pressed a button or typed here. If so it stays on the card after it closes. */
  isTouched = false;
  /** @type {Delivery["fate"] | "sending" | undefined} */
  #fate;
  /** The host once left an answer unacknowledged, so a later refusal does not show that none arrived. */
  #isInDoubt = false;
  #isClosed = false;
  #gate;
  #answer;
  #form;
  #comment = /** @type {HTMLTextAreaElement} */ (part(this.element, "textarea"));

  /** @param {Run} run @param {Gate} gate @param {(values: Values) => Promise<Delivery>} answer */
  constructor(run, gate, answer) {
    this.#gate = gate;
    this.#answer = answer;
    this.#form = new forms.Form(forms.fieldsOf(gate));
    this.#describe();
    this.#offerAnswers(run);
    this.element.addEventListener("input", () => (this.isTouched = true));
    for (const [selector, approved] of Object.entries({ ".approve": true, ".reject": false })) {
      const button = part(this.element, selector);
      button.addEventListener("click", () => void this.#press(button, approved));
    }
  }

  get takesAnswer() {
    return !part(this.element, ".controls").hidden && !this.#isClosed;
  }

  /** @param {HostContext} context */
  showDeadline(context) {
    say(part(this.element, ".deadline"), deadlineOf(this.#gate, context));
  }

  /** @param {Gate} gate As it is now. */
  showVotes({ approvals = 0, approvalsNeeded }) {
    part(this.element, ".votes").hidden = !approvalsNeeded;
    say(part(this.element, ".votes span"), approvalsNeeded ? `${approvals} of ${approvalsNeeded} approvals` : "");
  }

  /** @param {boolean} isClosed */
  setClosed(isClosed) {
    this.#isClosed = isClosed;
    if (isClosed && this.#fate !== "delivered" && this.#fate !== "sending") this.#showMissed();
    this.element.classList.toggle("closed", isClosed);
  }

  #describe() {
    const { prompt, promptTruncated, policed, signalName, stepId, path = [], address } = this.#gate;
    const heading = say(part(this.element, ".prompt"), prompt || `Waiting for ${signalName}`);
    heading.id = `gate-${++gatesMade}`;
    heading.classList.toggle("long", heading.textContent.length > MAX_HEADLINE_CHARACTERS);
    part(this.element, ".controls").setAttribute("aria-labelledby", heading.id);
    part(this.element, ".cut").hidden = !promptTruncated;
    part(this.element, ".lock").setAttribute("href", policed ? "#locked" : "#unlocked");
    say(part(this.element, ".policy"), `${policed ? "A" : "No"} policy limits who may answer`);
    say(part(this.element, ".step"), address || [...path, stepId].join("/"));
    say(part(this.element, ".signal"), signalName);
  }

  /** @param {Run} run */
  #offerAnswers(run) {
    const way = !this.#gate.prompt ? ".no-question" : run.isAnsweredInTerminal ? ".terminal" : ".controls";
    part(this.element, way).hidden = false;
    this.#comment.before(this.#form.element);
    if (!forms.decides(this.#gate)) {
      this.#comment.hidden = part(this.element, ".reject").hidden = true;
      say(part(this.element, ".approve span"), "Send");
    }
    if (way !== ".terminal") return;
    say(part(this.element, ".to-approve"), signalCommand(run, this.#gate, true));
    say(part(this.element, ".to-reject"), signalCommand(run, this.#gate, false));
  }

  /** @param {HTMLElement} button @param {boolean} approved */
  async #press(button, approved) {
    const choice = button.textContent;
    const comment = this.#comment.value.trim();
    const values = forms.answerOf(this.#gate, this.#form, approved, comment);
    if (!values) return;
    this.isTouched = true;
    this.#fate = "sending";
    // The button is about to be disabled, and would drop the focus.
    this.#report("info", `Sending “${choice}”…`).focus();
    this.#enable(false);

    const { fate, reason } = await this.#answer(values);
    this.#fate = fate;
    this.#isInDoubt ||= fate === "unknown";
    if (fate === "delivered") {
      this.#report("info", `“${choice}” was delivered.`, "", comment);
    } else if (this.#isClosed) {
      this.#showMissed();
    } else {
      this.#showFailure(reason);
      this.#enable(true);
      if (this.element.contains(document.activeElement) && document.hasFocus()) button.focus();
    }
  }

  #showFailure(reason = "") {
    if (this.#fate === "refused") {
      this.#report("danger", "The server refused this answer.", reason);
    } else if (this.#fate === "unknown") {
      this.#report(
        "warning",
        "This answer may not have arrived.",
        `${reason} It is safe to send again: a gate takes only one.`,
      );
    } else {
      this.#report("danger", "This answer was not sent.", reason + " Try again, or use `flow signal` in a terminal.");
    }
  }

  #showMissed() {
    const cause = this.#isInDoubt
      ? "The host never said whether the answer from this card arrived."
      : "It timed out, was answered elsewhere or its run stopped. No answer from this card was delivered.";
    this.#report("warning", "This gate has closed.", cause, this.#comment.value.trim());
  }

  /** @param {string} tone @param {string} headline */
  #report(tone, headline, reason = "", comment = "") {
    const receipt = part(this.element, ".receipt");
    receipt.hidden = false;
    receipt.dataset.tone = tone;
    say(part(receipt, "strong"), headline);
    explain(part(receipt, ".reason"), reason);
    say(part(receipt, ".comment"), comment && `Comment: ${comment}`);
    return receipt;
  }

  /** @param {boolean} isEnabled */
  #enable(isEnabled) {
    for (const control of this.element.querySelectorAll("button, input, select, textarea"))
      control.toggleAttribute("disabled", !isEnabled);
  }
}
