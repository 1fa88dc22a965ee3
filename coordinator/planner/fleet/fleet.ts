import type { NodeReboot, NodeRebootStatus } from "../../../shared/api/node-reboot.ts";
import type { PolicySpec } from "../../../shared/api/policy.ts";
import type { Blocker } from "../../../shared/api/reasons.ts";
import type { Slot } from "../../../shared/api/slot.ts";
import { matches } from "../../../shared/kube/selectors.ts";
import type { NodeInfo } from "../../../shared/model/cluster/node.ts";
import { type Policy, ranked } from "../policy/policies.ts";
import { taintPolicyOn } from "../policy/taint-policy.ts";
import { faultsOf, mayHaveFaults, NO_FAULTS } from "./faults.ts";
import type { Snapshot } from "./snapshot.ts";
import { isOrphaned, type Stall, stallOf } from "./stalls.ts";

/** A node, joined with everything that is about it. */
export interface FleetNode {
  node: NodeInfo;
  reboot?: NodeReboot;
  /** One in its name that belongs to an earlier Node. */
  outdatedReboot?: NodeReboot;
  /** Empty until its agent has reported. */
  status: NodeRebootStatus;
  pool?: Pool;
  /** Its value of its policy's `topologyKey`. */
  zone?: string;
  taintPolicy: PolicySpec["taintPolicy"];
  /** A slot held in its name, though perhaps for an earlier Node. */
  slot?: Slot;
  joining: boolean;
  faults: readonly Blocker[];
}

export interface HeldSlot {
  slot: Slot;
  /** Unset if the Node is gone. */
  fleetNode?: FleetNode;
  /** Its node's present policy, or else the one that granted it. */
  pool?: Pool;
  stall?: Stall;
}

/** A policy and the nodes that it governs. */
export interface Pool {
  policy: Policy;
  fleetNodes: FleetNode[];
  heldSlots: HeldSlot[];
}

export interface Fleet {
  fleetNodes: Map<string, FleetNode>;
  pools: Map<string, Pool>;
  heldSlots: HeldSlot[];
  /** The nodes that are NotReady or cordoned. */
  away: Set<FleetNode>;
  /** The names of those that are NotReady, and of Nodes that have gone while pods still name them. */
  down: Set<string>;
}

export const JOINING_SPAN = 15 * 60_000;
const UNREPORTED: NodeRebootStatus = {};

export function fleetOf(snapshot: Snapshot, now: number): Fleet {
  const { nodes, reboots, slots, policies } = snapshot;
  const pools = ranked(policies).map<Pool>((policy) => ({ policy, fleetNodes: [], heldSlots: [] }));
  const fleetNodes = new Map<string, FleetNode>();
  const [away, down] = [new Set<FleetNode>(), new Set<string>()];
  for (const node of nodes.values()) {
    const found = reboots.get(node.name);
    const reboot = found?.metadata.ownerReferences?.[0]?.uid === node.uid ? found : undefined;
    const status = reboot?.status ?? UNREPORTED;
    const pool = pools.find(({ policy }) => matches(policy.spec.nodeSelector, node.labels));
    const joining = !node.seenReady && !status.host?.seenReady && now - node.createdAt < JOINING_SPAN;
    const topologyKey = pool?.policy.spec.topologyKey;
    const outdatedReboot = reboot ? undefined : found;
    const fleetNode: FleetNode = {
      node,
      reboot,
      outdatedReboot,
      status,
      pool,
      zone: topologyKey && Object.hasOwn(node.labels, topologyKey) ? node.labels[topologyKey] : undefined,
      taintPolicy: taintPolicyOn(node, pool?.policy.spec),
      slot: undefined,
      joining,
      faults: NO_FAULTS,
    };
    fleetNodes.set(node.name, fleetNode);
    pool?.fleetNodes.push(fleetNode);
    if (!node.ready || node.cordoned) away.add(fleetNode);
    if (!node.ready) down.add(node.name);
  }
  for (const name of snapshot.cluster.nodeNames()) if (!nodes.has(name)) down.add(name);

  const byName = new Map(pools.map((pool) => [pool.policy.name, pool]));
  const heldSlots: HeldSlot[] = [];
  for (const slot of slots) {
    if (slot.state === "Free") continue;
    const namesake = fleetNodes.get(slot.holder);
    // Racing coordinators may each have a slot for one node. The one that got furthest is the node's.
    if (namesake && (!namesake.slot || slot.state === "Accepted" || namesake.slot.state === "Reserved"))
      namesake.slot = slot;
    const fleetNode = isOrphaned(slot, namesake?.node) ? undefined : namesake;
    const heldSlot = {
      slot,
      fleetNode,
      pool: fleetNode?.pool ?? byName.get(slot.policy),
      stall: stallOf(slot, namesake?.node, now, snapshot.cluster),
    };
    heldSlots.push(heldSlot);
    heldSlot.pool?.heldSlots.push(heldSlot);
  }
  for (const fleetNode of fleetNodes.values())
    if (mayHaveFaults(fleetNode, snapshot)) fleetNode.faults = faultsOf(fleetNode, snapshot);
  return { fleetNodes, pools: byName, heldSlots, away, down };
}

/** Ignored and joining nodes are left out of every budget but the control plane's. */
export function isCounted({ node, joining }: FleetNode): boolean {
  return !node.ignored && !joining;
}

export function countedIn(fleetNodes: Iterable<FleetNode>): number {
  let count = 0;
  for (const fleetNode of fleetNodes) if (isCounted(fleetNode)) count++;
  return count;
}

/** It is asked of every pod that is counted, and mostly need not even read the name. */
export function downIn({ down }: Fleet): (node: string) => boolean {
  return (node) => down.size > 0 && down.has(node);
}

export function isWaiting({ status, slot }: FleetNode): boolean {
  return status.need !== undefined && !status.turn && !slot;
}

/** By PDB, when the earliest running turn that has pods under it was granted. */
export function turnsSinceOf({ heldSlots }: Fleet): Map<string, number> {
  const since = new Map<string, number>();
  for (const { slot } of heldSlots) {
    const at = Date.parse(slot.grant?.at ?? "");
    for (const pdb of slot.grant?.pdbs ?? []) since.set(pdb, Math.min(since.get(pdb) ?? at, at));
  }
  return since;
}

/** The node has booted since its agent last reported, so what that said may no longer be so. */
export function isUnreportedBoot({ node, status }: FleetNode): boolean {
  return node.bootId !== undefined && node.bootId !== status.host?.bootId;
}
