import { because } from "../api/causes.ts";
import { HOLD, STATE_CONFIG_MAP } from "../api/names.ts";
import type { Need } from "../api/node-reboot.ts";
import type { Blocker } from "../api/reasons.ts";
import { type Halt, STATE_FIX, type State } from "../api/state.ts";
import { isStaged } from "../api/turn.ts";
import { plainText } from "../text.ts";
import { unstagingAdvice } from "./unstaging.ts";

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
      message: `${pause.policy ? `Policy ${policy}` : "Rota"} is paused${pause.reason ? `: ${plainText(pause.reason)}` : ""}.${pause.flaw ? ` The pause is badly written in ${STATE_CONFIG_MAP} (${pause.flaw}).` : ""}`,
      unblockedBy: `Run: rota resume${pause.policy ? ` ${policy}` : ""}`,
    }));
}

export function haltBlockers(state: State, policy: string, os: string | undefined, need: Need | undefined): Blocker[] {
  return state.halts.filter((halt) => applies(halt, policy, os, need)).map(haltBlocker);
}

function applies(halt: Halt, policy: string, os: string | undefined, need: Need | undefined): boolean {
  if (halt.version === undefined) return halt.policy === policy;
  if (os && halt.os && os !== halt.os) return false;
  // Any reboot boots what is staged, and a staged update of unknown version may be the halted one.
  return need?.targetVersion ? need.targetVersion === halt.version : isStaged(need);
}

export function haltBlocker({ os, version, policy, node }: Halt): Blocker {
  if (version === undefined) {
    return {
      ...because("PolicyHalted"),
      subject: `policy/${policy}`,
      message: `Policy ${policy} is halted: ${node} rebooted for an update and came back on its old version.`,
      unblockedBy: `Find out why, then run: rota resume ${policy}`,
    };
  }
  return {
    ...because("VersionHalted"),
    subject: `version/${version}`,
    message: `${os ?? "OS"} ${version} is halted: ${node} rebooted for it and came back on its old version.`,
    unblockedBy: `${unstagingAdvice(os)} ` + `To allow this one, run: rota resume --os-version ${version}`,
  };
}

export function holdBlocker(node: string, reason: string): Blocker {
  return {
    ...because("NodeHold"),
    subject: `node/${node}`,
    message: `The node has the annotation ${HOLD}: ${plainText(reason) || "no reason given"}.`,
    unblockedBy: `Run: rota unhold ${node}`,
  };
}
