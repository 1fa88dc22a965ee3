import { NEVER } from "../time/alarm.ts";
import { parseDuration } from "../time/duration.ts";
import type { Need, NodeRebootStatus, Turn, Update } from "./node-reboot.ts";
import { PHASE_RULES } from "./phases.ts";
import type { Hook, PolicySpec } from "./policy.ts";
import { SLOT_DURATION, type Slot } from "./slot.ts";

type Timed = Pick<Turn, "timeline">;

export function startedAt({ timeline }: Timed): number {
  return Date.parse(timeline[0]?.at ?? "");
}

export function phaseSince({ timeline }: Timed): number {
  return Date.parse(timeline.at(-1)?.at ?? "");
}

/** When the Node should be Ready on its new boot. A reboot that Rota did not call counts from when it was noticed. */
export function rebootDeadline(
  turn: Pick<Turn, "phase" | "timeline">,
  policy: PolicySpec,
  timeOf: (stamp: string) => number = Date.parse,
): number {
  const previous = turn.timeline.at(-2);
  const called = turn.phase === "AfterReboot" && previous?.phase === "Rebooting" ? previous : turn.timeline.at(-1);
  return timeOf(called?.at ?? "") + parseDuration(policy.reboot.timeout);
}

/** When an accepted slot stalls if nothing more is heard from its agent. */
export function silenceDeadline({ turn, grant, renewedAt }: Slot): number {
  if (turn?.phase === "Maintenance") return NEVER;
  return turn?.phase === "Rebooting" && grant ? rebootDeadline(turn, grant.policySpec) : renewedAt + SLOT_DURATION;
}

/** Completes "The node is ...", in the phase `Maintenance`. Whoever pulls the plug has to know what still runs. */
export function safetyOf({ policySpec }: Pick<Turn, "policySpec">): string {
  return policySpec.drain.mode === "Skip"
    ? "safe to work on, but still runs its pods, because drain.mode is Skip"
    : "drained, and safe to work on";
}

/** Only update_engine and Zincati stage updates. */
export function isStaged(need: Need | undefined): boolean {
  if (need?.bootsUpdate) return true;
  return need?.sources.some((source) => source === "update-engine" || source === "fleetlock") ?? false;
}

/** Unlike a request or an old boot, an update may be a bad one, and the node is unpatched while it waits. */
export function isUpdateNeed(need: Need | undefined): boolean {
  return need?.targetVersion !== undefined || isStaged(need) || (need?.sources.includes("sentinel") ?? false);
}

/** Undefined if the reboot would boot nothing new. An update with no record of its own is as old as its need. */
export function updateOf(need: Need | undefined): Update | undefined {
  if (!need || !isUpdateNeed(need)) return undefined;
  const bySentinel = (need.targetVersion === undefined && !isStaged(need)) || undefined;
  return need.update ?? { since: need.since, changedAt: need.since, bySentinel };
}

export function hooksOf({ phase, policySpec }: Pick<Turn, "phase" | "policySpec">): Hook[] {
  const point = PHASE_RULES[phase].hooks;
  return point ? policySpec.hooks[point] : [];
}

/** No new turn starts between different versions of Rota. */
export function isOfOwnVersion({ host }: NodeRebootStatus, grant: Slot["grant"]): boolean {
  return host !== undefined && host.agentVersion === grant?.coordinatorVersion;
}

/** A slot that was granted for maintenance has skipped checks, and so must not serve for a reboot. */
export function isOfferWanted(status: NodeRebootStatus, grant: Slot["grant"]): boolean {
  const { need, obstacles } = status;
  if (need === undefined || obstacles?.length || !isOfOwnVersion(status, grant)) return false;
  return !grant?.maintenance || need.maintenance !== undefined;
}
