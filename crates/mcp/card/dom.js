// The only way in which text reaches the page, so that none can become markup.

/** Control characters, and those that would make text read in another order than it is written in. */
const UNSEEN = /[^\P{Cc}\t\n\r]|[\u202a-\u202e\u2066-\u2069]/gu;

/** @param {ParentNode} parent @param {string} selector */
function part(parent, selector) {
  return /** @type {HTMLElement} */ (parent.querySelector(selector));
}

/** Shows `text` in `element`, and hides the element if there is none. @param {HTMLElement} element */
function say(element, text = "") {
  const shown = text.replace(
    UNSEEN,
    (unseen) => `⟨U+${unseen.charCodeAt(0).toString(16).toUpperCase().padStart(4, "0")}⟩`,
  );
  // Writing the same text again would have a screen reader repeat it.
  if (element.textContent !== shown) element.textContent = shown;
  element.hidden = !shown;
  return element;
}

/** Says a message of Flowstate's own, in which backticks enclose code. @param {HTMLElement} element */
function explain(element, message = "") {
  if (element.dataset.message === message) return;
  element.dataset.message = message;
  const pieces = message
    .split(/`([^`]+)`/)
    .map((piece, index) => say(document.createElement(index % 2 ? "code" : "span"), piece));
  element.replaceChildren(...pieces);
  element.hidden = !message;
}
