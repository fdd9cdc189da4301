/** Control characters, and those that would make text read in another order than it is written in. */
const UNSEEN = /[^\P{Cc}\t\n\r]|[\u202a-\u202e\u2066-\u2069]/gu;

/** A workflow's text, with nothing in it that could hide or reorder the rest. */
export function visible(text: string): string {
  return text.replace(UNSEEN, (unseen) => `⟨U+${unseen.charCodeAt(0).toString(16).toUpperCase().padStart(4, "0")}⟩`);
}
