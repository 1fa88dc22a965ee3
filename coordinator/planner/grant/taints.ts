import { PENDING_TAINT, UNPROVEN_TAINTS } from "../../../shared/api/names.ts";
import type { Patch } from "../../../shared/kube/api.ts";
import type { Taint } from "../../../shared/kube/objects.ts";
import type { HeldSlot } from "../fleet/fleet.ts";

const SOFT = "PreferNoSchedule";

function isOurs({ key, effect }: Taint): boolean {
  return effect === SOFT && (key === PENDING_TAINT || UNPROVEN_TAINTS.includes(key));
}

/** A merge patch replaces the whole list, so this must go with the resourceVersion that the list was read at. */
export function taintPatch(taints: readonly Taint[] = [], isPending: boolean, isShunned = false): Patch | undefined {
  const pending = isPending ? [PENDING_TAINT] : [];
  const wanted = isShunned ? UNPROVEN_TAINTS : pending;
  const present = taints.filter(isOurs);
  if (present.length === wanted.length && present.every(({ key }) => wanted.includes(key))) return undefined;
  const others = taints.filter((taint) => !isOurs(taint));
  return { spec: { taints: [...others, ...wanted.map((key) => ({ key, effect: SOFT }))] } };
}

/**
 * Whether the node may be broken, while being emptier than any other. The taints go on with the cordon, so that they
 * are there before it ends, wherever the coordinator is by then.
 */
export function isShunned({ slot: { turn }, fleetNode, stall }: HeldSlot): boolean {
  if (stall) return true;
  if (!turn || turn.outcome || turn.phase === "BeforeReboot" || turn.phase === "Aborting") return false;
  const own = fleetNode?.status.turn;
  if (own?.id !== turn.id) return true;
  return !(own.well || own.outcome);
}
