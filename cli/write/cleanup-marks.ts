import { taintPatch } from "../../coordinator/planner/index.ts";
import { attributed, staleAttributions } from "../../shared/api/attribution.ts";
import { REBOOT_REQUESTED } from "../../shared/api/names.ts";
import { isOwnRequest } from "../../shared/api/request-value.ts";
import type { Api, Patch } from "../../shared/kube/api.ts";
import type { KubeObject, Node, Pod } from "../../shared/kube/objects.ts";
import { Nodes, Pdbs, Pods, type Resource } from "../../shared/kube/resources.ts";
import { detachmentOf } from "../../shared/marks/detached.ts";
import { fluoRemovalPatch } from "../../shared/marks/fluo.ts";
import { marksPatch } from "../../shared/marks/node.ts";
import { deletePlaceholder, isPlaceholder } from "../../shared/marks/placeholder.ts";
import { askPatch } from "../../shared/marks/pod.ts";
import { relaxationOf, restorePdb } from "../../shared/marks/relaxed-pdb.ts";
import { statusRefusalPatch } from "../../shared/marks/status-refusal.ts";
import { settleStray } from "../../shared/marks/stray-pods.ts";
import { type Chore, choreFor } from "./chores.ts";

const NODE_PATCHES: ((node: Node) => Patch | undefined)[] = [
  (node) => marksPatch(node),
  fluoRemovalPatch,
  (node) => statusRefusalPatch(node),
  ({ spec }) => taintPatch(spec?.taints, false),
  ({ metadata }) =>
    isOwnRequest(metadata.annotations?.[REBOOT_REQUESTED])
      ? { metadata: { annotations: attributed(REBOOT_REQUESTED) } }
      : undefined,
  ({ metadata }) => {
    const annotations = staleAttributions(metadata.annotations);
    return annotations && { metadata: { annotations } };
  },
];

/** What Rota has put on other people's Nodes, pods and PDBs, and its placeholders (G5). */
export async function markChores(api: Api, nodes: Node[]): Promise<Chore[]> {
  const marked = nodes.filter((node) => NODE_PATCHES.some((patchOf) => patchOf(node)));
  const isMarked = (pod: Pod): unknown => askPatch(pod) ?? detachmentOf(pod) ?? isPlaceholder(pod);
  const [pods, pdbs] = await Promise.all([find(api, Pods, isMarked), find(api, Pdbs, relaxationOf)]);
  const [asked, detached] = [pods.filter((pod) => askPatch(pod)), pods.filter(detachmentOf)];
  return [
    ...choreFor("take Rota's cordons, taints, labels and annotations off", "node", marked, async ({ metadata }) => {
      let node = await api.get(Nodes, metadata);
      for (const patchOf of NODE_PATCHES) node &&= await api.update(Nodes, node, patchOf);
    }),
    ...choreFor("take hook questions and answers off", "pod", asked, (pod) =>
      api.update(Pods, pod, (current) => askPatch(current)),
    ),
    ...choreFor(
      "give back to their Deployments, or evict if those do not need them,",
      "detached pod",
      detached,
      (pod) => settleStray(api, pod.metadata, detachmentOf(pod)?.turn ?? ""),
    ),
    ...choreFor("delete", "placeholder pod", pods.filter(isPlaceholder), (pod) => deletePlaceholder(api, pod.metadata)),
    ...choreFor("restore", "relaxed PDB", pdbs, (pdb) => restorePdb(api, pdb)),
  ];
}

/** Page by page, because all of a large cluster's pods would not fit in the uninstall Job's memory. */
async function find<T extends KubeObject>(
  api: Api,
  resource: Resource<T>,
  wanted: (object: T) => unknown,
): Promise<T[]> {
  const found: T[] = [];
  await api.eachPage(resource, {}, (objects) => found.push(...objects.filter(wanted)));
  return found;
}
