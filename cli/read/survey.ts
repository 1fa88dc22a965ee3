import type { Snapshot } from "../../coordinator/planner/index.ts";
import { ClusterView, doubtfulPdbs } from "../../coordinator/view/index.ts";
import { UserError } from "../../shared/errors.ts";
import type { Cache } from "../../shared/kube/cache.ts";
import type { KubeObject } from "../../shared/kube/objects.ts";
import * as kinds from "../../shared/kube/resources.ts";
import { unless } from "../../shared/kube/transport.ts";
import { type NodeInfo, nodeInfoOf } from "../../shared/model/cluster/node.ts";
import type { PodInfo } from "../../shared/model/cluster/pod.ts";
import type { Session } from "../session.ts";
import { coordinatorMayReap, hasCrds, readCap, readOwners } from "./cluster.ts";

/** The cluster, as far as whoever asks may see it. */
export interface Survey {
  /** Without `hasNodes`, its nodes are guessed from the pods, and its placement index has none. */
  snapshot: Snapshot;
  pods: PodInfo[];
  hasNodes: boolean;
  /** What could not be read, each with what was assumed in its place. */
  unseen: string[];
}

/** Reads all that the coordinator would. Without `namespace`, of every namespace. */
export async function survey(
  session: Session,
  namespace: string | undefined,
  show: (text: string) => void = () => {},
): Promise<Survey> {
  const { api } = session;
  const view = new ClusterView(session);
  const unseen: string[] = [];
  const list = async <T extends KubeObject>(
    kind: kinds.Resource<T>,
    cache: Pick<Cache<T, unknown>, "observe">,
    scope = { namespace },
  ) => {
    let count = 0;
    await api.eachPage(kind, scope, (objects) => {
      for (const object of objects) cache.observe(object);
      count += objects.length;
      show(`Reading ${kind.plural}: ${count}`);
    });
  };
  const attempt = async (gap: string, ...readings: Promise<unknown>[]): Promise<boolean> => {
    const isRead = (await unless(Promise.all(readings), 403)) !== undefined;
    if (!isRead) unseen.push(gap);
    return isRead;
  };

  const everywhere = { namespace: undefined };
  const isInstalled = await hasCrds(api);
  const [hasNodes, maxUnavailable, mayReap = true] = await Promise.all([
    attempt("Nodes, so every replacement is taken to have room", list(kinds.Nodes, view.nodes, everywhere)),
    isInstalled ? readCap(session) : undefined,
    isInstalled ? coordinatorMayReap(session) : undefined,
    isInstalled && attempt("the policies", view.policies.refresh()),
    isInstalled &&
      attempt("Rota's agents and turns", view.reboots.refresh(), view.slots.refresh(), view.state.refresh()),
    // The pods come after the PDBs, each of which would otherwise be tried on all its namespace's pods.
    attempt("PDBs, so any of these may also block a node", list(kinds.Pdbs, view.pdbs)).then(() =>
      list(kinds.Pods, view.pods),
    ),
    list(kinds.Deployments, view.deployments),
    list(kinds.StatefulSets, view.statefulSets),
    attempt("volume claims, so each is taken to be ReadWriteOnce", list(kinds.Claims, view.claims)),
    attempt("Jobs, so none is taken to fail if it is evicted", list(kinds.Jobs, view.jobs)),
    attempt("volumes", list(kinds.Volumes, view.volumes, everywhere)),
    attempt(
      "nodes' limits on volumes",
      list(kinds.CsiNodes, view.volumeLimits, everywhere),
      list(kinds.VolumeAttachments, view.attachments, everywhere),
    ),
    attempt("namespaces' windows", namespace ? readNamespace(session, view, namespace) : view.namespaces.refresh()),
  ]);
  await readOwners(api, view);
  if (doubtfulPdbs(view.cluster).some(({ wantedPods }) => wantedPods === undefined)) unseen.push("some owners' scale");

  const found = view.snapshot({ gates: new Map(), mayReap, maxUnavailable });
  const nodes = hasNodes ? found.nodes : guessNodes([...view.cluster.nodeNames()]);
  const pods = [...view.pods.items.values()];
  return { snapshot: { ...found, nodes }, pods, hasNodes, unseen: unseen.sort() };
}

export function unknownNamespace(name: string): UserError {
  return new UserError(`There is no namespace named ${name}. List them with: kubectl get namespaces`);
}

async function readNamespace({ api }: Session, view: ClusterView, name: string): Promise<void> {
  const found = await api.get(kinds.Namespaces, { name });
  if (!found) throw unknownNamespace(name);
  view.namespaces.observe(found);
}

/** Those that the pods name, and one more, since few clusters have only one. */
function guessNodes(names: string[]): Map<string, NodeInfo> {
  const status = { conditions: [{ type: "Ready", status: "True" }] };
  const blank = { uid: "", resourceVersion: "", creationTimestamp: "" };
  return new Map([...names, "(another)"].map((name) => [name, nodeInfoOf({ metadata: { ...blank, name }, status })]));
}
