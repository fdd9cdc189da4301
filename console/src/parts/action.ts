import { useRef, useState } from "preact/hooks";

import { reasonOf } from "../words";

/** Does one thing at a time, and keeps the error of the last. */
export function useAction() {
  const isTaken = useRef(false);
  const [state, setState] = useState<{ isBusy: boolean; error?: string }>({ isBusy: false });
  const run = (work: () => Promise<unknown>) => {
    if (isTaken.current) return;
    isTaken.current = true;
    setState({ isBusy: true });
    void work()
      .then(() => undefined, reasonOf)
      .then((error) => {
        isTaken.current = false;
        setState({ isBusy: false, error });
      });
  };
  return { ...state, run };
}
