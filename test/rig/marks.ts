import { ATTRIBUTED_KEYS, attributionKeyOf } from "../../shared/api/attribution.ts";
import * as names from "../../shared/api/names.ts";
import { keyOf, type Node } from "../../shared/kube/objects.ts";
import type { Mirror } from "./mirror.ts";

const PEOPLES = new Set([
  ...ATTRIBUTED_KEYS.map(attributionKeyOf),
  ...[names.REBOOT_REQUESTED, names.MAINTENANCE, names.HOLD, names.IGNORE, names.WINDOW, names.MIN_SOAK, names.SURGE],
  ...[names.BEFORE_REBOOT_HOOKS, names.AFTER_UNCORDON_HOOKS, names.REAPER_OPT_OUT, names.REAPER_OPT_IN],
]);
const BORROWED = new Set([
  ...[names.AUTOSCALER_KEEP, names.KARPENTER_KEEP, names.EXCLUDE_FROM_LOAD_BALANCERS, names.MEDIK8S_EXCLUDE],
  ...[`${names.FLUO_PREFIX}before-reboot`, `${names.FLUO_PREFIX}after-reboot`],
]);

/** Every mark of a kind that Rota makes, whoever made it, such as "node/a: cordon" or "node/a: rota.dev/phase". */
export function marksIn({ nodes, pods, pdbs }: Mirror): string[] {
  const caches = { node: nodes, pod: pods, pdb: pdbs };
  return Object.entries(caches).flatMap(([kind, cache]) =>
    [...cache.items.values()].flatMap((object) => {
      const { metadata } = object;
      const { unschedulable, taints = [] } = kind === "node" ? ((object as Node).spec ?? {}) : {};
      const keys = [...Object.keys({ ...metadata.labels, ...metadata.annotations }), ...taints.map(({ key }) => key)];
      const marks = [...(unschedulable ? ["cordon"] : []), ...keys.filter(isMark)];
      return marks.map((mark) => `${kind}/${keyOf(metadata)}: ${mark}`);
    }),
  );
}

function isMark(key: string): boolean {
  return BORROWED.has(key) || (key.startsWith("rota.dev/") && !PEOPLES.has(key));
}
