import type { Abort, NodeRebootStatus } from "../../shared/api/node-reboot.ts";
import type { Grant } from "../../shared/api/slot.ts";
import { updateOf } from "../../shared/api/turn.ts";
import { isSameVersion } from "../../shared/rules/version-order.ts";
import { plainText } from "../../shared/text.ts";
import { iso } from "../../shared/time/clock.ts";
import type { Boot } from "../host/host.ts";
import { becomes, type Decision, MAX_DETAIL_LENGTH } from "./decision.ts";
import {
  type AfterReboot,
  type BeforeReboot,
  type Common,
  commonOf,
  drainOf,
  type Ended,
  type Running,
} from "./record/state.ts";

/** The changes of phase that several phases share. */

const STEPS_KEPT = 16;
const INCARNATIONS_KEPT = 1000;

export function begun(slot: string, grant: Grant, { need }: NodeRebootStatus, boot: Boot, now: number): BeforeReboot {
  return {
    id: grant.id,
    slot,
    policy: grant.policy,
    policyRevision: grant.policyRevision,
    policySpec: grant.policySpec,
    phase: "BeforeReboot",
    timeline: [{ phase: "BeforeReboot", at: iso(now) }],
    grantedAt: Date.parse(grant.at) > now ? grant.at : undefined,
    bootId: boot.id,
    os: boot.os,
    fromVersion: boot.version,
    targetVersion: grant.targetVersion,
    // Zincati's update boots only if Zincati does the reboot.
    staged: need?.sources.includes("update-engine") ?? false,
    update: updateOf(need),
    request: need?.request,
    maintenance: need?.maintenance,
    requestedBy: need?.requestedBy,
    reason: need?.reason,
    hooks: [],
  };
}

/** The part of the next phase's state that all phases have. */
export function entering<P extends Running["phase"]>(turn: Running, phase: P, now: number): Common & { phase: P } {
  // A machine that keeps crashing must not grow the record for ever. The first step says when the turn began.
  const earlier = turn.timeline.length < STEPS_KEPT ? turn.timeline : turn.timeline.toSpliced(1, 1);
  const hooks = turn.hooks.filter((hook) => hook.phase !== phase);
  return { ...commonOf(turn), phase, timeline: [...earlier, { phase, at: iso(now) }], hooks };
}

export function aborts(turn: Running, why: Abort, now: number): Decision {
  const abort = { ...why, message: plainText(why.message, MAX_DETAIL_LENGTH) };
  return becomes({ ...entering(turn, "Aborting", now), abort, baseline: turn.baseline, drain: drainOf(turn) });
}

export function fails(turn: Running, message: string, now: number): Decision {
  return aborts(turn, { cause: "Failure", message }, now);
}

/** Only a new boot id proves a reboot, and it does so in any phase (G2). A machine in maintenance may come and go. */
export function hasRebooted(turn: Running, boot: Boot): boolean {
  if (turn.phase === "Maintenance") return false;
  return boot.id !== ("newBootId" in turn ? turn.newBootId : turn.bootId);
}

export function rebooted(turn: Running, boot: Boot, now: number): AfterReboot {
  const isUpdate = turn.staged && !turn.maintenance && !isSameVersion(turn.targetVersion, turn.fromVersion);
  const isOldVersion = isUpdate && boot.version !== undefined && boot.version === turn.fromVersion;
  // What was Ready on the boot that has just ended proves as little as what was Ready before the turn.
  const runs = ("runs" in turn && turn.runs) || [];
  const incarnations = [...(turn.baseline?.incarnations ?? []), ...runs].slice(-INCARNATIONS_KEPT);
  return {
    ...entering(turn, "AfterReboot", now),
    baseline: turn.baseline && { ...turn.baseline, incarnations },
    drain: drainOf(turn),
    newBootId: boot.id,
    toVersion: boot.version,
    unaskedReboots: "newBootId" in turn ? withOneMoreReboot(turn, now) : undefined,
    well: undefined,
    rolledBack: hasRolledBack(turn) || isOldVersion || undefined,
  };
}

function withOneMoreReboot({ unaskedReboots, phase, timeline }: Running, now: number): Running["unaskedReboots"] {
  const { count = 0, firstAt = iso(now), soakSince } = unaskedReboots ?? {};
  const since = soakSince ?? (phase === "Soaking" ? timeline.at(-1)?.at : undefined);
  // After the clock has stepped back, each new process would take these times for now, and no timeout would come.
  const notAhead = (stamp: string): string => (Date.parse(stamp) > now ? iso(now) : stamp);
  return { count: count + 1, firstAt: notAhead(firstAt), soakSince: since && notAhead(since) };
}

export function ended(turn: Running, soaked: boolean): Ended {
  const afterReboot = hasRolledBack(turn) ? "RolledBack" : "Completed";
  const outcome = turn.phase === "Aborting" ? "Aborted" : afterReboot;
  return { phase: "Ended", last: { ...turn, wait: undefined }, outcome, soaked: soaked || undefined };
}

/** A person has taken the slot of a stalled turn, which is how they say to stop trying. */
export function released(turn: Running): Ended {
  const end = ended(turn, false);
  return end.outcome === "Completed" ? { ...end, outcome: "Released" } : end;
}

export function hasRolledBack(turn: Running): boolean {
  return "rolledBack" in turn && turn.rolledBack === true;
}
