import { PENDING_TAINT } from "../../shared/api/names.ts";
import type { Patch } from "../../shared/kube/api.ts";
import type { Taint } from "../../shared/kube/objects.ts";

function isOurs({ key }: Taint): boolean {
  return key === PENDING_TAINT;
}

/** A merge patch replaces the whole list, so this must go with the resourceVersion that the list was read at. */
export function taintPatch(taints: readonly Taint[] = [], wanted: boolean): Patch | undefined {
  if (taints.some(isOurs) === wanted) return undefined;
  const others = taints.filter((taint) => !isOurs(taint));
  return { spec: { taints: wanted ? [...others, { key: PENDING_TAINT, effect: "PreferNoSchedule" }] : others } };
}
