import { UserError } from "../shared/errors.ts";
import type { Api } from "../shared/kube/api.ts";
import type { Node } from "../shared/kube/objects.ts";
import { Nodes } from "../shared/kube/resources.ts";
import { hasCode } from "../shared/kube/transport.ts";
import { inParallel } from "../shared/parallel.ts";
import { listOf } from "../shared/text.ts";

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

/** The names of the nodes that `-l` selects, or undefined without it. */
export async function selectedNames(api: Api, selector: string | undefined): Promise<Set<string> | undefined> {
  return selector ? new Set((await selectNodes(api, selector)).map(({ metadata }) => metadata.name)) : undefined;
}

async function selectNodes(api: Api, labelSelector: string): Promise<Node[]> {
  const nodes = await api.list(Nodes, { labelSelector }).catch((cause) => {
    if (!hasCode(cause, 400)) throw cause;
    throw new UserError(`"${labelSelector}" is not a label selector. Write one such as pool=web,zone!=a.`, { cause });
  });
  if (nodes.length > 0) return nodes;
  throw new UserError(`No node matches ${labelSelector}. See their labels with: kubectl get nodes --show-labels`);
}
