import { DEFAULT_NAMESPACE } from "../../shared/api/names.ts";
import { UserError } from "../../shared/errors.ts";
import { hasCode, unless } from "../../shared/kube/transport.ts";
import { readCoordinator, type Session } from "../session.ts";

/** `-n` names Rota's namespace. Whoever gives it one that has no Rota is thinking of kubectl's. */
async function namespaceMeant(session: Session): Promise<string | undefined> {
  const { namespace } = session;
  return namespace === DEFAULT_NAMESPACE || (await unless(readCoordinator(session), 403)) ? undefined : namespace;
}

/** Reads the namespace that was asked for. With none, the whole cluster or, if that is forbidden, the context's. */
export async function readWhatIsAllowed<T extends { unseen: string[] }>(
  session: Session,
  workloadsIn: string | undefined,
  read: (namespace: string | undefined) => Promise<T>,
): Promise<{ namespace?: string; found: T; unseen: string[] }> {
  const asked = workloadsIn ?? (await namespaceMeant(session));
  const whole = asked ? undefined : await unless(read(undefined), 403);
  if (whole) return { found: whole, unseen: whole.unseen };
  const namespace = asked ?? session.contextNamespace;
  const found = await read(namespace).catch((cause) => {
    if (!hasCode(cause, 403)) throw cause;
    const where = asked ? `in ${namespace}` : `in the whole cluster, nor in ${namespace}`;
    const fix = "Name a namespace where you may, with --workloads-in NAMESPACE.";
    throw new UserError(`You may not list pods, Deployments and StatefulSets ${where}. ${fix}`, { cause });
  });
  return { namespace, found, unseen: [...(namespace === asked ? [] : ["other namespaces"]), ...found.unseen] };
}
