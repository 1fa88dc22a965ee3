import type { Taint } from "../../kube/objects.ts";
import { isTerminating, type PodInfo } from "../cluster/pod.ts";
import type { PodShape, PodTerm, Spread } from "../cluster/shape.ts";
import { copyOf, isEligible, type SchedulerNode, seat, unseat, withCordon, withoutTurn } from "./host.ts";
import type { PlacementIndex } from "./placement-index.ts";
import { CLAIM_KEY, PodIndex } from "./pod-index.ts";
import { Tally } from "./tally.ts";
import { requirementsOf, TermMap } from "./term-map.ts";

type Change =
  | { kind: "Added" | "Withdrawn" | "Hidden"; pod: PodInfo }
  | { kind: "Tainted"; node: string; before: readonly Taint[] };

/** A tally of more pods than this is kept current, or placing a large workload would take the square of its size. */
const MOST_TO_RECOUNT = 16;
const MOST_FREED = 10_000;

/** A what-if on top of the index, which it never writes to. It is good until the index's version changes. */
export class Room {
  readonly index: PlacementIndex;
  /** Copies of the nodes that it has changed. */
  readonly #hosts = new Map<string, SchedulerNode>();
  readonly #added = new PodIndex();
  /** The UIDs of the index's pods that it has removed. */
  #hidden = new Set<string>();
  #changes: Change[] = [];
  #lowestAdded = Number.POSITIVE_INFINITY;

  /** The tallies that are kept current: of the pods that a term selects, and of those that have it as anti-affinity. */
  readonly #selected = new Map<PodTerm, Tally>();
  readonly #selecting = new TermMap<Tally>();
  readonly #repelling = new Map<PodTerm, Tally>();
  /** The nodes that may have gained room, in order, and for a shape, how many of them there were when no node had any. */
  #freed: string[] = [];
  #fullSince = new WeakMap<PodShape, number>();

  constructor(index: PlacementIndex) {
    this.index = index;
  }

  checkpoint(): number {
    return this.#changes.length;
  }

  rollBack(checkpoint: number): void {
    for (const change of this.#changes.splice(checkpoint).reverse()) {
      if (change.kind === "Tainted") {
        this.#setTaints(change.node, change.before);
        continue;
      }
      const { kind, pod } = change;
      if (kind === "Hidden") this.#hidden.delete(pod.uid);
      else this.#added.change(pod, kind === "Added" ? "delete" : "add");
      this.#move(pod, kind === "Added" ? -1 : 1);
    }
  }

  cordon(node: string): void {
    this.#taint(node, withCordon);
  }

  /** The node is back from its turn: it is Ready too. */
  uncordon(node: string): void {
    this.#taint(node, withoutTurn);
  }

  /** With no node, it is a pod that waits for one. */
  add(pod: PodInfo): void {
    if (this.#added.has(pod)) return;
    if (!pod.shape.spareFor) this.#lowestAdded = Math.min(this.#lowestAdded, pod.shape.priority);
    this.#added.change(pod, "add");
    this.#move(pod, 1);
    this.#changes.push({ kind: "Added", pod });
  }

  /** Takes away the pod with this UID from `pod.node`, if it is there. */
  remove({ uid, node }: PodInfo): void {
    const pod = (node ? this.host(node)?.pods : this.waiting())?.findLast((each) => each.uid === uid);
    if (!pod) return;
    const wasAdded = this.#added.has(pod);
    if (wasAdded) this.#added.change(pod, "delete");
    else this.#hidden.add(uid);
    this.#move(pod, -1);
    this.#changes.push({ kind: wasAdded ? "Withdrawn" : "Hidden", pod });
  }

  host(name: string): SchedulerNode | undefined {
    return this.#hosts.get(name) ?? this.index.host(name);
  }

  /** One of the index's nodes, as it is here. */
  current(host: SchedulerNode): SchedulerNode {
    return this.#hosts.get(host.name) ?? host;
  }

  /** No pod that could be preempted has a lower one. */
  get lowestPriority(): number {
    return Math.min(this.#lowestAdded, ...this.index.priorities.keys());
  }

  waiting(): PodInfo[] {
    return this.#gather(({ waiting }) => [waiting]);
  }

  nominated(): PodInfo[] {
    return this.#gather(({ nominated }) => [nominated]);
  }

  /** The gate that holds a waiting pod of this controller. */
  gateOf(controller: string): string | undefined {
    for (const pod of this.index.pods.gated.get(controller) ?? [])
      if (!this.#hidden.has(pod.uid)) return pod.shape.gate;
    return undefined;
  }

  mounting(namespace: string, claim: string): PodInfo[] {
    return this.#gather((pods) => pods.candidates(namespace, [[CLAIM_KEY, [claim]]])).filter(({ shape }) =>
      shape.claims?.includes(claim),
    );
  }

  /** The pods that the term selects, and each of its `alongside` too. */
  tallyOf(term: PodTerm): Tally {
    const terms = [term, ...(term.alongside ?? [])];
    return this.#tally(term, (pod) => terms.every((each) => this.index.selects(each, pod)));
  }

  spreadTallyOf(spread: Spread): Tally {
    const { matchLabels = {}, matchExpressions = [] } = spread.selector ?? {};
    // Here, unlike anywhere else, an empty selector counts no pod.
    const isEmpty = Object.keys(matchLabels).length + matchExpressions.length === 0;
    return this.#tally(
      spread,
      (pod, host) => this.index.selects(spread, pod) && isEligible(spread, host),
      (pod) => isEmpty || isTerminating(pod),
    );
  }

  /** For each anti-affinity term that selects the pod, the pods that have it. */
  repelling(pod: PodInfo): Tally[] {
    const terms = this.#added.repellingTerms.collect(pod, this.index.pods.repellingTerms.collect(pod, new Set()));
    for (const { shape } of this.nominated()) for (const term of shape.antiAffinity ?? []) terms.add(term);
    return [...terms]
      .filter((term) => this.index.selects(term, pod))
      .map((term) => {
        const known = this.#repelling.get(term);
        if (known) return known;
        const tally = new Tally(term.topologyKey, ({ shape }) => shape.antiAffinity?.includes(term) ?? false);
        if (this.#fill(tally, ({ repellers }) => [repellers.get(term) ?? []])) this.#repelling.set(term, tally);
        return tally;
      });
  }

  /** No node has room for a pod of this shape, whatever the other pods' rules say. */
  noteFull(shape: PodShape): void {
    this.#fullSince.set(shape, this.#freed.length);
  }

  /** After `noteFull`, the only nodes that may have room by now. */
  freedSinceFull(shape: PodShape): string[] | undefined {
    const since = this.#fullSince.get(shape);
    // A node that was freed and filled again just before may stand last, and is not noted twice in a row.
    return since === undefined ? undefined : this.#freed.slice(Math.max(0, since - 1));
  }

  #tally(
    term: PodTerm,
    isCounted: (pod: PodInfo, host: SchedulerNode) => boolean,
    isOverlooked?: (pod: PodInfo) => boolean,
  ): Tally {
    const known = this.#selected.get(term);
    if (known) return known;
    const tally = new Tally(term.topologyKey, isCounted, isOverlooked);
    if (!term.selector) return tally;
    const required = requirementsOf(term.selector);
    const isLarge = this.#fill(tally, (pods) =>
      [...new Set(term.namespaceSelector ? pods.namespaces() : term.namespaces)]
        .filter((namespace) => this.index.selectsNamespace(term, namespace))
        .flatMap((namespace) => pods.candidates(namespace, required)),
    );
    if (isLarge) {
      this.#selected.set(term, tally);
      this.#selecting.change(term, tally, "add");
    }
    return tally;
  }

  /** Returns whether the tally is worth keeping. */
  #fill(tally: Tally, find: (pods: PodIndex) => Iterable<PodInfo>[]): boolean {
    const pods = this.#gather(find);
    for (const pod of pods) {
      const host = this.host(pod.node);
      if (host) tally.note(pod, host, 1);
    }
    return pods.length > MOST_TO_RECOUNT;
  }

  #gather(find: (pods: PodIndex) => Iterable<PodInfo>[]): PodInfo[] {
    const found: PodInfo[] = [];
    for (const set of find(this.index.pods)) for (const pod of set) if (!this.#hidden.has(pod.uid)) found.push(pod);
    for (const set of find(this.#added)) for (const pod of set) found.push(pod);
    return found;
  }

  #move(pod: PodInfo, change: 1 | -1): void {
    const host = this.#own(pod.node);
    if (!host) return;
    (change > 0 ? seat : unseat)(host, pod);
    this.#recount(pod, host, change);
    if (change < 0) this.#noteFreed(host);
  }

  #taint(node: string, change: typeof withCordon): void {
    const before = this.host(node)?.taints;
    if (!before) return;
    this.#changes.push({ kind: "Tainted", node, before });
    this.#setTaints(node, change(before));
  }

  #setTaints(node: string, taints: readonly Taint[]): void {
    const host = this.#own(node);
    if (!host) return;
    // A spread may count only the pods of nodes whose taints it tolerates.
    for (const pod of host.pods) this.#recount(pod, host, -1);
    host.taints = taints;
    for (const pod of host.pods) this.#recount(pod, host, 1);
    this.#noteFreed(host);
  }

  #recount(pod: PodInfo, host: SchedulerNode, change: 1 | -1): void {
    if (this.#selected.size > 0)
      for (const tally of this.#selecting.collect(pod, new Set())) tally.note(pod, host, change);
    for (const term of pod.shape.antiAffinity ?? []) this.#repelling.get(term)?.note(pod, host, change);
  }

  #noteFreed({ name }: SchedulerNode): void {
    if (this.#freed.length >= MOST_FREED) {
      this.#freed = [];
      this.#fullSince = new WeakMap();
    }
    if (this.#freed.at(-1) !== name) this.#freed.push(name);
  }

  #own(node: string): SchedulerNode | undefined {
    const known = this.#hosts.get(node);
    const original = known ? undefined : this.index.host(node);
    if (original) this.#hosts.set(node, copyOf(original));
    return known ?? this.#hosts.get(node);
  }
}
