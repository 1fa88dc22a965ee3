import { DRAIN, REAPER_OPT_OUT, RELAXED } from "../../shared/api/names.ts";
import type { Pdb, Pod } from "../../shared/kube/objects.ts";
import { Pdbs, Pods } from "../../shared/kube/resources.ts";
import type { Cluster } from "../rig/cluster.ts";
import type { ClusterEvent } from "../rig/cluster-view.ts";
import type { ProxiedRequest } from "../rig/proxy.ts";
import * as build from "../rig/workloads.ts";

export function isEviction({ path }: ProxiedRequest): boolean {
  return path.includes("/eviction");
}

/** A proxied agent's evictions, in order, but for those of Rota's pods. `label` chooses the admission policy. */
export function evictionRequestsBy(cluster: Cluster, node: string): { name: string; label: string }[] {
  return cluster
    .host(node)
    .agent.proxy.requests.filter(isEviction)
    .map(({ body }) => JSON.parse(body).metadata)
    .map(({ name, labels }) => ({ name, label: labels[DRAIN] }))
    .filter(({ name }) => !name.startsWith("rota-"));
}

/** The names of the pods that it has tried to evict. Each try begins with the coordinator's list. */
export function evictionsBy(cluster: Cluster, node: string): string[] {
  return evictionRequestsBy(cluster, node).flatMap(({ name, label }) => (label === "listed" ? name : []));
}

/** The pods that went down with the node, but for DaemonSets' and Rota's. */
export function takenDown(cluster: Cluster, node: string): string[] {
  return cluster
    .host(node)
    .reboots.flatMap(({ pods }) => pods.filter((pod) => !pod.startsWith("rota-")))
    .sort();
}

/** Keeps a proxied agent's drain going, with its pods in place, until the returned function is called. */
export function failEvictions(cluster: Cluster, node: string): () => void {
  return cluster.host(node).agent.proxy.intercept((request) => (isEviction(request) ? { status: 503 } : undefined));
}

export function podOf(cluster: Cluster, app: string): Pod {
  const [pod] = cluster.pods(app);
  if (!pod) throw new Error(`${app} has no pod.`);
  return pod;
}

export async function annotatePod(cluster: Cluster, app: string, annotations: object): Promise<void> {
  const { metadata } = podOf(cluster, app);
  cluster.mirror.pods.observe(await cluster.api.patch(Pods, metadata, { metadata: { annotations } }));
}

export function pdbOf(cluster: Cluster, name: string): Pdb | undefined {
  return cluster.mirror.pdbs.items.get(`default/${name}`);
}

export function isRelaxed(cluster: Cluster, name: string): boolean {
  return pdbOf(cluster, name)?.metadata.annotations?.[RELAXED] !== undefined;
}

/** Everything of each PDB that its owner could notice a change in. */
export async function pdbsAsOwned({ api }: Cluster): Promise<object[]> {
  return (await api.list(Pdbs, { namespace: "default" })).map(({ metadata, spec }) => {
    const { name, uid, labels, annotations, managedFields = [] } = metadata;
    return { name, uid, labels, annotations, spec, owners: managedFields.filter(({ subresource }) => !subresource) };
  });
}

/** Applies PDBs on the server, as a GitOps tool does, and waits for their status. A conflict rejects. */
export async function applyPdbs(cluster: Cluster, pdbs: Record<string, build.PdbOptions>): Promise<void> {
  const items = Object.entries(pdbs).map(([name, options]) => {
    const pdb = build.pdb(name, options);
    return { ...pdb, metadata: { ...pdb.metadata, labels: { team: "shop" }, annotations: { note: "ours" } } };
  });
  const list = JSON.stringify({ apiVersion: "v1", kind: "List", items });
  await cluster.plane.kubectl(
    ["apply", "--server-side", "--field-manager=gitops", "--validate=false", "-f", "-"],
    list,
  );
  await cluster.until("the PDBs have a status", () =>
    Object.keys(pdbs).every((name) => pdbOf(cluster, name)?.status?.conditions),
  );
}

/** A PDB that never opens, but that has opted out, so that the drain tries. */
export async function optedOutPdb(cluster: Cluster, name: string): Promise<void> {
  const pdb = build.pdb(name, { maxUnavailable: 0 });
  await cluster.create({ ...pdb, metadata: { ...pdb.metadata, annotations: { [REAPER_OPT_OUT]: "true" } } });
  await cluster.until(`the PDB ${name} has a status`, () => pdbOf(cluster, name)?.status?.conditions);
}

export function untilEvent(cluster: Cluster, object: string, reason: string): Promise<ClusterEvent> {
  const find = async () => (await cluster.events(object)).find((event) => event.reason === reason);
  return cluster.until(`${object} has the Event ${reason}`, find, { interval: 100 });
}

/** Until the node's turn says what it waits for in these words. */
export function untilDetail(cluster: Cluster, node: string, words: RegExp): Promise<string> {
  return cluster.until(`${node} says ${words}`, () => {
    const { detail = "" } = cluster.status(node).turn ?? {};
    return words.test(detail) && detail;
  });
}

/** Until the node waits because of this object. */
export function untilReason(cluster: Cluster, node: string, subject: string, words = /./) {
  return cluster.until(`${node} waits for ${subject}, saying ${words}`, () =>
    cluster.why(node).find((reason) => reason.subject === subject && words.test(reason.message + reason.unblockedBy)),
  );
}
