import { isDeepStrictEqual } from "node:util";
import pLimit from "p-limit";
import type { Logger } from "../../shared/log.ts";
import type { Clock } from "../../shared/time/clock.ts";
import type { SourceReading } from "./host.ts";

/** One way of learning that the machine needs a reboot. */
export interface Source {
  /** Never throws. */
  read(): Promise<SourceReading>;
  /** How long this reading can be trusted without a cue. */
  lifetime(reading: SourceReading): number;
  /** Has `cue` called whenever the reading may have changed. */
  subscribe?(cue: () => void): void;
}

export interface FollowedSource {
  latest(): SourceReading;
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
export async function follow(source: Source, { clock, log, onChange, signal }: HostDeps): Promise<FollowedSource> {
  // Cues that arrive during a read lead to one more read, however many they are.
  let cued = new AbortController();
  source.subscribe?.(() => cued.abort());
  signal.addEventListener("abort", () => cued.abort(), { once: true });

  let latest = await source.read();
  log.info(latest, "Read a reboot source");

  // Otherwise a slow old answer could overwrite a newer one.
  const oneAtATime = pLimit(1);
  const refresh = (): Promise<void> =>
    oneAtATime(async () => {
      const reading = await source.read();
      if (signal.aborted || isDeepStrictEqual(reading, latest)) return;
      const expiresSooner = source.lifetime(reading) < source.lifetime(latest);
      if (reading.state !== latest.state) log.info(reading, "A reboot source changed");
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
