import type { Node } from "../../../shared/kube/objects.ts";
import { isReady } from "../model/pods.ts";
import { type Pool, poolOf, type Rules } from "../model/policies.ts";
import { timestamp } from "../model/timeline.ts";
import type { World } from "../model/world.ts";
import type { Report, Turn, Turns } from "./turns.ts";

interface Instant {
  nodes: Map<string, Node>;
  rules: Readonly<Record<Pool, Rules>>;
}

/**
 * G1, judged when a slot is offered.
 *
 * Other slots count as they are at that very write: no race excuses one. Nodes and policies cannot be locked,
 * so a change to them after the reservation may be missed, and they count only as far as they held ever since.
 * A Node that registered during the run may pass for one that is still joining.
 */
export function checkLimits(world: World, turns: Turns, report: Report): void {
  const { store } = world;
  const sinceReserved = new Map<Turn, Instant[]>();
  const instant = (): Instant => ({
    nodes: new Map(store.all("nodes").map((node) => [node.metadata.name, node])),
    rules: world.rules,
  });
  for (const plural of ["nodes", "rebootpolicies"] as const) {
    store.onChange(plural, () => {
      for (const instants of sinceReserved.values()) instants.push(instant());
    });
  }
  turns.listeners.reserved.push((turn) => sinceReserved.set(turn, [instant()]));
  turns.listeners.lost.push((turn) => sinceReserved.delete(turn));
  turns.listeners.offered.push((turn) => {
    const others = [...turns.held.values()].filter((other) => other !== turn && other.phase !== "Reserved");
    const excess = excessOf(turn, others, sinceReserved.get(turn) ?? [], world.scenario.clusterLimit);
    if (excess) report("G1", `${turn.node} was offered ${turn.slot} ${excess}`);
    sinceReserved.delete(turn);
  });
}

function excessOf(turn: Turn, others: Turn[], instants: Instant[], clusterLimit?: number): string | undefined {
  const always = (holds: (instant: Instant) => unknown) => instants.every(holds);
  if (others.some(({ node }) => node === turn.node)) return "while it held another slot";
  if (always(({ nodes }) => nodes.get(turn.node)?.metadata.uid !== turn.nodeUid)) return "after its Node was deleted";

  /** Who is away and passes the test, with the candidate. A holder whose Node is gone is tested without one. */
  const away = (test: (node: Node | undefined, instant: Instant, holding?: Turn) => unknown) => {
    const holders = others.filter((other) =>
      always((at) => {
        const node = at.nodes.get(other.node);
        return test(node?.metadata.uid === other.nodeUid ? node : undefined, at, other);
      }),
    );
    const down = [...(instants[0]?.nodes.keys() ?? [])].filter((name) =>
      always((at) => isDown(at.nodes.get(name)) && test(at.nodes.get(name), at)),
    );
    return [...new Set([turn.node, ...holders.map(({ node }) => node), ...down])];
  };
  const ownAt = ({ nodes }: Instant) => nodes.get(turn.node);
  const inPool = (node: Node | undefined, holding?: Turn) => (node ? poolOf(node) : holding?.pool) === turn.pool;

  if (always((at) => ownAt(at) && !inPool(ownAt(at)))) return "under a policy that no longer governed it";
  const pool = away((node, _, holding) => inPool(node, holding));
  const members = new Set(instants.flatMap(({ nodes }) => [...nodes.keys()].filter((name) => inPool(nodes.get(name)))));
  const limit = Math.max(...instants.map(({ rules }) => limitOf(rules[turn.pool], members.size)));
  if (pool.length > limit) return `with ${pool} away, where its policy allows ${limit}`;

  const ownZones = instants.map((at) => ownAt(at)?.metadata.labels?.zone);
  const elsewhere = away((node) => node && inPool(node) && !ownZones.includes(node.metadata.labels?.zone)).slice(1);
  if (elsewhere.length > 0 && always(({ rules }) => rules[turn.pool].byZone))
    return `with ${elsewhere} away in another zone`;

  const controlPlane = away(isControlPlane);
  if (controlPlane.length > 1 && always((at) => isControlPlane(ownAt(at))))
    return `with the control-plane nodes ${controlPlane} away`;

  const all = away(() => true);
  return clusterLimit && all.length > clusterLimit
    ? `with ${all} away, where the cluster allows ${clusterLimit}`
    : undefined;
}

function isDown(node: Node | undefined): boolean {
  return !!node && node.metadata.creationTimestamp < timestamp(0) && (!isReady(node) || !!node.spec?.unschedulable);
}

function isControlPlane(node: Node | undefined): boolean {
  return node?.metadata.labels?.["node-role.kubernetes.io/control-plane"] !== undefined;
}

function limitOf({ maxUnavailable }: Rules, size: number): number {
  if (typeof maxUnavailable === "number") return maxUnavailable;
  return Math.max(1, Math.floor((size * Number(maxUnavailable.slice(0, -1))) / 100));
}
