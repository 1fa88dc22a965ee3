import { because } from "../api/causes.ts";
import type { PolicySpec } from "../api/policy.ts";
import type { Blocker } from "../api/reasons.ts";
import type { Slot } from "../api/slot.ts";
import { silenceDeadline } from "../api/turn.ts";
import { keyOf } from "../kube/objects.ts";
import type { Budget, StatefulSetInfo } from "./apps.ts";
import { isDrained, isHealthy, type PodInfo } from "./pods.ts";

/** Whether a StatefulSet can spare a node's members (G8). */

/** A turn that holds a slot, as it bears on other nodes. */
export interface RunningTurn {
  node: string;
  policy: string;
  /** It is stalled or in maintenance, so what it took may be gone for long. */
  open: boolean;
  /** The pods that its drain removes, as "namespace/name". */
  displaced: readonly string[];
}

export interface MemberFacts {
  set: StatefulSetInfo;
  /** Its pods in the whole cluster. Those of other owners are passed over. */
  pods: readonly PodInfo[];
  /** The node that is to go, and its policy. */
  node: string;
  policyName: string;
  policy: PolicySpec;
  /** By node. The node's own turn may be among them. */
  turns: ReadonlyMap<string, RunningTurn>;
  budgetsOver(pod: PodInfo): readonly Budget[];
  /** A pod on a Node that is gone or NotReady goes on showing Ready for a while. */
  isDown?(node: string): boolean;
}

export interface ShortMember {
  name: string;
  state: "missing" | "unready" | "in a turn";
  node?: string;
  /** A turn that is moving has it, so it comes back by itself. */
  passing: boolean;
}

export interface ShortMembers {
  /** By ordinal. */
  short: ShortMember[];
  /** How many more are missing. */
  unnamed: number;
}

export interface Shortage {
  set: StatefulSetInfo;
  /** The Ready members that the node would take. */
  taken: PodInfo[];
  count: number;
  /** The members on other nodes that keep it, by ordinal. `count` includes missing ones that are not listed. */
  short: ShortMember[];
}

const MOST_NAMED = 3;

export function runningTurnOf(slot: Slot, now: number): RunningTurn {
  const { holder, policy, state, turn } = slot;
  const isSilent = state === "Accepted" && now >= silenceDeadline(slot);
  const open = isSilent || turn?.stalled === true || turn?.phase === "Maintenance";
  return { node: holder, policy, open, displaced: turn?.drain?.targets.map(({ name }) => name) ?? [] };
}

export function runningTurnsOf(slots: readonly Slot[], now: number): Map<string, RunningTurn> {
  return new Map(slots.flatMap((slot) => (slot.holder ? [[slot.holder, runningTurnOf(slot, now)]] : [])));
}

export function isStatefulSetPod({ owner }: PodInfo): boolean {
  return owner?.kind === "StatefulSet" && owner.apiVersion === "apps/v1";
}

/** By name, the pods that the set still wants. */
export function membersOf(set: StatefulSetInfo, pods: Iterable<PodInfo>): Map<string, PodInfo> {
  const members = new Map<string, PodInfo>();
  for (const pod of pods) if (isMember(set, pod)) members.set(pod.name, pod);
  return members;
}

function isMember(set: StatefulSetInfo, pod: PodInfo): boolean {
  return pod.owner?.uid === set.uid && isWanted(set, pod.name);
}

function isWanted({ name, firstOrdinal, replicas }: StatefulSetInfo, pod: string): boolean {
  const ordinal = pod.startsWith(`${name}-`) ? /^\d+$/.exec(pod.slice(name.length + 1))?.[0] : undefined;
  return Number(ordinal) >= firstOrdinal && Number(ordinal) < firstOrdinal + replicas;
}

/**
 * Undefined if the node may go. Whoever asks for many nodes passes the short members, which are the same for all of a
 * policy's nodes that have no turn. `pods` then need be only the node's own.
 */
export function shortageOf(facts: MemberFacts, known?: ShortMembers): Shortage | undefined {
  const { set, node, policy } = facts;
  const here = facts.pods.filter((pod) => pod.node === node && isMember(set, pod));
  // Only an eviction consults a PDB. For a member that goes down with its node, the PDB counts while it has room.
  const hasOwnLimit = (pod: PodInfo): boolean =>
    facts.budgetsOver(pod).some(({ allowed }) => allowed > 0 || isDrained(pod, policy.drain));
  const taken = here.filter((pod) => isHealthy(pod) && !hasOwnLimit(pod));
  if (taken.length === 0) return undefined;
  const { short: all, unnamed } = known ?? shortMembersOf(facts);
  const elsewhere = all.filter((member) => member.node !== node);
  const own = here.length + evictedFrom(facts);
  // What turns have taken changes each time a node moves, so it is named only if the rest would let this node go.
  for (const short of [elsewhere.filter(({ passing }) => !passing), elsewhere]) {
    const count = short.length + unnamed;
    if (count > 0 && count + own > set.mayLack) return { set, taken, count, short };
  }
  return undefined;
}

/** How many members the node's own drain has removed that are not back yet. */
function evictedFrom({ set, pods, node, turns }: MemberFacts): number {
  const turn = turns.get(node);
  if (!turn) return 0;
  const members = membersOf(set, pods);
  return [...displacersOf(set, new Map([[node, turn]])).keys()].filter((name) => {
    const pod = members.get(name);
    return !pod || (pod.node !== node && !isHealthy(pod));
  }).length;
}

/** The members that count as short for a node of this policy. */
export function shortMembersOf(facts: Omit<MemberFacts, "policy" | "budgetsOver">): ShortMembers {
  const { set, node, policyName, turns, isDown } = facts;
  const members = membersOf(set, facts.pods);
  const displacers = displacersOf(set, turns);
  const short: ShortMember[] = [];
  const note = (member: Omit<ShortMember, "passing">, turn: RunningTurn | undefined): void => {
    const isChosen = turn && (turn.node === node || (turn.policy === policyName && !turn.open));
    if (!isChosen) short.push({ passing: turn?.open === false, ...member });
  };
  for (const pod of members.values()) {
    const host = turns.get(pod.node);
    const serves = isHealthy(pod) && !isDown?.(pod.node);
    if (host || !serves)
      note(
        { name: pod.name, state: serves ? "in a turn" : "unready", node: pod.node },
        host ?? displacers.get(pod.name),
      );
  }
  const evicted = [...displacers].filter(([name]) => !members.has(name));
  for (const [name, turn] of evicted) note({ name, state: "missing" }, turn);
  const missing = set.replicas - members.size - evicted.length;
  // `replicas` is a tenant's choice, so the search ends with the first few.
  for (let ordinal = set.firstOrdinal, left = Math.min(missing, MOST_NAMED); left > 0; ordinal++) {
    const name = `${set.name}-${ordinal}`;
    if (members.has(name) || displacers.has(name)) continue;
    note({ name, state: "missing" }, undefined);
    left--;
  }
  short.sort((a, b) => a.name.length - b.name.length || (a.name < b.name ? -1 : 1));
  return { short, unnamed: Math.max(0, missing - MOST_NAMED) };
}

/** By member, the turn that evicted it. */
function displacersOf(set: StatefulSetInfo, turns: ReadonlyMap<string, RunningTurn>): Map<string, RunningTurn> {
  const displacers = new Map<string, RunningTurn>();
  const prefix = `${keyOf(set)}-`;
  for (const turn of turns.values()) {
    for (const key of turn.displaced) {
      const name = key.startsWith(prefix) ? key.slice(set.namespace.length + 1) : "";
      if (name && isWanted(set, name) && !displacers.get(name)?.open) displacers.set(name, turn);
    }
  }
  return displacers;
}

/** Such as "db-1 is unready, db-2 is missing". */
export function describeShort({ count, short }: Shortage): string {
  const named = short
    .slice(0, MOST_NAMED)
    .map(({ name, state }) => `${name} is ${state === "in a turn" ? "on a node in a turn" : state}`);
  return named.join(", ") + (count > named.length ? `, and ${count - named.length} more` : "");
}

export function shortageBlocker(shortage: Shortage, node: string): Blocker {
  const { set, short } = shortage;
  const isPassing = short.some(({ passing }) => passing);
  const remedy = isPassing ? "Wait for that turn to end" : `Bring ${short[0]?.name} back`;
  return {
    subject: `statefulset/${keyOf(set)}`,
    message: `StatefulSet ${keyOf(set)} cannot spare this node's member: ${describeShort(shortage)}. It may be short of ${set.mayLack} of its ${set.replicas}.`,
    unblockedBy: `${remedy}. A PDB would set another limit. To go anyway: rota request ${node} --ignore workloads`,
    ...because(isPassing ? "MemberInTurn" : "MemberDown"),
  };
}
