import {
  ClusterView,
  doubtfulPdbs,
  type NodeInfo,
  nodeInfoOf,
  type Policy,
  policyOf,
  type Snapshot,
} from "../../coordinator/planner/index.ts";
import { UserError } from "../../shared/errors.ts";
import type { KubeObject } from "../../shared/kube/objects.ts";
import * as kinds from "../../shared/kube/resources.ts";
import { unless } from "../../shared/kube/transport.ts";
import type { PodInfo } from "../../shared/rules/pods.ts";
import { listOf } from "../../shared/text.ts";
import type { Session } from "../session.ts";
import { coordinatorMayReap, hasCrds, readOwners } from "./cluster.ts";
import { Placement, type Volume } from "./placement.ts";
import { FROM_FILE } from "./policy-file.ts";

/** The cluster, as far as whoever asks may see it. */
export interface Survey {
  snapshot: Snapshot;
  pods: Iterable<PodInfo>;
  /** Unset if the Nodes cannot be seen. */
  placement?: Placement;
  assumptions: string[];
  /** What could not be read, each with what was assumed in its place. */
  unseen: string[];
}

const Volumes = kinds.resource<Volume>("v1", "PersistentVolume", "persistentvolumes");
const BLANK = { uid: FROM_FILE, resourceVersion: "", creationTimestamp: "" };

/** Without `namespace`, of every namespace. */
export async function survey(
  session: Session,
  namespace: string | undefined,
  files: Policy[],
  onProgress: (kind: string, count: number) => void,
): Promise<Survey> {
  const { api } = session;
  const [view, placement] = [new ClusterView(session), new Placement()];
  const unseen: string[] = [];
  const list = async <T extends KubeObject>(
    kind: kinds.Resource<T>,
    take: (object: T) => void,
    scope = { namespace },
  ) => {
    let count = 0;
    await api.eachPage(kind, scope, (objects) => {
      for (const object of objects) take(object);
      count += objects.length;
      onProgress(kind.plural, count);
    });
  };
  const attempt = async (gap: string, reading: Promise<unknown>): Promise<boolean> => {
    const isRead = await unless(
      reading.then(() => true),
      403,
    );
    if (!isRead) unseen.push(gap);
    return isRead ?? false;
  };
  const everywhere = { namespace: undefined };

  const isInstalled = await hasCrds(api);
  const [hasNodes, mayReap = true] = await Promise.all([
    attempt(
      "Nodes, so every replacement is taken to have room",
      list(kinds.Nodes, (each) => view.nodes.observe(each), everywhere),
    ),
    isInstalled ? coordinatorMayReap(session) : undefined,
    isInstalled && attempt("the policies", view.policies.refresh()),
    isInstalled && attempt("Rota's agents and turns", Promise.all([view.reboots.refresh(), view.slots.refresh()])),
    attempt(
      "PDBs, so any of these may also block a node",
      list(kinds.Pdbs, (each) => view.pdbs.observe(each)),
    ),
    list(kinds.Deployments, (each) => view.deployments.observe(each)),
    list(kinds.StatefulSets, (each) => view.statefulSets.observe(each)),
    attempt(
      "volume claims, so each is taken to be ReadWriteOnce",
      list(kinds.Claims, (each) => {
        view.claims.observe(each);
        placement.addClaim(each);
      }),
    ),
    attempt(
      "volumes",
      list(Volumes, (each) => placement.addVolume(each), everywhere),
    ),
    attempt("namespaces' windows", namespace ? readNamespace(session, view, namespace) : view.namespaces.refresh()),
  ]);
  // After the PDBs, each of which would otherwise be tried on all its namespace's pods.
  await list(kinds.Pods, (each) => {
    view.pods.observe(each);
    placement.addPod(each);
  });
  await readOwners(api, view);
  if (doubtfulPdbs(view.workloads).some(({ wantedPods }) => wantedPods === undefined))
    unseen.push("some owners' scale");

  const found = view.snapshot({ gates: new Map(), mayReap });
  const { policies, assumption } = policiesOf(found.policies, files, hasNodes);
  const nodes = hasNodes ? found.nodes : guessNodes([...view.workloads.nodeNames()]);
  return {
    snapshot: { ...found, policies, nodes },
    pods: view.pods.items.values(),
    placement: hasNodes ? placement : undefined,
    assumptions: assumption ? [assumption] : [],
    unseen: unseen.sort(),
  };
}

async function readNamespace({ api }: Session, view: ClusterView, name: string): Promise<void> {
  const found = await api.get(kinds.Namespaces, { name });
  if (!found) throw new UserError(`There is no namespace named ${name}. List them with: kubectl get namespaces`);
  view.namespaces.observe(found);
}

function policiesOf(
  stored: readonly Policy[],
  files: Policy[],
  hasNodes: boolean,
): { policies: Policy[]; assumption?: string } {
  const all = [...stored.filter(({ name }) => !files.some((file) => file.name === name)), ...files];
  if (all.length === 0) {
    const policies = [policyOf({ metadata: { ...BLANK, name: "default" } })];
    return { policies, assumption: "As if a policy with every default were applied. Try your own with -f." };
  }
  // Without the Nodes' labels no selector would match, so the policy that ranks first stands for all.
  const policies = hasNodes ? all : all.map((each) => ({ ...each, spec: { ...each.spec, nodeSelector: {} } }));
  const names = files.map(({ name }) => name);
  return {
    policies,
    assumption: names.length > 0 ? `As if these policies were applied: ${listOf(names, 10)}.` : undefined,
  };
}

/** Those that the pods name, and one more, since few clusters have only one. */
function guessNodes(names: string[]): Map<string, NodeInfo> {
  const status = { conditions: [{ type: "Ready", status: "True" }] };
  return new Map([...names, "(another)"].map((name) => [name, nodeInfoOf({ metadata: { ...BLANK, name }, status })]));
}
