import { type Blocker, isQueueing } from "../../../shared/api/reasons.ts";
import { keyOf } from "../../../shared/kube/objects.ts";
import { ensure, groupBy } from "../../../shared/maps.ts";
import type { Cluster } from "../../../shared/model/cluster/cluster.ts";
import { isHealthy, type PodInfo } from "../../../shared/model/cluster/pod.ts";
import { workloadKeyOf, workloadRefOf } from "../../../shared/model/cluster/workload.ts";
import { groupSubjectOf } from "../../../shared/model/disruption/blockers.ts";
import { extrasOf } from "../../../shared/model/disruption/census.ts";
import { leastOf, strengthOf } from "../../../shared/model/disruption/floor.ts";
import type { LedgerSetting, Outlook } from "../../../shared/model/disruption/ledger.ts";
import { isGoneForTurn, type Move } from "../../../shared/model/disruption/moves.ts";
import type { Share } from "../../../shared/model/disruption/scene.ts";
import { isWaived } from "../../../shared/model/disruption/setting.ts";
import { sumOf } from "../../../shared/numbers.ts";
import { NEVER } from "../../../shared/time/alarm.ts";
import { HOUR } from "../../../shared/time/duration.ts";
import { DrainChecks } from "../explain/drain-checks.ts";
import { aftermathOf } from "../explain/failure-checks.ts";
import { Settings } from "../explain/settings.ts";
import { type FleetNode, fleetOf, isCounted } from "../fleet/fleet.ts";
import type { Snapshot } from "../fleet/snapshot.ts";
import { atFullSpeed } from "../policy/variants.ts";
import { forecast } from "./forecast.ts";
import { Leeway } from "./leeway.ts";
import type { Rehearsal } from "./rehearsal.ts";

/** What a rollout does to one workload, at the worst. */
export interface WorstMoment {
  /** How many of its Ready pods may be gone at once. */
  lost: number;
  /** Of its Ready pods. One that is moved twice has two. */
  moves: Move[];
  /** Whether a replacement has room depends on where the scheduler puts other pods. */
  isRoomTight: boolean;
  /** The nodes that it keeps from their turns. */
  blocks: { pod: PodInfo; blocker: Blocker; isPinned: boolean; pdb?: string }[];
}

/** One move, with the most pods that its workload's own floor, and its PDBs, let be gone at that time. */
interface Fate {
  move: Move;
  ownLimit: number;
  pdbLimit: number;
  pdbs: string;
  setting: LedgerSetting;
}

interface Entry {
  fates: Fate[];
  blocks: WorstMoment["blocks"];
}

/** A node that waits for longer counts as blocked. */
const PATIENCE = HOUR;

/**
 * By workload's key, for a rollout of every node that needs a reboot. Real turns overlap in other ways than the
 * forecast's, so each loss is the most that the floors allow for such moves, and not the most that it happened to see.
 * `atQuota` has the workloads whose surges a quota would refuse.
 */
export function worstMomentsOf(start: Snapshot, now: number, atQuota: ReadonlySet<string>): Map<string, WorstMoment> {
  const fleet = fleetOf(start, now);
  const policies = [...fleet.pools.values()].map(({ policy, fleetNodes }) =>
    atFullSpeed(policy, fleetNodes.filter(isCounted).length),
  );
  const log = new MoveLog(start.cluster);
  forecast({ ...start, policies, state: { ...start.state, pauses: [], halts: [] } }, now, {
    patience: PATIENCE,
    includes: ({ node }) => start.placement.host(node.name) !== undefined,
    onTurn: (node, outlook, setting) => log.add(node, outlook, setting, []),
    onEnd: (rehearsal, end) => log.addTheRest(rehearsal, end),
  });
  const leeway = new Leeway(start, fleet);
  return new Map(
    [...log.byWorkload].map(([key, { fates, blocks }]) => [
      key,
      { ...lossOf(fates, start.cluster, leeway, atQuota.has(key)), blocks },
    ]),
  );
}

/** Whether Rota would reboot it at all. */
export function isGoverned({ node, pool }: FleetNode): boolean {
  return pool !== undefined && !pool.policy.problem && !node.ignored;
}

class MoveLog {
  readonly byWorkload = new Map<string, Entry>();
  readonly #cluster: Cluster;
  readonly #seen = new Set<string>();

  constructor(cluster: Cluster) {
    this.#cluster = cluster;
  }

  add(node: string, outlook: Outlook, setting: LedgerSetting, refusals: readonly Blocker[]): void {
    this.#seen.add(node);
    for (const move of outlook.moves) {
      const { pod } = move;
      const { fates } = this.#entryOf(pod);
      if (!isHealthy(pod) || pod.job) continue;
      const shares = outlook.shares.filter(({ pods }) => pods.includes(pod));
      const pdbs = shares.filter(({ group }) => "pdb" in group);
      const limitOf = (some: Share[]): number =>
        Math.min(...some.map((each) => limitOn(each, move, outlook, setting, refusals)));
      const ownLimit = limitOf(shares.filter((share) => !pdbs.includes(share)));
      fates.push({ move, ownLimit, pdbLimit: limitOf(pdbs), pdbs: pdbs.map(({ group }) => group.key).join(), setting });
    }
  }

  #addBlocks(outlook: Outlook, blockers: readonly Blocker[]): void {
    const lasting = blockers.filter((each) => !isQueueing(each) && each.cause !== "AwaitingCapacity");
    for (const move of lasting.length > 0 ? outlook.moves : []) {
      const { pod } = move;
      const shares = outlook.shares.filter(({ pods }) => pods.includes(pod));
      const groups = [this.#cluster.workloadOf(pod) ?? [], shares.map(({ group }) => group)].flat();
      const subjects = [`pod/${keyOf(pod)}`, ...groups.map(groupSubjectOf)];
      const short = outlook.shortages.find(({ share }) => shares.includes(share))?.share.group;
      const pdb = short && "pdb" in short ? short.pdb.name : undefined;
      for (const blocker of lasting.filter(({ subject }) => subjects.includes(subject)))
        this.#entryOf(pod).blocks.push({ pod, blocker, isPinned: isTiedToNode(move), pdb });
    }
  }

  #entryOf(pod: PodInfo): Entry {
    const key = pod.workload ?? workloadKeyOf(workloadRefOf(pod));
    return ensure(this.byWorkload, key, () => ({ fates: [], blocks: [] }));
  }

  /** The nodes that did not go, as they would once whatever keeps them has been mended. */
  addTheRest(rehearsal: Rehearsal, now: number): void {
    const [snapshot, ledger, { fleet }] = [rehearsal.snapshot(), rehearsal.ledger(now), rehearsal];
    const drains = new DrainChecks(snapshot, fleet, now);
    const settings = new Settings(snapshot, fleet, drains, snapshot.state, now);
    for (const [name, fleetNode] of fleet.fleetNodes) {
      if (this.#seen.has(name) || !isGoverned(fleetNode)) continue;
      const setting = settings.of(fleetNode);
      // Where the Nodes may not be read, every pod is taken to have room.
      const outlookUnder = (each: LedgerSetting): Outlook =>
        snapshot.placement.host(name) ? ledger.preview(name, each) : ledger.floorsFor(ledger.scene.podsOn(name), each);
      const outlook = outlookUnder(setting);
      const blockers = [...outlook.blockers, ...aftermathOf(fleetNode, ledger.scene, setting).holds];
      this.#addBlocks(outlook, blockers);
      const atWorst = blockers.length > 0 ? outlookUnder(inTheEnd(setting)) : outlook;
      this.add(name, atWorst, setting, drains.blockers(name, setting.policy));
    }
  }
}

/** As it will be once `maxDelay` and any `deadline` have passed. */
function inTheEnd(setting: LedgerSetting): LedgerSetting {
  const { policy, lifted } = setting;
  return {
    ...setting,
    policy: { ...policy, workloadRules: { ...policy.workloadRules, maxDelay: "0s" } },
    lifted: policy.deadline ? [...lifted, "workloads"] : lifted,
  };
}

/** What is above the floor, or more where the ledger lets these pods go below it. */
function limitOn(
  share: Share,
  move: Move,
  outlook: Outlook,
  { policy }: LedgerSetting,
  refusals: readonly Blocker[],
): number {
  const { group, spareAtRest, pods, census, floor } = share;
  const { allowances, shortages, moves } = outlook;
  // A window or a hold may keep any node until the pods that are down no longer count.
  const info = "pdb" in group ? undefined : group.info;
  const absent = census.down.length + census.missing - extrasOf(census);
  const forgiven = info ? Math.min(absent, policy.deadline ? absent : floor - leastOf(info)) : 0;
  const spare = Math.max(0, spareAtRest + Math.max(forgiven, allowances.get(group)?.excused ?? 0));
  const isKept =
    shortages.some((each) => each.share === share && each.kind !== "InTurn") ||
    refusals.some(({ subject }) => subject === groupSubjectOf(group));
  if (isKept || move.way === "Surge") return spare;
  return Math.max(spare, 1, moves.filter((each) => isGoneForTurn(each) && pods.includes(each.pod)).length);
}

function lossOf(
  fates: readonly Fate[],
  cluster: Cluster,
  leeway: Leeway,
  isAtQuota: boolean,
): Omit<WorstMoment, "blocks"> {
  const moves = fates.map(({ move }) => move);
  const movable = moves.find((move) => !isTiedToNode(move))?.pod;
  const isRoomTight = movable !== undefined && !leeway.isSureOfRoom(movable);
  const { info, pods = [] } = (movable && cluster.workloadOf(movable)) ?? {};
  const ready = [...pods].filter(isHealthy).length;

  let mostOfOwn = 0;
  const byPdbs = new Map<string, number>();
  for (const { move, ownLimit, pdbLimit, pdbs, setting } of fates) {
    const { surge, timeoutPolicy } = setting.policy.drain;
    const mayLackRoom = (isRoomTight && !isTiedToNode(move)) || (isAtQuota && move.way === "Surge");
    const insists = mayLackRoom && timeoutPolicy === "Continue";
    const isExcused =
      surge.noRoomPolicy === "Evict" || !!setting.policy.deadline || isWaived(move.pod, cluster, setting);
    const isLetGo = insists || (mayLackRoom && isExcused);
    const keepsStrength = info && move.way === "Surge" && (!mayLackRoom || surge.noRoomPolicy === "Abort");
    const paced = keepsStrength ? Math.max(0, ready - strengthOf(info, pdbs !== "")) : NEVER;
    mostOfOwn = Math.max(mostOfOwn, isLetGo ? NEVER : Math.min(ownLimit, paced));
    byPdbs.set(pdbs, Math.max(byPdbs.get(pdbs) ?? 0, insists ? NEVER : pdbLimit));
  }
  const allowed = Math.min(mostOfOwn, sumOf(byPdbs.values()));
  return { lost: allowed > 1 ? Math.min(allowed, mostAtOnce(moves, movable, leeway)) : allowed, moves, isRoomTight };
}

/** On nodes that are in their turns together. Pods that can move may all come to share one. */
function mostAtOnce(moves: readonly Move[], movable: PodInfo | undefined, leeway: Leeway): number {
  if (movable) return leeway.widthIfApart(movable) ?? NEVER;
  const byNode = groupBy(moves, ({ pod }) => pod.node);
  const counts = [...byNode.values()].map(({ length }) => length).sort((a, b) => b - a);
  return sumOf(counts.slice(0, leeway.widthOver([...byNode.keys()])));
}

function isTiedToNode({ way, fit }: Move): boolean {
  return way === "Stay" || (way === "Last" && (!fit || fit.kind === "Pinned"));
}
