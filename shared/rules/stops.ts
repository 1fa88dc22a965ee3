import { byWhom, whoAndWhy } from "../api/attribution.ts";
import { because } from "../api/causes.ts";
import { HOLD, STATE_CONFIG_MAP } from "../api/names.ts";
import type { Need } from "../api/node-reboot.ts";
import type { Blocker } from "../api/reasons.ts";
import { type Halt, STATE_FIX, type State } from "../api/state.ts";
import { isStaged, isUpdateNeed } from "../api/turn.ts";
import { plainText } from "../text.ts";
import { unstagingAdvice } from "./unstaging.ts";
import { isNamedBy } from "./version-order.ts";

/** Pauses, halts and holds: the planner checks them before a grant, and the agent again before it does harm. */

export function pauseBlockers(state: State, policy: string): Blocker[] {
  const subject = `configmap/${STATE_CONFIG_MAP}`;
  if (state.problem)
    return [{ ...because("StateUnreadable"), subject, message: state.problem, unblockedBy: STATE_FIX }];
  return state.pauses
    .filter((pause) => pause.policy === undefined || pause.policy === policy)
    .map((pause) => ({
      ...because("Paused"),
      subject: pause.policy ? `policy/${policy}` : subject,
      message: `${pause.policy ? `Policy ${policy}` : "Rota"} is paused${whoAndWhy(pause)}.${pause.flaw ? ` The pause is badly written in ${STATE_CONFIG_MAP} (${pause.flaw}).` : ""}`,
      unblockedBy: `Run: rota resume${pause.policy ? ` ${policy}` : ""}`,
    }));
}

export function haltBlockers(state: State, policy: string, os: string | undefined, need: Need | undefined): Blocker[] {
  return state.halts
    .filter((halt) => applies(halt, policy, os, need))
    .map((halt) => haltBlocker({ ...halt, os: halt.os ?? os }));
}

function applies(halt: Halt, policy: string, os: string | undefined, need: Need | undefined): boolean {
  // Other policies' nodes may be waiting for the same update, and no version tells.
  if (halt.version === undefined)
    return halt.policy === policy || (halt.os !== undefined && halt.os === os && isUnknownUpdate(need));
  // Any reboot boots what is staged, and a staged update of unknown version may be the halted one.
  const version = need?.targetVersion ?? (isStaged(need) ? halt.version : undefined);
  return isHaltOf(halt, os, version);
}

function isUnknownUpdate(need: Need | undefined): boolean {
  return need?.targetVersion === undefined && !need?.maintenance && isUpdateNeed(need);
}

/** A halt names versions as `versions.deny` does. */
export function isHaltOf(halt: Halt, os: string | undefined, version: string | undefined): boolean {
  if (version === undefined || halt.version === undefined) return false;
  return (!os || !halt.os || os === halt.os) && isNamedBy(version, halt.version);
}

/** Completes "It is halted: ...". */
export function causeOfHalt({ version, node, reason, by }: Halt): string {
  if (!node) return `${plainText(by ?? "someone")} ran rota halt${reason ? ` (${plainText(reason)})` : ""}`;
  if (reason) return plainText(reason);
  return `${node} rebooted for ${version === undefined ? "an update" : "it"} and came back on its old version`;
}

export function haltBlocker(halt: Halt): Blocker {
  const { os, version, policy } = halt;
  if (version === undefined) {
    return {
      ...because("PolicyHalted"),
      subject: `policy/${policy}`,
      message: `Policy ${policy} is halted: ${causeOfHalt(halt)}.`,
      unblockedBy: `Find out why, then run: rota resume ${policy}`,
    };
  }
  // The commands differ from one OS to the next.
  const unstaging = os ? `${unstagingAdvice(os)} ` : "";
  return {
    ...because("VersionHalted"),
    subject: `version/${version}`,
    message: `${os ?? "OS"} ${version} is halted: ${causeOfHalt(halt)}.`,
    unblockedBy: `${unstaging}To allow this version, run: rota resume --os-version ${version}`,
  };
}

export function holdBlocker(node: string, reason: string, by?: string): Blocker {
  return {
    ...because("NodeHold"),
    subject: `node/${node}`,
    message: `The node has the annotation ${HOLD}${by ? `, set${byWhom(by)}` : ""}: ${plainText(reason) || "no reason given"}.`,
    unblockedBy: `Run: rota unhold ${node}`,
  };
}
