import type { NodeRebootStatus, PastTurn, Turn } from "../../../shared/api/node-reboot.ts";
import { type State, versionKey } from "../../../shared/api/state.ts";
import { updateOf } from "../../../shared/api/turn.ts";
import { ensure } from "../../../shared/maps.ts";
import type { NodeInfo } from "../../../shared/model/cluster/node.ts";
import { isSameVersion } from "../../../shared/rules/version-order.ts";
import { NEVER } from "../../../shared/time/alarm.ts";
import { iso } from "../../../shared/time/clock.ts";
import type { Snapshot } from "../fleet/snapshot.ts";

/**
 * Which nodes have come through an update in health. It is counted from the nodes' own records, so a new leader needs
 * no memory, nothing shared is written for each turn, and a record that is lost only lowers a count.
 */

/** An update, as far as it can be told from others. */
export interface UpdateIdentity {
  os?: string;
  /** Unset if it is not known. */
  version?: string;
  /** Without a version, only a reboot after this can have booted the same. */
  changedAt: number;
}

export type Records = Pick<Snapshot, "nodes" | "reboots">;

/** The nodes of one OS that have come through one version, or through any update. */
class Tally {
  readonly #os: string | undefined;
  readonly #version: string | undefined;
  readonly #byNode = new Map<string, number>();
  /** By kind of node, and under `undefined` for all: when each node rebooted, earliest first. */
  readonly #times = new Map<string | undefined, number[]>();

  constructor(os: string | undefined, version: string | undefined) {
    this.#os = os;
    this.#version = version;
  }

  readonly takes = (turn: Turn | PastTurn): boolean =>
    hasComeThrough(turn) && turn.os === this.#os && (this.#version === undefined || versionOf(turn) === this.#version);

  /** A node counts once, with the turn that was added last. */
  add({ name, kind }: NodeInfo, turn: Turn | PastTurn): void {
    const [earlier, time] = [this.#byNode.get(name), this.#version === undefined ? rebootedAt(turn) : NEVER];
    this.#byNode.set(name, time);
    for (const key of [undefined, kind]) {
      const times = ensure(this.#times, key, () => []);
      if (earlier !== undefined) times.splice(times.indexOf(earlier), 1);
      times.splice(countUpTo(times, time), 0, time);
    }
  }

  countAfter(time: number, nodeKind: string | undefined): number {
    const times = this.#times.get(nodeKind) ?? [];
    return times.length - countUpTo(times, time);
  }
}

export class Passages {
  readonly #records: Records;
  readonly #state: State;
  readonly #tallies = new Map<string | undefined, Map<string | undefined, Tally>>();
  readonly #supposed: [NodeInfo, PastTurn][] = [];
  #hasOneKind?: boolean;

  constructor(records: Records, state: State) {
    this.#records = records;
    this.#state = state;
  }

  /** Over the cluster, or within one kind of node. */
  count({ os, version, changedAt }: UpdateIdentity, nodeKind?: string): number {
    const ofSystem = ensure(this.#tallies, os, () => new Map<string | undefined, Tally>());
    const count = ensure(ofSystem, version, () => this.#tally(os, version)).countAfter(changedAt, nodeKind);
    return count > 0 || version === undefined ? count : Number(this.#isStored(versionKey(os, version), nodeKind));
  }

  /** Counts a turn that no record shows, as a forecast has them. */
  suppose(node: NodeInfo, turn: PastTurn): void {
    this.#supposed.push([node, turn]);
    for (const tally of this.#tallies.get(turn.os)?.values() ?? []) if (tally.takes(turn)) tally.add(node, turn);
  }

  #tally(os: string | undefined, version: string | undefined): Tally {
    const tally = new Tally(os, version);
    for (const { metadata, status } of this.#records.reboots.values()) {
      const turn = status?.turn && tally.takes(status.turn) ? status.turn : status?.history?.find(tally.takes);
      const node = turn && this.#records.nodes.get(metadata.name);
      if (turn && node && metadata.ownerReferences?.[0]?.uid === node.uid) tally.add(node, turn);
    }
    for (const [node, turn] of this.#supposed) if (tally.takes(turn)) tally.add(node, turn);
    return tally;
  }

  /** `rota-state` remembers each version's first node. If not its kind, that is plain only in a cluster of one kind. */
  #isStored(key: string, nodeKind: string | undefined): boolean {
    const { soaked, firstKinds } = this.#state;
    if (!soaked.includes(key)) return false;
    if (nodeKind === undefined) return true;
    if (firstKinds?.[key] !== undefined) return firstKinds[key] === nodeKind;
    this.#hasOneKind ??= new Set([...this.#records.nodes.values()].map(({ kind }: NodeInfo) => kind)).size <= 1;
    return this.#hasOneKind;
  }
}

export function isForUpdate(turn: Turn | PastTurn): boolean {
  return !turn.maintenance && Boolean(turn.update ?? turn.targetVersion ?? ("staged" in turn && turn.staged));
}

export function hasComeThrough(turn: Turn | PastTurn): boolean {
  return turn.soaked === true && turn.outcome === "Completed" && isForUpdate(turn);
}

/** The version that ran, or else may have. The updater's spelling is the one that other nodes have staged. */
export function versionOf({ update, targetVersion, toVersion }: Turn | PastTurn): string | undefined {
  if (update?.bySentinel) return undefined;
  return toVersion === undefined || isSameVersion(toVersion, targetVersion) ? targetVersion : toVersion;
}

/** What the history would gain if the node's turn, which may be running already, went well. It is for forecasts. */
export function healthyTurnOf({ host, need, turn }: NodeRebootStatus, endsAt: number): PastTurn {
  const { targetVersion, maintenance } = turn ?? need ?? {};
  const fromVersion = turn ? turn.fromVersion : host?.version;
  return {
    id: "",
    policy: "",
    timeline: [...(turn?.timeline ?? []), { phase: "Rebooting", at: iso(endsAt) }],
    os: host?.os,
    fromVersion,
    targetVersion,
    toVersion: turn?.toVersion ?? targetVersion ?? fromVersion,
    update: turn ? turn.update : updateOf(need),
    maintenance,
    outcome: "Completed",
    endedAt: iso(endsAt),
    soaked: maintenance ? undefined : true,
  };
}

/** A reboot that Rota did not call came at some time after the turn began. */
function rebootedAt({ timeline }: Turn | PastTurn): number {
  return Date.parse((timeline.find(({ phase }) => phase === "Rebooting") ?? timeline[0])?.at ?? "") || 0;
}

/** How many of these times, which are in order, are no later than `time`. */
export function countUpTo(sorted: readonly number[], time: number): number {
  let [low, high] = [0, sorted.length];
  while (low < high) {
    const middle = (low + high) >> 1;
    if ((sorted[middle] ?? 0) > time) high = middle;
    else low = middle + 1;
  }
  return low;
}
