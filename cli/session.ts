import { LEADER_LEASE } from "../shared/api/names.ts";
import { UserError } from "../shared/errors.ts";
import type { Api } from "../shared/kube/api.ts";
import { type Connection, connect } from "../shared/kube/connect.ts";
import type { Lease, Node } from "../shared/kube/objects.ts";
import { Leases, Nodes, resource } from "../shared/kube/resources.ts";
import { hasCode } from "../shared/kube/transport.ts";
import { inParallel } from "../shared/parallel.ts";
import { listOf } from "../shared/text.ts";
import type { ClusterFlags } from "./flags.ts";

export interface OperatorFlags extends ClusterFlags {
  output?: "wide" | "json" | "yaml";
}

/** One command's connection to a cluster. */
export interface Session extends Connection {
  namespace: string;
}

const Deployments = resource("apps/v1", "Deployment", "deployments");

export async function withSession(flags: ClusterFlags, work: (session: Session) => Promise<void>): Promise<void> {
  const connection = connect({ ...flags, useHomeConfig: true });
  try {
    await work({ ...connection, namespace: flags.namespace });
  } finally {
    connection.close();
  }
}

export function readLeaderLease({ api, namespace }: Session): Promise<Lease | undefined> {
  return api.get(Leases, { namespace, name: LEADER_LEASE });
}

/** A pause written to the wrong namespace would seem to work, and stop nothing. */
export async function requireInstallation(session: Session): Promise<void> {
  const { api, namespace } = session;
  if ((await readLeaderLease(session)) || (await api.get(Deployments, { namespace, name: "rota-coordinator" }))) return;
  throw new UserError(`Rota is not installed in the namespace ${namespace}. Name its namespace with -n.`);
}

export function unknownNodes(names: readonly string[]): UserError {
  return new UserError(`There is no node named ${listOf(names)}. List them with: kubectl get nodes`);
}

/** Fails unless all exist, so that a typo changes nothing. */
export async function readNodes(api: Api, names: readonly string[]): Promise<Node[]> {
  if (names.includes("")) throw unknownNodes(['""']);
  const unique = [...new Set(names)];
  const nodes = await inParallel(unique, (name) => api.get(Nodes, { name }));
  const missing = unique.filter((_, index) => !nodes[index]);
  if (missing.length > 0) throw unknownNodes(missing);
  return nodes.filter((node) => node !== undefined);
}

export async function selectNodes(api: Api, labelSelector: string): Promise<Node[]> {
  const nodes = await api.list(Nodes, { labelSelector }).catch((cause) => {
    if (!hasCode(cause, 400)) throw cause;
    throw new UserError(`"${labelSelector}" is not a label selector. Write one such as pool=web,zone!=a.`, { cause });
  });
  if (nodes.length > 0) return nodes;
  throw new UserError(`No node matches ${labelSelector}. See their labels with: kubectl get nodes --show-labels`);
}
