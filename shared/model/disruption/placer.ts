import { ensure } from "../../maps.ts";
import { isDetached, isLive, isTerminating, type PodInfo } from "../cluster/pod.ts";
import { type Fit, fitsBeside, fitsElsewhere, fitsOnReturn } from "../placement/fits.ts";
import type { PlacementIndex } from "../placement/placement-index.ts";
import { Room } from "../placement/room.ts";
import { isExpendable } from "./floor.ts";
import type { Move } from "./moves.ts";
import type { RunningTurn } from "./running-turn.ts";
import type { Scene } from "./scene.ts";

/** Where one node's pods would go. */
export interface Placing {
  /** By UID, for the pods whose replacement needs a place. */
  pods: ReadonlyMap<string, Placed>;
  /** A running turn counts on this node for a pod that has no other place. */
  isNeededByOthers: boolean;
}

interface Placed {
  /** Unset for a pod that is known not to move. */
  fit?: Fit;
  /** Set if it was to be surged, and no replacement has a place beside it. */
  futileSurge?: Fit;
  /** It is gone for the whole turn, and Pending pods would take its room when the node is back. */
  losesItsRoom?: boolean;
}

/** A copy of a pod, on the node where it is expected, and the turn that moves it. */
interface Arrival {
  pod: PodInfo;
  from: string;
}

/** By index, the placings that were refused, for as long as neither it nor the turns change. */
const refused = new WeakMap<PlacementIndex, Map<boolean, { stamp: string; placings: Map<string, Placing> }>>();

/** Places the pods of one node after another (G11), on top of those of the running turns. */
export class Placer {
  readonly #index: PlacementIndex;
  readonly #scene: Scene;
  readonly #turns: readonly RunningTurn[];
  /** It takes the running turns to be over. */
  readonly #isAtRest: boolean;
  /** Made when it is first needed, so that a pass which can grant nothing places nothing. */
  #room?: Room;
  /** By UID. */
  readonly #arrivals = new Map<string, Arrival>();
  /** By node, the pods that a turn there has moved. */
  readonly #uidsFrom = new Map<string, Set<string>>();
  #refused?: Map<string, Placing> | null;

  constructor(index: PlacementIndex, scene: Scene, isAtRest: boolean) {
    this.#index = index;
    this.#scene = scene;
    this.#turns = [...scene.turns.values()];
    this.#isAtRest = isAtRest;
  }

  /** The pods stay where they were put only if `keeps` says so. */
  place(node: string, moves: readonly Move[], keeps: (placing: Placing) => boolean): void {
    const memory = this.#memory();
    const key = memory ? `${node} ${moves.map(({ pod, way }) => pod.uid + way)}` : "";
    const known = memory?.get(key);
    if (known && !keeps(known)) return;

    const room = this.#open();
    const checkpoint = room.checkpoint();
    const arrivals: Arrival[] = [];
    const placing = this.#drain(room, node, moves, arrivals);
    if (keeps(placing)) {
      this.#keep(arrivals);
      this.#refused = null;
    } else {
      room.rollBack(checkpoint);
      memory?.set(key, placing);
    }
  }

  landingsOf(node: string): PodInfo[] {
    return [...(this.#uidsFrom.get(node) ?? [])].flatMap((uid) => {
      const { pod } = this.#arrivals.get(uid) as Arrival;
      return pod.node ? pod : [];
    });
  }

  #keep(arrivals: Iterable<Arrival>): void {
    for (const arrival of arrivals) {
      this.#arrivals.set(arrival.pod.uid, arrival);
      ensure(this.#uidsFrom, arrival.from, () => new Set()).add(arrival.pod.uid);
    }
  }

  #memory(): Map<string, Placing> | undefined {
    if (this.#refused === undefined) {
      const stamp = `${this.#index.version} ${this.#turns.map(({ node, stage }) => node + stage)}`;
      const kinds = ensure(refused, this.#index, () => new Map());
      if (kinds.get(this.#isAtRest)?.stamp !== stamp) kinds.set(this.#isAtRest, { stamp, placings: new Map() });
      this.#refused = kinds.get(this.#isAtRest)?.placings;
    }
    return this.#refused ?? undefined;
  }

  #open(): Room {
    if (this.#room) return this.#room;
    const room = new Room(this.#index);
    this.#room = room;
    const away = this.#turns.filter(({ stage }) => stage === "Leaving" || stage === "Away");
    for (const { node, isStuck } of away) room[this.#isAtRest && !isStuck ? "uncordon" : "cordon"](node);
    for (const turn of this.#isAtRest ? [] : away) {
      const arrivals: Arrival[] = [];
      for (const pod of this.#stillToPlace(turn)) this.#move(room, pod, turn.node, arrivals);
      this.#keep(arrivals);
    }
    return room;
  }

  /** The pods that a running turn has yet to evict, and the replacements that the scheduler has yet to see to. */
  #stillToPlace({ node, stage, drained }: RunningTurn): PodInfo[] {
    const scene = this.#scene;
    const pending = [...drained.keys()]
      .flatMap((key) => [...(scene.cluster.workloads.get(key)?.pods ?? [])])
      .filter((pod) => !pod.node && isLive(pod) && !this.#arrivals.has(pod.uid));
    // Only a StatefulSet waits for a pod to have gone before it makes the next.
    const isOwed = (pod: PodInfo): boolean => !isDetached(pod) && (!isTerminating(pod) || !!scene.infoOf(pod)?.members);
    const here = stage === "Leaving" ? scene.podsOn(node).filter((pod) => needsPlace(pod) && isOwed(pod)) : [];
    return [...pending, ...here];
  }

  #drain(room: Room, node: string, moves: readonly Move[], arrivals: Arrival[]): Placing {
    room.cordon(node);
    for (const placeholder of this.#scene.cluster.placeholders)
      if (placeholder.shape.spareFor === node) room.remove(placeholder);
    let isNeededByOthers = false;
    for (const { uid } of this.#arrivals.size > 0 ? (room.host(node)?.pods.slice() ?? []) : []) {
      const arrival = this.#arrivals.get(uid);
      const isHomeless = arrival && "lack" in this.#move(room, arrival.pod, arrival.from, arrivals);
      if (isHomeless && !isExpendable(arrival.pod)) isNeededByOthers = true;
    }

    const pods = new Map<string, Placed>();
    const leaving = moves.filter(({ way }) => way !== "Stay");
    for (const { pod } of leaving) if (!needsPlace(pod)) room.remove(pod);
    // A pod that cannot move keeps its place for as long as the others are leaving.
    const inOrder = leadersFirst(
      leaving.filter(({ pod }) => needsPlace(pod)),
      this.#index,
    ).sort((a, b) => Number(a.way === "Last") - Number(b.way === "Last"));
    for (const { pod, way, sharesVolume } of inOrder) {
      if (way === "Last" && !sharesVolume) {
        this.#land(room, pod, "", node, arrivals);
        pods.set(pod.uid, {});
        continue;
      }
      const beside = way === "Surge" && !isDetached(pod) ? fitsBeside(pod, room) : undefined;
      const futileSurge = beside && "lack" in beside ? beside : undefined;
      pods.set(pod.uid, { fit: this.#move(room, pod, node, arrivals, futileSurge ? undefined : beside), futileSurge });
    }
    for (const { pod } of inOrder) {
      const placed = pods.get(pod.uid) as Placed;
      if (!placed.fit || "lack" in placed.fit) placed.losesItsRoom = losesItsRoom(pod, room, arrivals);
    }
    return { pods, isNeededByOthers };
  }

  #move(room: Room, pod: PodInfo, from: string, arrivals: Arrival[], known?: Fit): Fit {
    room.remove(pod);
    const fit = known ?? fitsElsewhere(pod, room);
    if (fit.kind === "Node") for (const victim of fit.victims ?? []) room.remove(victim);
    this.#land(room, pod, ("node" in fit && fit.node) || "", from, arrivals);
    return fit;
  }

  /** With no node, the pod waits for its own. */
  #land(room: Room, pod: PodInfo, node: string, from: string, arrivals: Arrival[]): void {
    const copy = { ...pod, node };
    room.remove(pod);
    room.add(copy);
    arrivals.push({ pod: copy, from });
  }
}

/** A replacement stays Pending until the pods that its affinity requires have their places, and then follows them. */
function leadersFirst(moves: readonly Move[], index: PlacementIndex): Move[] {
  const [seen, ordered] = [new Set<Move>(), [] as Move[]];
  const visit = (move: Move): void => {
    if (seen.has(move)) return;
    seen.add(move);
    for (const term of move.pod.shape.affinity ?? [])
      for (const other of moves) if (index.selects(term, other.pod)) visit(other);
    ordered.push(move);
  };
  moves.forEach(visit);
  return ordered;
}

/** Only pods that were Pending before count. The node's own all had room together. */
function losesItsRoom(pod: PodInfo, room: Room, own: readonly Arrival[]): boolean {
  const uids = new Set(own.map((arrival) => arrival.pod.uid));
  const rivals = room.waiting().filter(({ uid }) => !uids.has(uid));
  if (rivals.length === 0 || fitsOnReturn(pod, room)) return false;
  // One that does not fit there even now, as after a change of labels, loses nothing to them.
  const checkpoint = room.checkpoint();
  for (const rival of rivals) room.remove(rival);
  const fitsAlone = fitsOnReturn(pod, room);
  room.rollBack(checkpoint);
  return fitsAlone;
}

/** Nothing makes a bare pod again, and one of negative priority takes only what is left. */
function needsPlace(pod: PodInfo): boolean {
  return pod.role === "Workload" && pod.phase !== "Finished" && pod.shape.priority >= 0;
}
