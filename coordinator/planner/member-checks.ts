import { because } from "../../shared/api/causes.ts";
import type { Blocker } from "../../shared/api/reasons.ts";
import { keyOf } from "../../shared/kube/objects.ts";
import { ensure } from "../../shared/maps.ts";
import {
  describeShort,
  type RunningTurn,
  runningTurnOf,
  type Shortage,
  type ShortMembers,
  shortageBlocker,
  shortageOf,
  shortMembersOf,
} from "../../shared/rules/members.ts";
import type { PodInfo } from "../../shared/rules/pods.ts";
import { isObeyed } from "../../shared/rules/workload-rules.ts";
import type { Roster } from "./apps.ts";
import { type Fleet, isWaiting, type Member } from "./fleet.ts";
import type { PdbInfo } from "./pdb/pdb-info.ts";
import type { Policy } from "./policies.ts";
import type { Snapshot } from "./snapshot.ts";
import type { Workloads } from "./workloads.ts";

const NONE: readonly Shortage[] = [];
/** How many of a set's short members are followed to their nodes, in search of a mutual wait. */
const MOST_FOLLOWED = 3;

interface SetOnNode {
  roster: Roster;
  pods: PodInfo[];
}

/** Whether StatefulSets can spare a node's members (G8), beside the turns that are running or that this pass grants. */
export class MemberChecks {
  readonly #workloads: Workloads;
  readonly #fleet: Fleet;
  readonly #turns = new Map<string, RunningTurn>();
  readonly #down = new Set<string>();
  /** The sets that may be short, each with its short members by policy. No other set is looked at. */
  readonly #troubled = new Map<Roster, Map<string, ShortMembers>>();
  /** Their pods by node. Starting from these is quicker than asking of every pod. */
  readonly #troubledOn = new Map<string, SetOnNode[]>();
  /** By node, until the next grant. The search for mutual waits asks about the same nodes again and again. */
  readonly #shortages = new Map<string, readonly Shortage[]>();

  constructor({ workloads, nodes }: Snapshot, fleet: Fleet, now: number) {
    this.#workloads = workloads;
    this.#fleet = fleet;
    for (const roster of workloads.apps.short()) this.#trouble(roster);
    if (workloads.apps.rosters.size === 0) return;
    for (const node of workloads.nodeNames()) if (!nodes.get(node)?.ready) this.#down.add(node);
    for (const node of this.#down) this.#troubleSetsOn(node);
    for (const { slot, stall } of fleet.heldSlots) {
      const turn = runningTurnOf(slot, now);
      this.#begin({ ...turn, open: turn.open || stall !== undefined });
    }
  }

  take(node: string, policy: string): void {
    this.#begin({ node, policy, open: false, displaced: [] });
  }

  /** `policy` is the one that governs the node. */
  shortages(node: string, policy: Policy): readonly Shortage[] {
    const sets = this.#troubledOn.get(node);
    if (!sets) return NONE;
    return ensure(this.#shortages, node, () => {
      const found = sets.map((each) => this.#shortage(each, node, policy)).filter((each) => each !== undefined);
      return found.length > 1 ? found.sort((a, b) => (keyOf(a.set) < keyOf(b.set) ? -1 : 1)) : found;
    });
  }

  blocker(shortage: Shortage, node: string): Blocker {
    const plain = shortageBlocker(shortage, node);
    const [other, theirs] = (plain.cause === "MemberDown" && this.#waitingFor(shortage, node)) || [];
    if (!other || !theirs) return plain;
    const back = `Node ${other} in turn waits for this one, through StatefulSet ${keyOf(theirs.set)}: ${describeShort(theirs)}.`;
    return {
      subject: plain.subject,
      message: `${plain.message} ${back} So they wait for each other.`,
      unblockedBy: `Bring either member back, or let one node go: rota request ${node} --ignore workloads`,
      ...because("MutualWait"),
    };
  }

  /** A node that runs one of the short members, and whose own wait is for a member on this node. */
  #waitingFor({ short }: Shortage, node: string): [string, Shortage] | undefined {
    for (const { node: name = "" } of short.slice(0, MOST_FOLLOWED)) {
      const other: Member | undefined = this.#fleet.members.get(name);
      if (!other?.pool || !isWaiting(other) || this.#turns.has(name)) continue;
      const theirs = this.shortages(name, other.pool.policy).find((each) =>
        each.short.some((one) => one.node === node),
      );
      if (theirs) return [name, theirs];
    }
    return undefined;
  }

  #shortage({ roster, pods }: SetOnNode, node: string, policy: Policy): Shortage | undefined {
    const { set } = roster;
    const byPolicy = this.#troubled.get(roster);
    if (!set || !byPolicy) return undefined;
    const [policyName, turns] = [policy.name, this.#turns];
    const members = ensure(byPolicy, policyName, () =>
      shortMembersOf({
        set,
        policyName,
        turns,
        isDown: (name) => this.#down.has(name),
        pods: [...roster.pods],
        node: "",
      }),
    );
    if (members.short.length === 0) return undefined;
    const namespace = this.#workloads.namespaces.get(set.namespace);
    const obeyed = pods.filter((pod) => isObeyed(pod, namespace, policy.spec));
    const budgetsOver = (pod: PodInfo): PdbInfo[] => this.#workloads.over(pod).map(({ pdb }) => pdb);
    return shortageOf({ set, policyName, turns, pods: obeyed, node, policy: policy.spec, budgetsOver }, members);
  }

  #begin(turn: RunningTurn): void {
    if (!this.#turns.get(turn.node)?.open) this.#turns.set(turn.node, turn);
    this.#troubleSetsOn(turn.node);
    this.#shortages.clear();
  }

  #troubleSetsOn(node: string): void {
    for (const roster of this.#workloads.on(node).rosters) this.#trouble(roster);
  }

  #trouble(roster: Roster): void {
    const isNew = !this.#troubled.has(roster);
    this.#troubled.set(roster, new Map());
    if (!isNew) return;
    for (const pod of roster.pods) {
      const sets = ensure(this.#troubledOn, pod.node, () => []);
      const last = sets.at(-1);
      if (last?.roster === roster) last.pods.push(pod);
      else sets.push({ roster, pods: [pod] });
    }
  }
}
