import type { Slot } from "../shared/api/slot.ts";
import { phaseSince } from "../shared/api/turn.ts";
import { BoundedCache } from "../shared/bounded-cache.ts";
import { type Clock, iso } from "../shared/time/clock.ts";

/** Clocks that follow the API server's agree to about this. */
const TOLERANCE = 3_000;
const MOST_TIMES = 50_000;

/** Makes timeouts count elapsed time: a past time that was seen before the wall clock stepped moves with the clock. */
export class SlotClock {
  readonly #clock: Clock;
  /** By what the time is of: as it is written, and on the monotonic clock. */
  readonly #seen = new BoundedCache<{ written: number; monotonic: number }>(MOST_TIMES);

  constructor(clock: Clock) {
    this.#clock = clock;
  }

  /** When something happened, by the clock as it is now. What is written as the future happened when it was first seen. */
  correct(key: string, written: number): number {
    const now = this.#clock.now();
    const offset = now - this.#clock.monotonic();
    let seen = this.#seen.get(key);
    if (seen?.written !== written) {
      seen = { written, monotonic: Math.min(written, now) - offset };
      this.#seen.set(key, seen);
    }
    const corrected = Math.round(seen.monotonic + offset);
    return Math.abs(corrected - written) > TOLERANCE ? corrected : written;
  }

  /** Every time on a slot that the coordinator counts from. The result is for judging, and is never written back. */
  readonly correctSlot = (slot: Slot): Slot => {
    const corrected = { ...slot };
    for (const field of ["renewedAt", "releasedAt", "completedAt"] as const) {
      const time = slot[field];
      if (time) corrected[field] = this.correct(`${slot.name} ${field}`, time);
    }
    const { turn } = slot;
    if (turn?.phase !== "Rebooting") return corrected;
    const at = iso(this.correct(`${slot.name} reboot`, phaseSince(turn)));
    return { ...corrected, turn: { ...turn, timeline: turn.timeline.with(-1, { phase: turn.phase, at }) } };
  };
}
