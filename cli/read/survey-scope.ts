import { DEFAULT_NAMESPACE } from "../../shared/api/names.ts";
import { UserError } from "../../shared/errors.ts";
import { hasCode, unless } from "../../shared/kube/transport.ts";
import { readCoordinator, type Session } from "../session.ts";

/** `-n` names Rota's namespace. Whoever gives it one that has no Rota is thinking of kubectl's. */
export async function namespaceMeant(session: Session): Promise<string | undefined> {
  const { namespace } = session;
  return namespace === DEFAULT_NAMESPACE || (await unless(readCoordinator(session), 403)) ? undefined : namespace;
}

export async function readWhatIsAllowed<T>(
  { contextNamespace }: Session,
  asked: string | undefined,
  read: (namespace: string | undefined) => Promise<T>,
): Promise<{ namespace?: string; found: T }> {
  const whole = asked ? undefined : await unless(read(undefined), 403);
  if (whole) return { found: whole };
  const namespace = asked ?? contextNamespace;
  const found = await read(namespace).catch((cause) => {
    if (!hasCode(cause, 403)) throw cause;
    const where = asked ? `in ${namespace}` : `in the whole cluster, nor in ${namespace}`;
    const fix = "Name a namespace where you may, with --workloads-in NAMESPACE.";
    throw new UserError(`You may not list pods, Deployments and StatefulSets ${where}. ${fix}`, { cause });
  });
  return { namespace, found };
}
