import { isDeepStrictEqual } from "node:util";
import pLimit from "p-limit";
import type { Logger } from "../../shared/log.ts";
import type { Clock } from "../../shared/time/clock.ts";

/** Something on the machine that the agent keeps reading. */
export interface Source<Reading> {
  /** Never throws. */
  read(): Promise<Reading>;
  /** How long this reading can be trusted without a cue. */
  lifetime(reading: Reading): number;
  /** Has `cue` called whenever the reading may have changed. */
  subscribe?(cue: () => void): void;
}

interface FollowedSource<Reading> {
  latest(): Reading;
  /** Resolves after a reading that began after this call. */
  refresh(): Promise<void>;
}

export interface HostDeps {
  clock: Clock;
  log: Logger;
  onChange: () => void;
  signal: AbortSignal;
}

/** Resolves with the first reading, and keeps it current until the signal aborts. */
export async function follow<Reading>(
  source: Source<Reading>,
  { clock, log, onChange, signal }: HostDeps,
): Promise<FollowedSource<Reading>> {
  // Cues that arrive during a read lead to one more read, however many they are.
  let cued = new AbortController();
  source.subscribe?.(() => cued.abort());
  signal.addEventListener("abort", () => cued.abort(), { once: true });

  let latest = await source.read();

  // Otherwise a slow old answer could overwrite a newer one.
  const oneAtATime = pLimit(1);
  const refresh = (): Promise<void> =>
    oneAtATime(async () => {
      const reading = await source.read();
      if (signal.aborted || isDeepStrictEqual(reading, latest)) return;
      const expiresSooner = source.lifetime(reading) < source.lifetime(latest);
      log.info({ reading }, "The host has changed");
      latest = reading;
      if (expiresSooner) cued.abort();
      onChange();
    });

  void (async () => {
    while (!signal.aborted) {
      await clock.sleep(source.lifetime(latest), cued.signal);
      if (signal.aborted) return;
      cued = new AbortController();
      await refresh();
    }
  })();
  return { latest: () => latest, refresh };
}
