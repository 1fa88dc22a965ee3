import { because, type Cause } from "../../shared/api/causes.ts";
import type { NodeRebootStatus } from "../../shared/api/node-reboot.ts";
import type { Blocker } from "../../shared/api/reasons.ts";
import type { State } from "../../shared/api/state.ts";
import { isStaged } from "../../shared/api/turn.ts";
import type { HeldSlot } from "./fleet.ts";
import { isProven } from "./turn-results.ts";

/** A running turn whose update may be a bad one. */
interface Trial {
  os?: string;
  /** Unset if it is not known. */
  version?: string;
  /** Its pods fail, so it does not matter that the version was proven. */
  hasEvidence?: boolean;
}

/** Lets one node at a time into what may be a bad release, kept current as a pass makes its grants. */
export class Trials {
  readonly #state: State;
  readonly #running: Trial[] = [];

  constructor(state: State, heldSlots: readonly HeldSlot[]) {
    this.#state = state;
    for (const { slot, member } of heldSlots) {
      const { grant, turn } = slot;
      // Maintenance may have been asked for after the grant. It proves nothing, so nobody waits for it.
      if (!grant || grant.maintenance || turn?.maintenance) continue;
      // A grant of format 1 does not say whether an update is staged.
      if (!grant.targetVersion && !(grant.staged ?? isStaged(member?.status.need)) && !turn?.staged) continue;
      const hasEvidence = Boolean(turn?.evidence?.length);
      this.#add({ os: grant.os, version: grant.targetVersion, hasEvidence });
      if ((grant.targetVersion || hasEvidence) && turn?.toVersion && turn.toVersion !== turn.fromVersion)
        this.#add({ os: grant.os, version: turn.toVersion, hasEvidence });
    }
  }

  take({ host, need }: NodeRebootStatus): void {
    if (need?.targetVersion || isStaged(need)) this.#add({ os: host?.os, version: need?.targetVersion });
  }

  /** An unknown version may be any, so it shares a trial with none that is unproven. */
  blockers({ host, need }: NodeRebootStatus): Blocker[] {
    if (this.#running.length === 0 || need?.maintenance) return [];
    const version = need?.targetVersion;
    const others = this.#running.filter(({ os }) => os === host?.os);
    if (version === undefined) {
      const message = "The staged version is unknown, so this node may be a canary, and another one is in its turn.";
      return others.length > 0 && isStaged(need) ? [waitFor("CanaryUnknown", "unknown", message)] : [];
    }
    const same = others.filter((trial) => trial.version === version);
    if (same.some(({ hasEvidence }) => hasEvidence)) {
      const message = `A pod fails on ${version} in another node's turn, so no further node goes to it.`;
      return [{ ...waitFor("ReleaseSuspect", version, message), unblockedBy: "Mend that pod. See: rota status" }];
    }
    const isTaken = same.length > 0 || others.some((trial) => trial.version === undefined);
    if (!isTaken || isProven(this.#state, host?.os, version)) return [];
    return [waitFor("CanaryRunning", version, `No turn has soaked on ${version} yet, so only one node goes to it.`)];
  }

  #add(trial: Trial): void {
    if (trial.hasEvidence || !isProven(this.#state, trial.os, trial.version)) this.#running.push(trial);
  }
}

function waitFor(cause: Cause, version: string, message: string): Blocker {
  const unblockedBy = "Wait for that node's turn to complete.";
  return { subject: `version/${version}`, message, unblockedBy, ...because(cause) };
}
