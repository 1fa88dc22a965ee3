import { isStaged, rebootDeadline } from "../../shared/api/turn.ts";
import { NEVER } from "../../shared/time/alarm.ts";
import type { Surveyor } from "../soak/surveyor.ts";
import { objectionToReboot, readCheckpoint } from "./checkpoints.ts";
import type { Moment, TurnContext } from "./context.ts";
import { SLOT_GONE, type SlotKeeper } from "./slot-keeper.ts";
import { aborted, entered, type Progress, stalled, type Wait, waiting } from "./transitions.ts";

/** After a call with no clear answer, or while a call is not allowed. */
const RETRY_INTERVAL = 15_000;
/** After a call that was accepted and did nothing. */
const REPEAT_INTERVAL = 300_000;
/** Zincati's ten minutes for users on a terminal, and some slack. A later call is a new attempt. */
const LONGEST_POSTPONEMENT = 12 * 60_000;

/** The way from a drained node to its reboot (G2, G3). */
export class Reboot {
  /** Whether the latest step said yes to Zincati. */
  permitsZincati = false;
  readonly #context: TurnContext;
  readonly #slot: SlotKeeper;
  readonly #surveyor: Surveyor;
  /** Known only to the process that recorded `Rebooting`. One that resumes must assume that a call went out. */
  #isUncalled = false;
  /** Zincati asks again while it waits for users to log out, and a no would restart that wait. */
  #yesStandsUntil = 0;
  /** Once decided it stands: a write of it that seemed to fail may still land, and would free the slot (G4). */
  #abort?: Progress;
  #callAt = 0;
  #wait: Wait = { waitingFor: "Reboot", detail: "Waiting for the machine to come back on a new boot." };

  constructor(context: TurnContext, slot: SlotKeeper, surveyor: Surveyor) {
    this.#context = context;
    this.#slot = slot;
    this.#surveyor = surveyor;
  }

  /** Leaves `AfterDrain`. Zincati's yes cannot be taken back, so the turn stays abortable until Zincati is asking. */
  async begin(moment: Moment): Promise<Progress> {
    const { turn, status, zincatiAsks } = moment;
    if (status.need?.sources.includes("fleetlock") && !zincatiAsks) {
      return waiting(turn, {
        waitingFor: "Zincati",
        detail: "Drained, and waiting for Zincati's next pre-reboot call. It asks every five minutes.",
      });
    }
    const checkpoint = await readCheckpoint(this.#context, moment);
    const objection = objectionToReboot(turn, checkpoint);
    if (objection) return aborted(turn, objection.cause, objection.message, checkpoint.now);
    const { need } = checkpoint.status;
    const baseline = turn.baseline && { ...turn.baseline, incarnations: this.#surveyor.incarnations() };
    this.#isUncalled = true;
    const byZincati = need?.sources.includes("fleetlock") || undefined;
    return entered(
      { ...turn, baseline, byZincati, staged: isStaged(need), request: need?.request },
      "Rebooting",
      checkpoint.now,
    );
  }

  /** `Rebooting`, still on the old boot. The slot already says so, so deleting the Node now frees nothing. */
  async step(moment: Moment, isHeld: boolean): Promise<Progress> {
    const { turn, now, zincatiAsks } = moment;
    const isDue = turn.byZincati ? zincatiAsks : now >= this.#callAt;
    if (isDue || !isHeld) this.#abort ??= await this.#call(moment);
    if (this.#abort) return this.#abort;
    const deadline = rebootDeadline(turn, turn.policySpec);
    const retryAt = turn.byZincati && isHeld ? NEVER : this.#callAt;
    if (now < deadline) return waiting(turn, this.#wait, Math.min(deadline, retryAt));
    const detail = `It has not rebooted within reboot.timeout (${turn.policySpec.reboot.timeout}). ${this.#wait.detail}`;
    return stalled(turn, { ...this.#wait, detail }, retryAt);
  }

  /** Resolves to an abort, if that is both called for and safe. */
  async #call(moment: Moment): Promise<Progress | undefined> {
    const { host, clock, log } = this.#context;
    const { turn } = moment;
    if (await host.isShuttingDown()) {
      this.#isUncalled = false;
      return this.#say("The machine is shutting down.");
    }
    const checkpoint = await readCheckpoint(this.#context, moment);
    if (!(await this.#slot.isStillHeld(turn))) return aborted(turn, "Failure", SLOT_GONE, clock.now());
    // Once a call may have gone out only a reboot can end the turn, so a need that has gone since is no objection.
    const need = checkpoint.status.need ?? (this.#isUncalled ? undefined : { since: "", sources: [] });
    const latest = { ...checkpoint, status: { ...checkpoint.status, need }, now: clock.now() };
    const objection = clock.now() < this.#yesStandsUntil ? undefined : objectionToReboot(turn, latest);
    if (objection && this.#isUncalled) return aborted(turn, objection.cause, objection.message, clock.now());
    if (objection)
      return this.#say(
        `An earlier reboot call may have been accepted, so the turn stays, but it cannot call again yet. ${objection.message}`,
      );

    const wasUncalled = this.#isUncalled;
    this.#isUncalled = false;
    if (turn.byZincati) {
      this.permitsZincati = true;
      this.#yesStandsUntil ||= clock.now() + LONGEST_POSTPONEMENT;
      return this.#say("Zincati has been told to go ahead. It waits up to ten minutes for users on a terminal.");
    }
    log.info("Rebooting");
    const answer = await host.reboot();
    if (answer.outcome === "Accepted") {
      return this.#say("The reboot was accepted. Waiting for a new boot.", REPEAT_INTERVAL);
    }
    if (answer.outcome === "Refused" && wasUncalled) {
      return aborted(turn, "Failure", `The reboot was refused: ${answer.error}`, clock.now());
    }
    return this.#say(`The reboot call failed, but the machine may be going down: ${answer.error}`);
  }

  #say(detail: string, callAgainIn: number = RETRY_INTERVAL): undefined {
    this.#callAt = this.#context.clock.now() + callAgainIn;
    this.#wait = { waitingFor: "Reboot", detail };
    return undefined;
  }
}
