import { LEADER_LEASE } from "../shared/api/names.ts";
import { UserError } from "../shared/errors.ts";
import type { Api } from "../shared/kube/api.ts";
import { type Connection, connect } from "../shared/kube/connect.ts";
import type { CredentialSource } from "../shared/kube/credentials.ts";
import type { KubeObject, Lease, Node } from "../shared/kube/objects.ts";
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

interface Deployment extends KubeObject {
  spec: { template: { spec: { containers: { args?: string[]; env?: { name: string; value?: string }[] }[] } } };
}

const Deployments = resource<Deployment>("apps/v1", "Deployment", "deployments");

export async function withSession<T>(
  flags: ClusterFlags & CredentialSource,
  work: (session: Session) => Promise<T>,
): Promise<T> {
  // A reader such as `head` has seen enough.
  process.stdout.on("error", ({ code }: NodeJS.ErrnoException) => process.exit(code === "EPIPE" ? 0 : 1));
  const connection = connect({ ...flags, useHomeConfig: true });
  try {
    return await work({ ...connection, namespace: flags.namespace });
  } finally {
    connection.close();
  }
}

export function readLeaderLease({ api, namespace }: Session): Promise<Lease | undefined> {
  return api.get(Leases, { namespace, name: LEADER_LEASE });
}

export function readCoordinator({ api, namespace }: Session): Promise<Deployment | undefined> {
  return api.get(Deployments, { namespace, name: "rota-coordinator" });
}

/** A pause written to the wrong namespace would seem to work, and stop nothing. */
export async function requireInstallation(session: Session): Promise<void> {
  const { namespace } = session;
  if ((await readLeaderLease(session)) || (await readCoordinator(session))) return;
  throw new UserError(`Rota is not installed in the namespace ${namespace}. Name its namespace with -n.`);
}

export function unknownNodes(names: readonly string[]): UserError {
  return new UserError(`There is no node named ${listOf(names)}. List them with: kubectl get nodes`);
}

/** Checks the choice before any connection is made, and returns how to read those nodes. */
export function nodeChoice(
  command: string,
  names: readonly string[],
  selector?: string,
): (api: Api) => Promise<Node[]> {
  if (names.length > 0 === Boolean(selector))
    throw new UserError(`Name the nodes or select them with -l, but not both. For example: rota ${command} node-1`);
  return (api) => (selector ? selectNodes(api, selector) : readNodes(api, names));
}

/** Fails unless all exist, so that a typo changes nothing. */
async function readNodes(api: Api, names: readonly string[]): Promise<Node[]> {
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
