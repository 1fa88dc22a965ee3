import type { NodeRebootStatus } from "../../shared/api/node-reboot.ts";
import type { Boot, ZincatiAnswer } from "../host/host.ts";

/** Zincati asks every 300 to 330 s. This outlasts one lost call, and lapses on the second. */
const LAPSE = 12 * 60_000;

/** Zincati's standing request for a reboot, and its calls that await an answer. Times are on the monotonic clock. */
export class ZincatiRequests {
  #lastCall?: { at: number; bootId?: string };
  #callers: ((answer: ZincatiAnswer) => void)[] = [];
  #hasResumed = false;

  get lapsesAt(): number {
    return (this.#lastCall?.at ?? Number.NEGATIVE_INFINITY) + LAPSE;
  }

  call(now: number): Promise<ZincatiAnswer> {
    this.#lastCall = { at: now };
    return new Promise((resolve) => this.#callers.push(resolve));
  }

  /** The calls so far. One that arrives later is not answered from what was decided before it. */
  takeCallers(): ((answer: ZincatiAnswer) => void)[] {
    return this.#callers.splice(0);
  }

  isWaiting({ host, need }: NodeRebootStatus, boot: Boot, now: number): boolean {
    // A restarted agent gives Zincati time to ask again, rather than lose the node's place.
    if (!this.#hasResumed && host?.bootId === boot.id && need?.sources.includes("fleetlock"))
      this.#lastCall ??= { at: now };
    this.#hasResumed = true;
    // Zincati can boot only the update that it staged. After a rollback by hand, a turn would wait for it in vain.
    if (boot.deployment !== "Unreadable" && boot.deployment?.isRollback) this.#lastCall = undefined;
    if (this.#lastCall) this.#lastCall.bootId ??= boot.id;
    return this.#lastCall?.bootId === boot.id && now < this.lapsesAt;
  }
}

/** `kind` becomes a label of Zincati's metrics, so there are few. */
export function refusalFor({ turn, waitReasons = [] }: NodeRebootStatus): ZincatiAnswer {
  if (turn) return { granted: false, kind: "turn_in_progress", reason: `${turn.phase}. ${turn.detail ?? ""}`.trim() };
  const reasons = waitReasons.map(({ code, message }) => `${code}: ${message}`).join(" ");
  return { granted: false, kind: "waiting_for_slot", reason: reasons || "Waiting for its turn." };
}
