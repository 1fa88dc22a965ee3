import { messageOf } from "../../shared/errors.ts";
import { hasCode, isDenial } from "../../shared/kube/transport.ts";
import type { Runtime } from "../../shared/runtime.ts";
import { plainClause } from "../../shared/text.ts";
import { NEVER } from "../../shared/time/alarm.ts";
import { retryDelay } from "../../shared/time/retry.ts";
import type { FailedEffect } from "../facts/facts.ts";

/** A failure that nobody has tried again this long after its back-off is of something that is no longer wanted. */
const FORGOTTEN_AFTER = 5_000;
const RECHECK_INTERVAL = 250;

export function failureKindOf(error: unknown): FailedEffect["kind"] {
  if (isDenial(error) || hasCode(error, 400, 403, 413, 422)) return "Refused";
  // Only the API server's message tells this from any other 500.
  return hasCode(error, 500) && /failed calling webhook|conversion webhook/.test(error.message)
    ? "WebhookDown"
    : "Unknown";
}

/** Turns errors into facts. Each kind of call backs off by itself, so one that keeps failing holds up no other (G10). */
export class Attempts {
  readonly #runtime: Runtime;
  readonly #failing = new Map<string, FailedEffect & { since: number; count: number; retryAt: number }>();

  constructor(runtime: Runtime) {
    this.#runtime = runtime;
  }

  /** Resolves to whether it was done. */
  async try(name: string, call: () => Promise<unknown>): Promise<boolean> {
    const { clock, log } = this.#runtime;
    const earlier = this.#failing.get(name);
    if (earlier && clock.monotonic() < earlier.retryAt) return false;
    try {
      await call();
      this.#failing.delete(name);
      return true;
    } catch (error) {
      const [now, count] = [clock.monotonic(), (earlier?.count ?? 0) + 1];
      const since = earlier?.since ?? now;
      const message = plainClause(messageOf(error), 600);
      const times = { since, duration: now - since, retryAt: now + retryDelay(count) };
      this.#failing.set(name, { message, kind: failureKindOf(error), count, ...times });
      log[hasCode(error, 409) ? "debug" : "warn"]({ call: name, error: message }, "Failed, and will try again");
      return false;
    }
  }

  failures(): ReadonlyMap<string, FailedEffect> {
    return new Map(
      [...this.#failing].map(([name, { message, kind, duration }]) => [name, { message, kind, duration }]),
    );
  }

  /** How long until a call that has failed may be tried again. It forgets those that nobody has. */
  retryIn(): number {
    const now = this.#runtime.clock.monotonic();
    const waits = [...this.#failing].map(([name, { retryAt }]) => {
      if (now >= retryAt + FORGOTTEN_AFTER) this.#failing.delete(name);
      return now < retryAt ? retryAt - now : RECHECK_INTERVAL;
    });
    return Math.min(NEVER, ...waits);
  }

  clear(): void {
    this.#failing.clear();
  }
}
