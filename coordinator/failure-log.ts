import type { Failure } from "../shared/api/failures.ts";
import { messageOf } from "../shared/errors.ts";
import { ApiError, hasCode, isDenial, UnreachableError } from "../shared/kube/transport.ts";
import type { Runtime } from "../shared/runtime.ts";
import { plainText } from "../shared/text.ts";
import { NEVER } from "../shared/time/alarm.ts";
import { iso } from "../shared/time/clock.ts";
import { retryDelay } from "../shared/time/retry.ts";

/** One piece of work, which can fail while all others go on. */
export interface Job {
  /** Completes "The coordinator cannot ...", and tells it from every other job. */
  what: string;
  node?: string;
  policy?: string;
  /** In place of the advice that fits a refusal by the API server. */
  fix?: string;
}

interface Entry {
  failure: Failure;
  count: number;
  wasDenied: boolean;
  /** These are on the monotonic clock. */
  wordedAt: number;
  retryAt: number;
}

/** A job that is due and that nobody tries again for this long is no longer needed. */
const FORGET_AFTER = 15_000;
/** Many nodes may store an error's words, so they are not replaced each time that they vary. */
const REWORD_AFTER = 60_000;
/** A refusal rarely passes within milliseconds, so its back-off starts this many steps in. */
const SKIPPED_RETRIES = 4;
const MOST_SHOWN = 100;

/** Whether an error is about one object, unlike an outage, throttling or a lost race. A failing webhook gives a 500. */
export function isParticular(error: unknown): boolean {
  return isDenial(error) || !(error instanceof UnreachableError || hasCode(error, 401, 409, 429));
}

/** Keeps a job that fails from costing any other (G10), paces its retries, and remembers what to say about it (G7). */
export class FailureLog {
  readonly #runtime: Pick<Runtime, "clock" | "log">;
  readonly #onChange: () => void;
  readonly #entries = new Map<string, Entry>();

  constructor(runtime: Pick<Runtime, "clock" | "log">, onChange: () => void) {
    this.#runtime = runtime;
    this.#onChange = onChange;
  }

  /** Resolves to whether the work was done. It rejects only for an error that any other job would meet too. */
  async attempt(job: Job, work: () => unknown): Promise<boolean> {
    if (this.isBackingOff(job)) return false;
    try {
      await work();
      this.clear(job);
      return true;
    } catch (error) {
      if (!isParticular(error)) throw error;
      this.note(job, error);
      return false;
    }
  }

  note({ what, node, policy, fix }: Job, error: unknown): void {
    const { clock, log } = this.#runtime;
    const elapsed = clock.monotonic();
    const earlier = this.#entries.get(what);
    const count = (earlier?.count ?? 0) + 1;
    const retryAt = elapsed + retryDelay(count + SKIPPED_RETRIES);
    const wasDenied = isDenial(error);
    const keepsWords = earlier && elapsed - earlier.wordedAt < REWORD_AFTER && (earlier.wasDenied || !wasDenied);
    if (keepsWords) this.#entries.set(what, { ...earlier, count, retryAt });
    else {
      const message = `The coordinator cannot ${plainText(what, 400)}: ${plainText(messageOf(error), 400)}`;
      const unblockedBy =
        error instanceof ApiError
          ? "Check the coordinator's rights, and any quota, webhook or admission policy on that object. It keeps trying."
          : "It keeps trying. Look at the coordinator's log, and run: rota doctor";
      const since = earlier?.failure.since ?? iso(clock.now());
      const failure = { node, policy, message, unblockedBy: fix ?? unblockedBy, since };
      this.#entries.set(what, { failure, count, wasDenied, retryAt, wordedAt: elapsed });
      log.warn({ error: messageOf(error) }, `Cannot ${what}`);
    }
    this.#onChange();
  }

  clear({ what }: Job): void {
    if (this.#entries.delete(what)) this.#onChange();
  }

  get isEmpty(): boolean {
    return this.#entries.size === 0;
  }

  failureOf({ what }: Job): Failure | undefined {
    return this.#entries.get(what)?.failure;
  }

  isBackingOff({ what }: Job): boolean {
    const entry = this.#entries.get(what);
    return entry !== undefined && this.#runtime.clock.monotonic() < entry.retryAt;
  }

  /** Those that concern most nodes come first. */
  shown(): Failure[] {
    const narrowness = ({ node, policy }: Failure): number => (node ? 2 : Number(policy !== undefined));
    const failures = [...this.#entries.values()].map(({ failure }) => failure);
    return failures.sort((a, b) => narrowness(a) - narrowness(b)).slice(0, MOST_SHOWN);
  }

  /** Forgets the jobs that nobody needs any more, and gives the time at which another is due or to be forgotten. */
  sweep(): number {
    const { clock } = this.#runtime;
    const elapsed = clock.monotonic();
    let next = NEVER;
    for (const [what, { retryAt }] of this.#entries) {
      if (elapsed >= retryAt + FORGET_AFTER) this.clear({ what });
      // One that has only just come due may have been passed over an instant ago.
      else next = Math.min(next, retryAt > elapsed ? retryAt : elapsed + 1_000);
    }
    return clock.now() + next - elapsed;
  }
}
