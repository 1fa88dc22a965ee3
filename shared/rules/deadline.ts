import type { Need, NodeRebootStatus } from "../api/node-reboot.ts";
import type { PolicySpec } from "../api/policy.ts";
import { NEVER } from "../time/alarm.ts";
import { parseDuration } from "../time/duration.ts";

/** When the node first needed the reboot that it waits for. Maintenance is none. */
export function neededSinceOf(need: Need | undefined): string | undefined {
  return need?.sources.some((source) => source !== "maintenance") ? (need.rebootNeededSince ?? need.since) : undefined;
}

/** When the policy's `deadline` passes for the reboot that the node waits for. */
export function overdueAt(status: NodeRebootStatus, policy: PolicySpec | undefined): number {
  if (!policy?.deadline) return NEVER;
  const since = neededSinceOf(status.need);
  return since ? Date.parse(since) + parseDuration(policy.deadline) : NEVER;
}

/** The reboot clears the need, so for the rest of a turn it counts whether the reboot came late. */
export function isOverdueTurn(status: NodeRebootStatus, policy: PolicySpec, now: number): boolean {
  if (!policy.deadline) return false;
  const { turn, servedNeeds: [served] = [] } = status;
  if (!turn?.newBootId) return overdueAt(status, policy) <= now;
  if (!served || served.rebootedAt < (turn.timeline[0]?.at ?? "")) return false;
  return Date.parse(served.rebootedAt) - Date.parse(served.neededSince) >= parseDuration(policy.deadline);
}
