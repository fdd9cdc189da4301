import type { ComponentChildren } from "preact";
import { useId, useLayoutEffect, useRef, useState } from "preact/hooks";

import { useAction } from "./action";
import { Problem } from "./text";

interface Props {
  title: string;
  /** The label of the button that does it. */
  verb: string;
  /** The dialog closes once this has succeeded, unless it gives false. */
  submit: (entries: FormData) => Promise<unknown>;
  close: () => void;
  isDangerous?: boolean;
  isWide?: boolean;
  isBlocked?: boolean;
  children?: ComponentChildren;
}

/** A modal form. The browser keeps the focus inside it, and gives the focus back when it closes. */
export function Dialog({ title, verb, submit, close, isDangerous, isWide, isBlocked, children }: Props) {
  const dialog = useRef<HTMLDialogElement>(null);
  const action = useAction();
  const id = useId();
  useLayoutEffect(() => dialog.current?.showModal(), []);
  return (
    <dialog ref={dialog} class={isWide ? "wide" : ""} aria-labelledby={id} onClose={close}>
      <form
        onSubmit={(event) => {
          event.preventDefault();
          const entries = new FormData(event.currentTarget);
          if (!isBlocked) action.run(async () => (await submit(entries)) !== false && dialog.current?.close());
        }}
      >
        <h2 id={id}>{title}</h2>
        {children}
        <Problem text={action.error} />
        <div class="buttons end">
          <button type="button" onClick={() => dialog.current?.close()}>
            Close
          </button>
          <button class={isDangerous ? "danger" : "primary"} aria-disabled={action.isBusy || isBlocked}>
            {verb}
          </button>
        </div>
      </form>
    </dialog>
  );
}

interface OpenerProps {
  label: string;
  /** For a screen reader, where several buttons have one label. */
  name?: string;
  class?: string;
  children: (close: () => void) => ComponentChildren;
}

/** A button, and the dialog that it opens. */
export function Opener({ label, name, class: className, children }: OpenerProps) {
  const [isOpen, setOpen] = useState(false);
  return (
    <>
      <button type="button" class={className} aria-label={name} aria-haspopup="dialog" onClick={() => setOpen(true)}>
        {label}
      </button>
      {isOpen && children(() => setOpen(false))}
    </>
  );
}

interface InputProps {
  label: string;
  name: string;
  hint?: string;
  required?: boolean;
  isSecret?: boolean;
  initial?: string;
  /** Makes it a choice. */
  options?: string[];
  onInput?: (value: string) => void;
}

/** One labelled line of a dialog. */
export function Input({ label, name, hint, required, isSecret, initial, options, onInput }: InputProps) {
  const id = useId();
  const shared = {
    id,
    name,
    required,
    "aria-describedby": hint && `${id}-hint`,
    onInput: (event: Event) => onInput?.((event.currentTarget as HTMLInputElement).value),
  };
  return (
    <div class="field">
      <label for={id}>
        {label}
        {!required && <span class="optional"> (optional)</span>}
      </label>
      <p class="hint" id={`${id}-hint`}>
        {hint}
      </p>
      {options ? (
        <select {...shared}>
          {options.map((option) => (
            <option key={option}>{option}</option>
          ))}
        </select>
      ) : isSecret ? (
        <input {...shared} type="password" autocomplete="off" />
      ) : (
        <input {...shared} defaultValue={initial} autocomplete="off" autocapitalize="off" spellcheck={false} />
      )}
    </div>
  );
}

/** A group of checkboxes under one name. */
export function Choices({
  legend,
  name,
  options,
  initial,
}: {
  legend: string;
  name: string;
  options: string[];
  initial: string[];
}) {
  return (
    <fieldset>
      <legend>{legend}</legend>
      {options.map((option) => (
        <label key={option} class="check">
          <input type="checkbox" name={name} value={option} defaultChecked={initial.includes(option)} />
          {option}
        </label>
      ))}
    </fieldset>
  );
}

export function textOf(entries: FormData, name: string): string {
  return (entries.get(name) as string | null) ?? "";
}

/** The items of a list that was typed with commas or spaces between them. */
export function itemsOf(text: string): string[] {
  return text.split(/[\s,]+/).filter(Boolean);
}

/** What was ticked in a group. An empty list would mean "the usual ones" to the server, so it is refused. */
export function tickedOf(entries: FormData, name: string): string[] {
  const ticked = entries.getAll(name) as string[];
  if (!ticked.length) throw new Error(`Tick at least one of the ${name}`);
  return ticked;
}
