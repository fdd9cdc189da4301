const PATHS = {
  inbox: "M2 9.5 3.8 3h8.4L14 9.5V13H2zM2 9.5h3.5l1 1.5h3l1-1.5H14",
  runs: "M2.5 4h7M4.5 8h9M6.5 12h5",
  workflows: "M5.5 2h5v3.5h-5zM1.5 10.5h5V14h-5zM9.5 10.5h5V14h-5zM8 5.5V8M4 10.5V8h8v2.5",
  settings: "M2 4.5h6m3 0h3M2 11.5h3m3 0h6M9.5 3v3M6.5 10v3",
  check: "m3.5 8.5 3 3 6-7",
  cross: "m4 4 8 8m0-8-8 8",
  clock: "M8 2a6 6 0 1 0 0 12A6 6 0 0 0 8 2zm0 3v3l2 1.5",
  alert: "M8 2 14.5 13.5h-13zM8 6.5v3m0 2v.01",
  busy: "M8 2a6 6 0 1 1-6 6",
  dash: "M4 8h8",
  stop: "M4.5 4.5h7v7h-7z",
  kept: "M3 8a5 5 0 1 0 1.6-3.7M3 2.5v2.8h2.8",
  chevron: "m6 4 4 4-4 4",
  lock: "M3.5 7h9v7h-9zM5.5 7V4.5a2.5 2.5 0 0 1 5 0V7",
  person: "M8 2.5a2.5 2.5 0 1 0 0 5 2.5 2.5 0 0 0 0-5zM3 14c0-3 2-4.5 5-4.5s5 1.5 5 4.5",
};

export type IconName = keyof typeof PATHS;

export function Icon({ name }: { name: IconName }) {
  return (
    <svg class={`icon icon-${name}`} viewBox="0 0 16 16" aria-hidden="true">
      <path d={PATHS[name]} />
    </svg>
  );
}
