import { parseDuration } from "../time/duration.ts";
import type { Need, Turn } from "./node-reboot.ts";
import type { PolicySpec } from "./policy.ts";
import { SLOT_DURATION, type Slot } from "./slot.ts";

type Timed = Pick<Turn, "timeline">;

export function startedAt({ timeline }: Timed): number {
  return Date.parse(timeline[0]?.at ?? "");
}

export function phaseSince({ timeline }: Timed): number {
  return Date.parse(timeline.at(-1)?.at ?? "");
}

/** When the Node should be Ready on its new boot. A reboot that Rota did not call counts from when it was noticed. */
export function rebootDeadline(turn: Turn, policy: PolicySpec): number {
  const previous = turn.timeline.at(-2);
  const called = turn.phase === "AfterReboot" && previous?.phase === "Rebooting" ? Date.parse(previous.at) : undefined;
  return (called ?? phaseSince(turn)) + parseDuration(policy.reboot.timeout);
}

/** When an accepted slot stalls if nothing more is heard from its agent. */
export function silenceDeadline({ turn, grant, renewedAt }: Slot): number {
  return turn?.phase === "Rebooting" && grant ? rebootDeadline(turn, grant.policySpec) : renewedAt + SLOT_DURATION;
}

/** Only update_engine and Zincati stage updates. */
export function isStaged(need: Need | undefined): boolean {
  return need?.sources.some((source) => source === "update-engine" || source === "fleetlock") ?? false;
}
