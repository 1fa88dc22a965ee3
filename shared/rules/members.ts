import { because } from "../api/causes.ts";
import type { PolicySpec } from "../api/policy.ts";
import type { Blocker } from "../api/reasons.ts";
import type { Slot } from "../api/slot.ts";
import { silenceDeadline } from "../api/turn.ts";
import { keyOf } from "../kube/objects.ts";
import { listOf } from "../text.ts";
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
  pods: Iterable<PodInfo>;
  /** The node that is to go, and its policy. */
  node: string;
  policyName: string;
  policy: PolicySpec;
  /** By node. The node's own turn may be among them. */
  turns: ReadonlyMap<string, RunningTurn>;
  budgetsOver(pod: PodInfo): readonly Budget[];
}

export interface ShortMember {
  name: string;
  state: "missing" | "unready" | "in a turn";
  node?: string;
  /** A turn that is moving has it, so it comes back by itself. */
  passing: boolean;
}

export interface Shortage {
  set: StatefulSetInfo;
  /** The Ready members that the node would take. */
  taken: PodInfo[];
  count: number;
  /** By ordinal. Of the missing ones, only the first few. */
  short: ShortMember[];
}

const MOST_NAMED = 3;

export function runningTurnOf(slot: Slot, now: number): RunningTurn {
  const { holder, policy, state, turn } = slot;
  const isSilent = state === "Accepted" && now >= silenceDeadline(slot);
  const open = isSilent || turn?.stalled === true || String(turn?.phase) === "Maintenance";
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
  for (const pod of pods) if (pod.owner?.uid === set.uid && isWanted(set, pod.name)) members.set(pod.name, pod);
  return members;
}

function isWanted({ name, firstOrdinal, replicas }: StatefulSetInfo, pod: string): boolean {
  const ordinal = pod.startsWith(`${name}-`) ? /^\d+$/.exec(pod.slice(name.length + 1))?.[0] : undefined;
  return Number(ordinal) >= firstOrdinal && Number(ordinal) < firstOrdinal + replicas;
}

/** Undefined if the node may go. */
export function shortageOf(facts: MemberFacts): Shortage | undefined {
  const { set, node, policy } = facts;
  const members = membersOf(set, facts.pods);
  const here = [...members.values()].filter((pod) => pod.node === node);
  // Only an eviction consults a PDB. For a member that goes down with its node, the PDB counts while it has room.
  const hasOwnLimit = (pod: PodInfo): boolean =>
    facts.budgetsOver(pod).some(({ allowed }) => allowed > 0 || isDrained(pod, policy.drain));
  const taken = here.filter((pod) => isHealthy(pod) && !hasOwnLimit(pod));
  if (taken.length === 0) return undefined;
  const { count, short } = shortElsewhere(facts, members);
  return count === 0 || count + here.length <= set.mayLack ? undefined : { set, taken, count, short };
}

function shortElsewhere(facts: MemberFacts, members: Map<string, PodInfo>): Pick<Shortage, "count" | "short"> {
  const { set, node, policyName, turns } = facts;
  const displacers = displacersOf(set, turns);
  const isChosen = (turn?: RunningTurn): boolean => turn?.node === node || (turn?.policy === policyName && !turn.open);
  const short: ShortMember[] = [];
  for (const pod of members.values()) {
    const host = turns.get(pod.node);
    if (pod.node === node || (isHealthy(pod) && !host)) continue;
    const turn = host ?? displacers.get(pod.name);
    const state = isHealthy(pod) ? "in a turn" : "unready";
    if (!isChosen(turn)) short.push({ name: pod.name, state, node: pod.node, passing: turn?.open === false });
  }
  const away = [...displacers].filter(([name, turn]) => !members.has(name) && isChosen(turn));
  const missing = set.replicas - members.size - away.length;
  const count = short.length + missing;
  // `replicas` is a tenant's choice, so the search ends with the first few.
  for (let ordinal = set.firstOrdinal, left = Math.min(missing, MOST_NAMED); left > 0; ordinal++) {
    const name = `${set.name}-${ordinal}`;
    const turn = displacers.get(name);
    if (members.has(name) || isChosen(turn)) continue;
    short.push({ name, state: "missing", passing: turn?.open === false });
    left--;
  }
  return { count, short: short.sort((a, b) => a.name.length - b.name.length || (a.name < b.name ? -1 : 1)) };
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

export function shortageBlocker({ set, count, short }: Shortage, node: string): Blocker {
  const named = short.slice(0, MOST_NAMED).map(({ name, state }) => {
    return `${name} is ${state === "in a turn" ? "on a node in a turn" : state}`;
  });
  const more = count > named.length ? `, and ${count - named.length} more` : "";
  const isPassing = short.length === count && short.every(({ passing }) => passing);
  const remedy = isPassing ? "Wait for that turn to end" : `Make ${short[0]?.name} Ready`;
  return {
    ...because(isPassing ? "MemberInTurn" : "MemberDown"),
    subject: `statefulset/${keyOf(set)}`,
    message: `StatefulSet ${keyOf(set)} cannot spare this node's member: ${listOf(named)}${more}. It may be short of ${set.mayLack} of its ${set.replicas}.`,
    unblockedBy: `${remedy}. A PDB would set another limit. To go anyway: rota request ${node} --ignore workloads`,
  };
}
