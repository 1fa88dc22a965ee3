import { LEADER_LEASE } from "../shared/api/names.ts";
import { UserError } from "../shared/errors.ts";
import { type Connection, connect } from "../shared/kube/connect.ts";
import type { CredentialSource } from "../shared/kube/credentials.ts";
import type { KubeObject, Lease } from "../shared/kube/objects.ts";
import { Leases, resource } from "../shared/kube/resources.ts";
import type { ClusterFlags } from "./flags.ts";

export interface OperatorFlags extends ClusterFlags {
  output?: "wide" | "json" | "yaml" | "csv";
}

/** One command's connection to a cluster. */
export interface Session extends Connection {
  namespace: string;
}

interface CoordinatorDeployment extends KubeObject {
  spec: { template: { spec: { containers: { args?: string[]; env?: { name: string; value?: string }[] }[] } } };
}

const Deployments = resource<CoordinatorDeployment>("apps/v1", "Deployment", "deployments");

export async function withSession<T>(
  flags: ClusterFlags & CredentialSource & { watch?: boolean; wait?: boolean },
  work: (session: Session) => Promise<T>,
): Promise<T> {
  process.stdout.on("error", ({ code }: NodeJS.ErrnoException) => {
    if (code !== "EPIPE") process.exit(1);
    // A reader such as `head` has seen enough. All but a plain watch go on, so that their exit code is true.
    if (flags.watch && !flags.wait) process.exit(0);
  });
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

export function readCoordinator({ api, namespace }: Session): Promise<CoordinatorDeployment | undefined> {
  return api.get(Deployments, { namespace, name: "rota-coordinator" });
}

/** A pause written to the wrong namespace would seem to work, and stop nothing. */
export async function requireInstallation(session: Session): Promise<void> {
  const { namespace } = session;
  if ((await readLeaderLease(session)) || (await readCoordinator(session))) return;
  throw new UserError(`Rota is not installed in the namespace ${namespace}. Name its namespace with -n.`);
}
