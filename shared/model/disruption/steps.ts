import type { Blocker } from "../../api/reasons.ts";
import { groupBy } from "../../maps.ts";
import { parseDuration } from "../../time/duration.ts";
import type { PodGroup } from "../cluster/cluster.ts";
import { isDetached, isHealthy, isLive, type PodInfo } from "../cluster/pod.ts";
import { ordinalOf, type WorkloadInfo } from "../cluster/workload.ts";
import { hindranceBlocker, shortageBlocker, unreadBlocker } from "./blockers.ts";
import { availableAt } from "./census.ts";
import { hasFloor, strengthOf } from "./floor.ts";
import { isGoneForTurn, type Move } from "./moves.ts";
import { canSpare, hasRelief, mayTry, type Purse, purseOf } from "./purse.ts";
import { hindranceTo } from "./recreation.ts";
import type { RunningTurn } from "./running-turn.ts";
import type { Scene } from "./scene.ts";
import type { Setting } from "./setting.ts";
import { requirerOf } from "./surge.ts";

/** The check that every eviction and every reboot passes (G8, G9): what a turn may do now with each pod on its node. */

export type Step = { move: Move } & (
  | { action: "Evict" }
  /** It may go down with the node. */
  | { action: "Stay" }
  /** Detach it now, with `serving` in its record. */
  | { action: "Surge"; serving: number; requiredBy?: string }
  /** It is to be surged after the evictions, or once `maxSurge` has room. Meanwhile it may become one to evict. */
  | { action: "SurgeLater"; requiredBy?: string }
  /** It is detached, and its replacement is not available yet. */
  | { action: "Await"; requiredBy?: string }
  /** It goes once the pods before it have gone and been replaced. `isOwed` if they have gone. */
  | { action: "NextStep"; group: PodGroup; isOwed: boolean }
  /** It cannot move, and goes once all that can have left. */
  | { action: "LastStep" }
  /** The turn cannot take it, and has to abort. */
  | { action: "Blocked"; blocker: Blocker }
);

/** With when its eviction was last refused. Where not all can go at once, the one refused longest ago is tried. */
export type TriedMove = Move & { refusedAt?: number };

/**
 * `scene` has the other nodes' turns, and `turn` is the node's own. Ask again after every change: the answer depends
 * only on what the cluster shows, so it is the same after a crash.
 */
export function stepsOf(moves: readonly TriedMove[], turn: RunningTurn, scene: Scene, setting: Setting): Step[] {
  const owned = moves.filter(({ pod, way }) => !isDetached(pod) || way === "Stay");
  const purses = scene.sharesOf(owned.map(({ pod }) => pod)).map((share) => purseOf(share, turn, scene, setting));
  const pursesOf = ({ pod }: Move): Purse[] => purses.filter(({ share }) => share.pods.includes(pod));
  const steps: Step[] = moves.filter((move) => !owned.includes(move)).map((move) => detachedStep(move, scene));
  // A PDB counts a detached pod, so the room that its replacement has made is that pod's own.
  for (const { move, action } of steps) {
    if (action !== "Evict" || availableAt(move.pod, scene.infoOf(move.pod)) > scene.now) continue;
    for (const purse of purses) if ("pdb" in purse.share.group && purse.share.group.pods.has(move.pod)) purse.room--;
  }
  const awaited = new Set(steps.flatMap(({ move, action }) => (action === "Await" ? [move.pod.workload] : [])));
  const toSurge: Move[] = [];
  const last: Move[] = [];

  // Those that go in any case come first, so that the ones that could be surged are judged on what is left.
  for (const move of owned.toSorted(
    (a, b) =>
      Number(a.way === "Surge") - Number(b.way === "Surge") ||
      (a.refusedAt ?? 0) - (b.refusedAt ?? 0) ||
      highestFirst(a, b),
  )) {
    const own = pursesOf(move);
    const { mustSurge, step } = obstacleTo(move, turn, scene, setting);
    if (step) steps.push(step);
    else if (isGoneForTurn(move)) last.push(move);
    else if (move.way === "Surge" && (mustSurge || needsSurge(move, own, scene))) toSurge.push(move);
    // Its eviction would use up the replacement that a surge waits for, again and again, until that timed out.
    else if (move.way === "Surge" && awaited.has(move.pod.workload)) steps.push({ move, action: "SurgeLater" });
    else steps.push(stepFor(move, own, scene));
  }
  for (const group of groupBy(toSurge, ({ pod }) => pod.workload).values())
    steps.push(...surgeSteps(group, steps, turn.node, scene, setting));

  const isOthersDone = steps.every(({ action }) => action === "Evict");
  return [...steps, ...last.map((move) => lastStep(move, last, pursesOf(move), isOthersDone, scene, setting))];
}

function obstacleTo(
  move: Move,
  turn: RunningTurn,
  scene: Scene,
  setting: Setting,
): { step?: Step; mustSurge?: boolean } {
  const workload = hasFloor(move.pod) ? scene.cluster.workloadOf(move.pod) : undefined;
  if (!workload) return {};
  if (!workload.info) return { step: { move, action: "Blocked", blocker: unreadBlocker(workload) } };
  const hindrance = move.way === "Stay" ? undefined : hindranceTo(move.pod, scene, setting);
  if (!hindrance) return {};
  if (hindrance.kind === "Refused" && !hindrance.isSure && move.way === "Surge") return { mustSurge: true };
  // It may be this drain's own doing, as when it has moved the webhook that admits pods.
  if (scene.owedBy(turn, workload) > 0) return { step: { move, action: "NextStep", group: workload, isOwed: true } };
  return { step: { move, action: "Blocked", blocker: hindranceBlocker(move.pod, workload, hindrance) } };
}

function needsSurge(move: Move, purses: readonly Purse[], scene: Scene): boolean {
  const own = purses.find(({ share }) => !("pdb" in share.group));
  const info = scene.infoOf(move.pod);
  if (!own || !info) return false;
  const serving = own.room - (own.allowance.excused ?? 0) + own.share.floor - own.paid;
  // A PDB that has no room for it, and will get none from this turn, has room once its replacement is Ready.
  const isShut = purses.some((purse) => !canSpare(purse, 1) && !mayTry(purse) && purse.owed + purse.paid === 0);
  return (
    !canSpare(own, 1) ||
    isShut ||
    serving <= strengthOf(info, purses.length > 1) ||
    !!requirerOf(move.pod, scene.cluster)
  );
}

function stepFor(move: Move, purses: readonly Purse[], scene: Scene): Step {
  const goesBelow = (purse: Purse): boolean =>
    move.isLastResort && hasRelief(purse) && purse.owed + purse.paid === 0 && !("pdb" in purse.share.group);
  const empty = purses.find((purse) => !canSpare(purse, 1) && !goesBelow(purse) && !mayTry(purse));
  if (!empty) {
    for (const purse of purses) purse.paid++;
    return { move, action: "Evict" };
  }
  const { share, owed, paid } = empty;
  return owed + paid > 0
    ? { move, action: "NextStep", group: share.group, isOwed: owed > 0 }
    : blocked(move, empty, scene);
}

/** The pods that are gone for the whole turn go together, so there has to be room for all of them. */
function lastStep(
  move: Move,
  last: readonly Move[],
  purses: readonly Purse[],
  isOthersDone: boolean,
  scene: Scene,
  { policy }: Setting,
): Step {
  const hasRoom = (purse: Purse): boolean => {
    const together = last.filter(({ pod }) => purse.share.pods.includes(pod));
    // Under Continue, what a PDB keeps from being evicted goes down with the node.
    const mustPassPdb = "pdb" in purse.share.group && policy.drain.timeoutPolicy !== "Continue";
    const mayGoBelow =
      hasRelief(purse) && together.every((each) => each.isLastResort && (!mustPassPdb || each.way === "Stay"));
    const room = purse.room + (mayGoBelow ? (purse.allowance.relief ?? 0) : 0);
    return canSpare({ ...purse, room }, together.length) || (move.way === "Last" && mayTry(purse));
  };
  const hopeless = purses.find(
    (purse) => !hasRoom({ ...purse, room: purse.room + purse.owed, owed: 0, paid: 0, awaitsWarmUp: false }),
  );
  if (hopeless) return blocked(move, hopeless, scene);
  if (!isOthersDone) return { move, action: "LastStep" };
  const empty = purses.find((purse) => !hasRoom(purse));
  if (empty) return { move, action: "NextStep", group: empty.share.group, isOwed: empty.owed > 0 };
  return { move, action: move.way === "Stay" ? "Stay" : "Evict" };
}

function blocked(move: Move, { share }: Purse, scene: Scene): Step {
  const { down, missing, stuck } = share.census;
  const kind = down.length + missing + stuck.length > 0 ? "Down" : "InTurn";
  return { move, action: "Blocked", blocker: shortageBlocker({ share, kind, move }, scene) };
}

function highestFirst(a: Move, b: Move): number {
  return ordinalOf(b.pod) - ordinalOf(a.pod) || (a.pod.name < b.pod.name ? -1 : 1);
}

function isAvailable(pod: PodInfo, info: WorkloadInfo | undefined, scene: Scene): boolean {
  return availableAt(pod, info) <= scene.now && !scene.isDown(pod.node);
}

/** A Deployment's pods, as surges count them. */
function surgeCensusOf(
  pod: PodInfo,
  node: string,
  scene: Scene,
): { info?: WorkloadInfo; owned: PodInfo[]; detached: PodInfo[] } {
  const { info, pods = [] } = scene.cluster.workloadOf(pod) ?? {};
  const live = [...pods].filter(isLive);
  const serves = (each: PodInfo): boolean => (each.node === node ? isHealthy(each) : isAvailable(each, info, scene));
  const detached = live.filter(isDetached).sort((a, b) => detachedAt(a) - detachedAt(b) || (a.name < b.name ? -1 : 1));
  return { info, owned: live.filter((each) => serves(each) && !isDetached(each)), detached };
}

/** Replacements go to the oldest surge first, so that two nodes never count on the same one. */
function detachedStep(move: Move, scene: Scene): Step {
  const { pod } = move;
  const { info, owned, detached } = surgeCensusOf(pod, pod.node, scene);
  const { uid, replicas = 0 } = info ?? {};
  const younger = detached
    .slice(detached.findIndex((each) => each.uid === pod.uid) + 1)
    .filter((each) => isAvailable(each, info, scene)).length;
  // A rollout may have put a new pod on this very node, and that too has to last for `minReadySeconds`.
  const available = owned.filter((each) => availableAt(each, info) <= scene.now).length;
  const isReplaced =
    (pod.detachment?.deployment.uid !== uid && available > 0) ||
    available + younger >= Math.min(pod.detachment?.serving ?? replicas, replicas);
  return isReplaced ? { move, action: "Evict" } : { move, action: "Await", requiredBy: requirerOf(pod, scene.cluster) };
}

/** For pods of one Deployment, `maxSurge` at a time across all nodes. */
function surgeSteps(
  moves: readonly Move[],
  others: readonly Step[],
  node: string,
  scene: Scene,
  { policy }: Setting,
): Step[] {
  const [{ pod: first }] = moves as [Move];
  const { info, owned, detached } = surgeCensusOf(first, node, scene);
  const { maxSurge = 0, replicas = 0 } = info ?? {};
  // A surge whose agent has died must not stop other nodes for ever (G10).
  const staleBefore = scene.now - parseDuration(policy.drain.surge.readyTimeout);
  const surging = detached.filter((pod) => pod.node === node || detachedAt(pod) > staleBefore).length;
  // A surge's record counts the pods that serve, so it begins only once none of them is about to go.
  const isSettled = !others.some(
    ({ move: { pod }, action }) => action === "Evict" && pod.workload === first.workload && isHealthy(pod),
  );
  const serving = Math.min(replicas, owned.length + detached.filter(isHealthy).length);
  return moves.map((move, index) => {
    const requiredBy = requirerOf(move.pod, scene.cluster);
    return isSettled && index < maxSurge - surging
      ? { move, action: "Surge", serving, requiredBy }
      : { move, action: "SurgeLater", requiredBy };
  });
}

function detachedAt({ detachment }: PodInfo): number {
  return Date.parse(detachment?.at ?? "");
}
