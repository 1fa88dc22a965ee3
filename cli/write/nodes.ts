/** What the commands that annotate Nodes share. */

import type { Api } from "../../shared/kube/api.ts";
import type { Node } from "../../shared/kube/objects.ts";
import { Nodes } from "../../shared/kube/resources.ts";
import { unless } from "../../shared/kube/transport.ts";
import { listOf } from "../../shared/text.ts";

export const MOST_NAMED = 10;

export function listOfNodes(nodes: readonly Node[]): string {
  return listOf(nodes.map(nameOf), MOST_NAMED);
}

export function nameOf({ metadata }: Node): string {
  return metadata.name;
}

export function annotator(api: Api, annotations: Record<string, string | null>): (node: Node) => Promise<unknown> {
  return ({ metadata }) => unless(api.patch(Nodes, metadata, { metadata: { annotations } }), 404);
}
