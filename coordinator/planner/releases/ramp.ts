import { because, type Cause } from "../../../shared/api/causes.ts";
import type { NodeRebootStatus } from "../../../shared/api/node-reboot.ts";
import { PHASE_RULES } from "../../../shared/api/phases.ts";
import type { Blocker } from "../../../shared/api/reasons.ts";
import type { State } from "../../../shared/api/state.ts";
import { isUpdateNeed } from "../../../shared/api/turn.ts";
import { ensure } from "../../../shared/maps.ts";
import { plainText } from "../../../shared/text.ts";
import type { Fleet, FleetNode, HeldSlot } from "../fleet/fleet.ts";
import type { Snapshot } from "../fleet/snapshot.ts";
import type { Passages, UpdateIdentity } from "./passages.ts";
import { experienceOf, verdictOn } from "./verdict.ts";

/** How far an update has come, over the cluster or within one kind of node. */
export interface RampStep {
  /** Unset for the cluster. */
  nodeKind?: string;
  cameThrough: number;
  /** The nodes in a turn for what may be the same update. */
  inTurn: readonly string[];
}

/** A running turn for an update. */
interface Trial {
  node: string;
  nodeKind?: string;
  os?: string;
  /** What it was granted for and what it has booted. Empty if neither is known. */
  versions: string[];
  /** Sorts the turns that may have rebooted first, and the others by their grants. Unset in the pass that grants it. */
  rank?: string;
}

/** A running turn that has shown enough to halt its update. */
interface Suspect extends Pick<UpdateIdentity, "os" | "version"> {
  node: string;
  reason?: string;
  hasEvidence: boolean;
}

/** By OS, version or kind of node. Nested, these are several times quicker than a key built for each node. */
type ByName<T> = Map<string | undefined, T>;

const NO_BLOCKERS: readonly Blocker[] = [];
const UPDATE_CHANGED: Blocker = {
  ...because("RampFull"),
  subject: "version/unknown",
  message: "Its update changed after the slot was granted, and too few nodes have come through the new one.",
  unblockedBy: "Wait for a turn to end.",
};

/**
 * At most one more node is in a turn for an update than have come through it in health (G12). It is kept current as a
 * pass makes its grants.
 */
export class Ramp {
  readonly #snapshot: Snapshot;
  readonly #passages: Passages;
  readonly #trials: Trial[];
  readonly #suspects: Suspect[] = [];
  /** Thousands of nodes wait for the same update, so these are worked out once. */
  readonly #inTurn: ByName<ByName<ByName<string[]>>> = new Map();
  readonly #blockers: ByName<ByName<Map<boolean, readonly Blocker[]>>> = new Map();

  constructor(snapshot: Snapshot, { heldSlots }: Fleet, state: State, now: number, passages?: Passages) {
    this.#snapshot = snapshot;
    const experience = experienceOf(snapshot, state, now);
    this.#passages = passages ?? experience.passages;
    this.#trials = heldSlots.flatMap((heldSlot) => trialOf(heldSlot) ?? []);
    for (const finding of experience.failing) {
      const { halts, reason } = verdictOn(finding, experience, state);
      const { node, update, evidence } = finding;
      if (halts) this.#suspects.push({ ...update, node, reason, hasEvidence: Boolean(evidence?.length) });
    }
    // So that the reason, which is stored for every waiting node, does not depend on the order of the slots.
    this.#suspects.sort((a, b) => Number(b.hasEvidence) - Number(a.hasEvidence) || (a.node < b.node ? -1 : 1));
  }

  take({ node, status }: FleetNode): void {
    const update = awaitedUpdate(status);
    if (!update) return;
    const { os, version } = update;
    const trial = { node: node.name, nodeKind: node.kind, os, versions: version === undefined ? [] : [version] };
    this.#trials.push(trial);
    for (const [other, byKind] of this.#inTurn.get(os) ?? [])
      for (const [nodeKind, nodes] of byKind)
        if (mayShare(trial, { os, version: other }, nodeKind)) nodes.push(node.name);
  }

  blockers(fleetNode: FleetNode): readonly Blocker[] {
    const update = this.#trials.length > 0 ? awaitedUpdate(fleetNode.status) : undefined;
    if (!update) return NO_BLOCKERS;
    const full = this.#fullStep(update, fleetNode.node.kind);
    const suspect = this.#suspects.length > 0 ? this.#suspectOf(update, fleetNode) : undefined;
    // That a canary has stalled is nothing new to those who wait for it.
    if (suspect && (suspect.hasEvidence || full?.cameThrough !== 0)) return [suspicionOf(suspect)];
    if (!full) return NO_BLOCKERS;
    const [isFirst, nodeKind] = full.cameThrough === 0 ? [true, full.nodeKind] : [false, undefined];
    return ensure(within(within(this.#blockers, update.version), nodeKind), isFirst, () => [
      rampBlocker(update.version, isFirst, nodeKind),
    ]);
  }

  /** Why a node that already has its slot must not boot its update after all. */
  suspicion(fleetNode: FleetNode): Blocker | undefined {
    const update = this.#suspects.length > 0 ? awaitedUpdate(fleetNode.status) : undefined;
    const suspect = update && this.#suspectOf(update, fleetNode);
    return suspect ? suspicionOf(suspect) : this.#overrunBy(fleetNode);
  }

  /** A sentinel that is written again in mid-turn stands for another update, which the grant did not weigh. */
  #overrunBy({ node, status }: FleetNode): Blocker | undefined {
    const [update, granted] = [awaitedUpdate(status), status.turn?.update];
    if (!update || !granted || update.changedAt <= Date.parse(granted.changedAt)) return undefined;
    const own = this.#trials.find((trial) => trial.node === node.name)?.rank ?? "";
    const ahead = this.#trials.filter(({ rank }) => rank !== undefined && rank < own);
    const isFull = (nodeKind: string | undefined): boolean =>
      ahead.filter((trial) => mayShare(trial, update, nodeKind)).length > this.#passages.count(update, nodeKind);
    return isFull(undefined) || isFull(node.kind) ? UPDATE_CHANGED : undefined;
  }

  /** The step that has no room for this node, if any. */
  stepOf({ node, status }: FleetNode): RampStep | undefined {
    const update = awaitedUpdate(status);
    return update && this.#fullStep(update, node.kind);
  }

  /**
   * A canary with no pods to move proves little, so those that have some are asked just before it. If none of them can
   * go, it has lost nothing.
   */
  canariesFirst(queue: FleetNode[]): FleetNode[] {
    // By opening: its first node with no pods, and the later ones that are asked before that.
    const openings = new Map<string, { empty: FleetNode; better: FleetNode[] }>();
    for (const fleetNode of queue) {
      const hasPods = this.#snapshot.cluster.on(fleetNode.node.name).appPods > 0;
      const name = hasPods && openings.size === 0 ? undefined : this.#openingFor(fleetNode);
      if (name === undefined) continue;
      if (hasPods) openings.get(name)?.better.push(fleetNode);
      else if (!openings.has(name)) openings.set(name, { empty: fleetNode, better: [] });
    }
    const before = new Map([...openings.values()].map(({ empty, better }) => [empty, better]));
    if (before.size === 0) return queue;
    return [...new Set(queue.flatMap((fleetNode) => [...(before.get(fleetNode) ?? []), fleetNode]))];
  }

  /** Names the first turn, of the cluster or of its kind, that this node could take. */
  #openingFor({ node, status }: FleetNode): string | undefined {
    const update = awaitedUpdate(status);
    if (!update || this.#passages.count(update, node.kind) > 0 || this.#fullStep(update, node.kind)) return undefined;
    return `${update.os} ${update.version} ${this.#passages.count(update) > 0 ? node.kind : ""}`;
  }

  /** The narrower of the two, so that a wait for a canary is told before one that only queues. */
  #fullStep(update: UpdateIdentity, nodeKind: string): RampStep | undefined {
    const overall = this.#stepIfFull(update, undefined);
    const ofKind = this.#stepIfFull(update, nodeKind);
    return overall && ofKind && ofKind.cameThrough < overall.cameThrough ? ofKind : (overall ?? ofKind);
  }

  #stepIfFull(update: UpdateIdentity, nodeKind: string | undefined): RampStep | undefined {
    const inTurn =
      this.#inTurn.get(update.os)?.get(update.version)?.get(nodeKind) ?? this.#findInTurn(update, nodeKind);
    if (inTurn.length === 0) return undefined;
    const cameThrough = this.#passages.count(update, nodeKind);
    return inTurn.length > cameThrough ? { nodeKind, cameThrough, inTurn } : undefined;
  }

  #findInTurn(update: UpdateIdentity, nodeKind: string | undefined): string[] {
    const inTurn = this.#trials.filter((trial) => mayShare(trial, update, nodeKind)).map(({ node }) => node);
    within(within(this.#inTurn, update.os), update.version).set(nodeKind, inTurn);
    return inTurn;
  }

  #suspectOf({ os, version }: UpdateIdentity, { node }: FleetNode): Suspect | undefined {
    return this.#suspects.find(
      (each) => each.node !== node.name && each.os === os && (version === undefined || each.version === version),
    );
  }
}

function within<K, V>(maps: ByName<Map<K, V>>, name: string | undefined): Map<K, V> {
  return maps.get(name) ?? ensure(maps, name, () => new Map());
}

/** Maintenance proves nothing, so it neither waits for the ramp nor is waited for. */
function awaitedUpdate({ host, need }: NodeRebootStatus): UpdateIdentity | undefined {
  if (!need || need.maintenance || !isUpdateNeed(need)) return undefined;
  const version = need.targetVersion;
  const changedAt = version === undefined ? Date.parse(need.update?.changedAt ?? need.since) : 0;
  return { os: host?.os, version, changedAt };
}

function trialOf({ slot: { grant, turn, holder }, fleetNode }: HeldSlot): Trial | undefined {
  // Maintenance may have been asked for after the grant. A grant that does not say may be for an update.
  if (!grant || grant.maintenance || turn?.maintenance) return undefined;
  if (grant.forUpdate === false && !turn?.update && !turn?.staged) return undefined;
  const booted = turn?.toVersion === turn?.fromVersion ? undefined : turn?.toVersion;
  const versions = grant.targetVersion ? [grant.targetVersion, booted ?? []].flat() : [];
  const rank = turn && PHASE_RULES[turn.phase].mayHaveRebooted ? "" : `${grant.at} ${holder}`;
  return { node: holder, nodeKind: fleetNode?.node.kind ?? grant.nodeKind, os: grant.os, versions, rank };
}

/** What is not known may be the same. */
function mayShare(
  trial: Trial,
  { os, version }: Pick<UpdateIdentity, "os" | "version">,
  nodeKind: string | undefined,
): boolean {
  const mayBeVersion = version === undefined || trial.versions.length === 0 || trial.versions.includes(version);
  return trial.os === os && mayBeVersion && (nodeKind === undefined || (trial.nodeKind ?? nodeKind) === nodeKind);
}

/** It gives no count, for it is stored, and must not change as other nodes move. */
function rampBlocker(version: string | undefined, isFirst: boolean, nodeKind: string | undefined): Blocker {
  const name = version ?? "this update of unknown version";
  const wait = (cause: Cause, message: string, unblockedBy: string): Blocker => ({
    subject: `version/${version ?? "unknown"}`,
    message,
    unblockedBy,
    ...because(cause),
  });
  if (!isFirst) {
    const message = `Only one more node goes to ${name} at once than have come through it in health.`;
    return wait("RampFull", message, "Wait for a turn to end.");
  }
  const message = `No node${nodeKind === undefined ? "" : ` of the kind ${nodeKind}`} has come through ${name} yet, so only one goes to it.`;
  return wait(version ? "CanaryRunning" : "CanaryUnknown", message, "Wait for that node's turn to complete.");
}

function suspicionOf({ node, version, reason }: Suspect): Blocker {
  return {
    subject: `version/${version ?? "unknown"}`,
    message: `No further node goes to ${version ?? "an update of unknown version"}: ${plainText(reason ?? "", 600)}.`,
    unblockedBy: `Mend that. See: rota why ${node}`,
    ...because("ReleaseSuspect"),
  };
}
