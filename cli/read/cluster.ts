import { pdbsNeedingTemplates } from "../../coordinator/planner/index.ts";
import {
  assumedInfoOf,
  type ClusterView,
  doubtfulPdbs,
  type Extras,
  lookUpWorkload,
  readTemplates,
  readWantedPods,
  withSharedDiscovery,
} from "../../coordinator/view/index.ts";
import { Amount } from "../../shared/api/policy-fields.ts";
import { messageOf } from "../../shared/errors.ts";
import type { Api } from "../../shared/kube/api.ts";
import type { KubeObject } from "../../shared/kube/objects.ts";
import { NodeReboots, Nodes, resource } from "../../shared/kube/resources.ts";
import { hasCode, unless } from "../../shared/kube/transport.ts";
import { inParallel } from "../../shared/parallel.ts";
import { plainClause } from "../../shared/text.ts";
import { readCoordinator, type Session } from "../session.ts";

/** One right, as in `kubectl auth can-i`. */
export interface Right {
  verb: string;
  group?: string;
  resource: string;
  subresource?: string;
  namespace?: string;
  name?: string;
}

export const NO_EXTRAS: Extras = { gates: new Map(), mayReap: false };
const RIGHT_TO_REAP: Right = { verb: "patch", group: "policy", resource: "poddisruptionbudgets" };

/** One owner's API server or conversion webhook being down leaves only its own PDB unjudged. */
const OWNER_UNREADABLE = [403, 500, 503];

const AccessReviews = resource<KubeObject & { status: { allowed: boolean } }>(
  "authorization.k8s.io/v1",
  "SubjectAccessReview",
  "subjectaccessreviews",
);

export async function hasCrds(api: Api): Promise<boolean> {
  return (await api.discover(NodeReboots.apiVersion, NodeReboots.kind)) !== undefined;
}

/** Nodes and Rota's own objects. No pods, of which there are too many to list for a quick answer. */
export async function readFleet(view: ClusterView, isInstalled = true): Promise<void> {
  const own = isInstalled ? [view.reboots, view.slots, view.policies, view.state] : [];
  await Promise.all([view.nodes, ...own].map((cache) => cache.refresh()));
}

/** The same, only to be shown once. Thousands of NodeReboots take the API server seconds to decode from etcd. */
export async function glanceAtFleet(view: ClusterView, readNodes: Promise<void> = view.nodes.glance()): Promise<void> {
  const { reboots, slots, policies, state } = view;
  await Promise.all([readNodes, reboots.glance(), slots.refresh(), policies.refresh(), state.refresh()]);
}

/** Nodes without their taints, from a table a quarter of their size. That is enough to count them by. */
export async function sketchNodes(api: Api, { nodes }: ClusterView): Promise<void> {
  for (const { metadata, Status } of await api.table(Nodes, { resourceVersion: "0" }, "Metadata")) {
    const words = String(Status).split(",");
    const conditions = [{ type: "Ready", status: words.includes("Ready") ? "True" : "False" }];
    const spec = { unschedulable: words.includes("SchedulingDisabled") };
    nodes.observe(metadata && { metadata, spec, status: { conditions } });
  }
}

export async function readWorkloads(api: Api, view: ClusterView): Promise<void> {
  const apps = [
    view.deployments,
    view.statefulSets,
    view.jobs,
    view.claims,
    view.volumes,
    view.volumeLimits,
    view.attachments,
  ].map((cache) => unless(cache.refresh(), 403));
  await Promise.all([view.namespaces.refresh(), view.pdbs.refresh(), ...apps]);
  await view.pods.refresh();
  await readOwners(api, view);
}

/** What floors and PDBs need to know of pods' owners. One that may not be read is taken to want the pods that it has. */
export async function readOwners(api: Api, view: ClusterView): Promise<void> {
  const scales = withSharedDiscovery(api);
  await inParallel(
    [...view.cluster.troubled()].filter(({ info }) => !info),
    async (workload) => {
      try {
        view.cluster.setLookedUp(workload, (await lookUpWorkload(scales, workload)) ?? assumedInfoOf(workload));
      } catch (error) {
        if (!hasCode(error, ...OWNER_UNREADABLE)) throw error;
        // The coordinator has rights of its own, and meets any other failure too.
        const problem = hasCode(error, 403) ? undefined : plainClause(messageOf(error), 400);
        view.cluster.setLookedUp(workload, assumedInfoOf(workload), problem);
      }
    },
  );
  await inParallel(pdbsNeedingTemplates(view.cluster), async (coverage) => {
    coverage.templates = await unless(readTemplates(api, coverage), ...OWNER_UNREADABLE);
  });
  await inParallel(doubtfulPdbs(view.cluster), async (coverage) => {
    coverage.wantedPods = await unless(readWantedPods(api, coverage, view.cluster), ...OWNER_UNREADABLE);
  });
}

/** The coordinator's `--max-unavailable`, as far as its Deployment shows it. */
export async function readCap(session: Session): Promise<Amount | undefined> {
  const { args = [], env = [] } = (await unless(readCoordinator(session), 403))?.spec.template.spec.containers[0] ?? {};
  const text =
    /--max-unavailable[= ](\S+)/.exec(args.join(" "))?.[1] ??
    env.find(({ name }) => name === "ROTA_MAX_UNAVAILABLE")?.value;
  return Amount.safeParse(/^\d+$/.test(text ?? "") ? Number(text) : text).data;
}

/** Whether one of Rota's service accounts has a right. Undefined if the person asking may not find out. */
export async function accountMay(
  { api, namespace }: Session,
  account: string,
  right: Right,
): Promise<boolean | undefined> {
  const spec = {
    user: `system:serviceaccount:${namespace}:${account}`,
    groups: ["system:serviceaccounts", `system:serviceaccounts:${namespace}`, "system:authenticated"],
    resourceAttributes: right,
  };
  return (await unless(api.create(AccessReviews, { metadata: {}, spec }), 403))?.status.allowed;
}

export function coordinatorMayReap(session: Session): Promise<boolean | undefined> {
  return accountMay(session, "rota-coordinator", RIGHT_TO_REAP);
}
