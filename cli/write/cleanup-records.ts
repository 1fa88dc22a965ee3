import { LEADER_LEASE, OUTBOX_LEASE_PREFIX, REBOOT_REQUESTED, SPARE_LEASE } from "../../shared/api/names.ts";
import type { NodeReboot } from "../../shared/api/node-reboot.ts";
import { PHASE_RULES } from "../../shared/api/phases.ts";
import { isOwnRequest } from "../../shared/api/request-value.ts";
import { slotOf } from "../../shared/api/slot.ts";
import type { Lease, Node } from "../../shared/kube/objects.ts";
import { Leases, NodeReboots } from "../../shared/kube/resources.ts";
import { unless } from "../../shared/kube/transport.ts";
import type { Session } from "../session.ts";
import { type Chore, choreFor } from "./chores.ts";

/** What a later installation would otherwise take up: a dead turn, a stale slot. */
export async function recordChores({ api }: Session, nodes: Node[], leases: Lease[]): Promise<Chore[]> {
  const requests = new Map(nodes.map(({ metadata }) => [metadata.name, metadata.annotations?.[REBOOT_REQUESTED]]));
  const servedOf = (reboot: NodeReboot): string | undefined =>
    servedRequest(reboot, requests.get(reboot.metadata.name));
  const reboots = (await unless(api.list(NodeReboots), 404)) ?? [];
  const spent = reboots.filter((reboot) => !servedOf(reboot));
  const kept = reboots.filter((reboot) => servedOf(reboot) && reboot.status?.host);
  const isCoordinators = (name: string): boolean =>
    [LEADER_LEASE, SPARE_LEASE].includes(name) || name.startsWith(OUTBOX_LEASE_PREFIX);
  const ours = leases.filter((lease) => slotOf(lease) || isCoordinators(lease.metadata.name));
  return [
    ...choreFor("delete", "NodeReboot", spent, ({ metadata }) => api.delete(NodeReboots, metadata)),
    ...choreFor(`keep only the served ${REBOOT_REQUESTED} value in`, "NodeReboot", kept, (reboot) => {
      const cleared = Object.fromEntries(Object.keys(reboot.status ?? {}).map((field) => [field, null]));
      const status = { ...cleared, servedRequest: servedOf(reboot) };
      return unless(api.patch(NodeReboots, reboot.metadata, { status }, { subresource: "status" }), 404);
    }),
    ...choreFor("delete", "Lease", ours, ({ metadata }) => api.delete(Leases, metadata)),
  ];
}

/** A request that someone else owns stays on the Node, so forgetting that it was served would reboot the node again. */
function servedRequest({ status }: NodeReboot, asked: string | undefined): string | undefined {
  if (!asked || isOwnRequest(asked)) return undefined;
  const { turn } = status ?? {};
  const served = (turn && PHASE_RULES[turn.phase].mayHaveRebooted ? turn.request : undefined) ?? status?.servedRequest;
  return served && asked.startsWith(served) ? served : undefined;
}
