// Keeps what is on the page current. One long poll hears of every change, and each query then loads again.

import { Code, ConnectError } from "@connectrpc/connect";
import { useEffect, useState } from "preact/hooks";

import { flow } from "./api";
import { pause, reasonOf } from "./words";

const POLL_SECONDS = 25n;
const RETRY_MS = 1000;
/** A busy store changes all the time. */
const LEAST_GAP_MS = 300;

export type Connection = "connecting" | "live" | "lost" | "signed out";

const changes = new EventTarget();

/** Has every live query load again. */
export function refresh() {
  changes.dispatchEvent(new Event("change"));
}

/** Runs the long poll. A hidden tab does not poll, because a browser opens only six connections to one server. */
export function useConnection(): Connection {
  const [connection, setConnection] = useState<Connection>("connecting");
  useEffect(() => {
    let stop = new AbortController();
    const poll = async (signal: AbortSignal) => {
      let cursor = "";
      while (!signal.aborted) {
        try {
          ({ cursor } = await flow.getChange({ cursor, wait: { seconds: POLL_SECONDS } }, { signal }));
          setConnection("live");
          refresh();
          await pause(LEAST_GAP_MS);
        } catch (error) {
          if (signal.aborted) return;
          if (ConnectError.from(error).code === Code.Unauthenticated) return setConnection("signed out");
          setConnection("lost");
          cursor = "";
          await pause(RETRY_MS);
        }
      }
    };
    const restart = () => {
      stop.abort();
      stop = new AbortController();
      if (!document.hidden) void poll(stop.signal);
    };
    void poll(stop.signal);
    document.addEventListener("visibilitychange", restart);
    return () => {
      stop.abort();
      document.removeEventListener("visibilitychange", restart);
    };
  }, []);
  return connection;
}

export interface Query<T> {
  data?: T;
  error?: string;
  /** Whether `data` came from an earlier `load`. */
  isStale: boolean;
}

/**
 * Calls `load` now and, if `isLive`, after each change. `load` must keep its identity, as `useCallback` makes it.
 * A slow query rests for twice as long as it took, so that an open page never keeps the server busy.
 */
export function useQuery<T>(load: (signal: AbortSignal) => Promise<T>, isLive = true): Query<T> {
  const [state, setState] = useState<{ data?: T; error?: string; from?: typeof load }>({});
  useEffect(() => {
    const stop = new AbortController();
    const { signal } = stop;
    let isBusy = false;
    let isDue = false;
    let hasLoaded = false;
    const run = async () => {
      isDue = true;
      if (isBusy) return;
      isBusy = true;
      while (isDue && (isLive || !hasLoaded) && !signal.aborted) {
        isDue = false;
        const began = performance.now();
        try {
          const data = await load(signal);
          hasLoaded = true;
          if (!signal.aborted) setState({ data, from: load });
        } catch (error) {
          // While the server is away, the banner says so, and the page keeps what it has.
          const isAway = [Code.Unknown, Code.Unavailable].includes(ConnectError.from(error).code);
          const keeps = (old: typeof state) => isAway && old.from === load && old.data !== undefined;
          if (!signal.aborted) setState((old) => (keeps(old) ? old : { error: reasonOf(error), from: load }));
        }
        await pause(2 * (performance.now() - began));
      }
      isBusy = false;
    };
    void run();
    changes.addEventListener("change", () => void run(), { signal });
    return () => stop.abort();
  }, [load, isLive]);
  return { data: state.data, error: state.from === load ? state.error : undefined, isStale: state.from !== load };
}
