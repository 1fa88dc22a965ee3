import { REBOOT_REQUESTED } from "../../shared/api/names.ts";
import type { NodeRebootStatus } from "../../shared/api/node-reboot.ts";
import { requestedVersionOf, unservedRequestOf } from "../../shared/api/request-value.ts";
import { nodeRebootOf } from "../../shared/api/stored-status.ts";
import type { Api } from "../../shared/kube/api.ts";
import type { Node } from "../../shared/kube/objects.ts";
import { NodeReboots } from "../../shared/kube/resources.ts";
import { isAtLeast } from "../../shared/rules/wanted-version.ts";
import { listOf } from "../../shared/text.ts";
import { counted } from "../output.ts";
import { nameOf } from "./nodes.ts";

/** Whom `rota request --os-version` concerns. */
export interface VersionScope {
  /** The nodes that are not known to run the version or a later one. */
  behind: Node[];
  /** Of those, the ones with a request for any reboot still open, which one for a version must not take the place of. */
  askedAnyway: Set<Node>;
  findings: string[];
}

const MOST_LACKING_NAMED = 30;

export async function readVersionScope(api: Api, nodes: Node[], wanted: string): Promise<VersionScope> {
  const reboots = (await api.list(NodeReboots)).map(nodeRebootOf);
  const byUid = new Map(reboots.map(({ metadata, status }) => [metadata.ownerReferences?.[0]?.uid, status]));
  return versionScopeOf(nodes, ({ metadata }) => byUid.get(metadata.uid) ?? {}, wanted);
}

export function versionScopeOf(
  nodes: Node[],
  statusOf: (node: Node) => NodeRebootStatus,
  wanted: string,
): VersionScope {
  const behind = nodes.filter((node) => !isAtLeast(statusOf(node).host?.version, wanted));
  const lacking = behind.filter((node) => !isAtLeast(statusOf(node).need?.targetVersion, wanted));
  const askedAnyway = behind.filter((node) => {
    const asked = unservedRequestOf(node.metadata.annotations?.[REBOOT_REQUESTED], statusOf(node));
    return asked && !requestedVersionOf(asked);
  });
  const patched = nodes.length - behind.length;
  const findings = [
    patched > 0 && `${wanted} or later already runs on ${counted(patched, "node")}, which this leaves alone.`,
    lacking.length > 0 &&
      `${wanted} or later is not staged yet on ${counted(lacking.length, "node")}: ${listOf(lacking.map(nameOf), MOST_LACKING_NAMED)}. Each goes once it is.`,
  ];
  return { behind, askedAnyway: new Set(askedAnyway), findings: findings.filter((line) => line !== false) };
}
