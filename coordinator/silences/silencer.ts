import pLimit, { type LimitFunction } from "p-limit";
import { ensure } from "../../shared/maps.ts";
import { CONCURRENT_CALLS } from "../../shared/parallel.ts";
import { MINUTE } from "../../shared/time/duration.ts";
import type { Job } from "../failure-log.ts";
import { withDeadline } from "../remote/calls.ts";
import type { Round, Task, Term } from "../round.ts";
import { baseOf, reconcile, silenceKeyOf } from "./alertmanager.ts";
import { LONGEST_LIFETIME, leftoversOf, silencesOf, type TurnSilence } from "./wanted.ts";

interface Tracked {
  silence: TurnSilence;
  id?: string;
  /** What Alertmanager was last brought to, and when, on the monotonic clock. */
  settled?: { isWanted: boolean; at: number };
  /** When a slot last showed its turn, on the monotonic clock. */
  seenAt: number;
  inFlight?: Promise<void>;
}

type Surroundings = Pick<Term, "api" | "clock" | "failures" | "namespace" | "signal">;

const RENEW_INTERVAL = MINUTE;

function silencing({ rule, policy }: TurnSilence): Job {
  const fix = "No turn waits for this. Check that Alertmanager, and `silences` in the policy.";
  return { what: `keep the silences of policy ${policy} at ${rule.url}`, policy, fix };
}

/** Keeps each turn's silences in the background, so that an Alertmanager that is down delays nothing. */
export class Silencer implements Task {
  readonly name = "silences";
  readonly pause = 50;
  readonly #term: Surroundings;
  readonly #tracked = new Map<string, Tracked>();
  /** By job, so that a server that hangs holds up no other. */
  readonly #lanes = new Map<string, LimitFunction>();
  #hasBegun = false;

  constructor(term: Surroundings) {
    this.#term = term;
  }

  async run(round: Round): Promise<number | undefined> {
    this.#follow(round);
    return this.#tracked.size > 0 ? this.#term.clock.now() + RENEW_INTERVAL / 4 : undefined;
  }

  /**
   * Tries to end this policy's silences that are over. Resolves to one that this term has kept at that Alertmanager
   * and that still stands, if there is one. It never rejects.
   */
  readonly endSilences = async (round: Round, policy: string, url: string): Promise<TurnSilence | undefined> => {
    this.#follow(round);
    const ending = [...this.#tracked.values()].filter(({ silence }) => silence.policy === policy && !silence.isWanted);
    await Promise.all(ending.map(({ inFlight }) => inFlight));
    const elapsed = this.#term.clock.monotonic();
    const stands = ({ id, settled, silence }: Tracked): boolean =>
      id !== undefined && elapsed - (settled?.at ?? 0) < silence.lifetime;
    return ending.find((tracked) => stands(tracked) && baseOf(tracked.silence.rule.url) === baseOf(url))?.silence;
  };

  #follow(round: Round): void {
    const elapsed = this.#term.clock.monotonic();
    const found = [...(this.#hasBegun ? [] : leftoversOf(round)), ...silencesOf(round)];
    this.#hasBegun = true;
    const current = new Map(found.map((silence) => [silenceKeyOf(silence), silence]));
    for (const [key, silence] of current)
      Object.assign(
        ensure(this.#tracked, key, () => ({ silence, seenAt: elapsed })),
        { silence, seenAt: elapsed },
      );
    for (const [key, tracked] of this.#tracked) {
      if (!current.has(key)) tracked.silence = { ...tracked.silence, isWanted: false };
      if (tracked.inFlight) continue;
      const isOver = !this.#isDue(tracked) || elapsed - tracked.seenAt > LONGEST_LIFETIME;
      if (isOver && !current.has(key)) this.#tracked.delete(key);
      else if (this.#isDue(tracked) && !this.#term.failures.isBackingOff(silencing(tracked.silence)))
        this.#start(tracked);
    }
  }

  #isDue({ silence: { isWanted }, settled }: Tracked): boolean {
    if (settled?.isWanted !== isWanted) return true;
    return isWanted && this.#term.clock.monotonic() - settled.at >= RENEW_INTERVAL;
  }

  #start(tracked: Tracked): void {
    const lane = ensure(this.#lanes, silencing(tracked.silence).what, () => pLimit(CONCURRENT_CALLS));
    tracked.inFlight = lane(() => this.#settle(tracked)).finally(() => {
      tracked.inFlight = undefined;
    });
  }

  /** Goes round again if the turn ends or stalls meanwhile. */
  async #settle(tracked: Tracked): Promise<void> {
    const { clock, failures, signal } = this.#term;
    const job = silencing(tracked.silence);
    try {
      while (this.#isDue(tracked) && !failures.isBackingOff(job)) {
        const { silence } = tracked;
        await withDeadline(this.#term, async (deps) => {
          tracked.id = await reconcile(silence, tracked.id, clock.now(), deps);
        });
        tracked.settled = { isWanted: silence.isWanted, at: clock.monotonic() };
        failures.clear(job);
      }
    } catch (error) {
      if (!signal.aborted) failures.note(job, error);
    }
  }
}
