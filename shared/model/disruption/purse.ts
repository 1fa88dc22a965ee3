import type { Allowance } from "../../api/slot.ts";
import { isClosed } from "../cluster/pdb.ts";
import type { PodInfo } from "../cluster/pod.ts";
import { allowanceOf, grantedTo } from "./census.ts";
import type { RunningTurn } from "./running-turn.ts";
import type { Scene, Share } from "./scene.ts";
import { isWaived, type Setting } from "./setting.ts";

/** What is left of one allowance, on fresh reads. */
export interface Purse {
  share: Share;
  allowance: Allowance;
  /** Evicted and not made up for. */
  owed: number;
  /** To be evicted now. */
  paid: number;
  /** Above the floor, before `paid`. */
  room: number;
  /** A pod that it owes will be Ready for `minReadySeconds` before it is available. */
  awaitsWarmUp: boolean;
}

export function purseOf(share: Share, turn: RunningTurn, scene: Scene, setting: Setting): Purse {
  const { group, census, spare } = share;
  // For an only pod, an allowance of one means going below the floor.
  const allowance = grantedTo(turn, group) ?? { pods: 1, relief: census.wanted === 1 ? 1 : undefined };
  // What another turn has evicted is missing from the census already, and that turn takes no more until it is back.
  let counted = 0;
  for (const [other, exposed] of census.exposed) {
    const theirs = allowanceOf(other, group);
    counted += Math.min(exposed, theirs) - Math.min(exposed, Math.max(0, theirs - scene.owedBy(other, group)));
  }
  // An excused pod that has recovered is wanted again, and the turn waits for it as for a replacement.
  const [owed, { excused: granted = 0, relief }] = [scene.owedBy(turn, group), allowance];
  const absent = census.down.length + census.stuck.length + census.missing - owed;
  const excused = "pdb" in group ? granted : Math.max(0, Math.min(granted, absent));
  return {
    share,
    allowance: {
      pods: allowance.pods,
      excused,
      relief: relief && isRestAsGranted(share, turn, scene, setting) ? relief : 0,
    },
    owed: Math.max(owed + Math.min(granted - excused, census.warming.length), Number(flattersPdb(share))),
    paid: 0,
    room: spare + counted + excused,
    awaitsWarmUp: owed > 0 && [...group.pods].some((pod) => scene.infoOf(pod)?.minReadySeconds),
  };
}

/**
 * Going below a floor needs the rest of the workload, and `room` shows only how many of a group's pods are available.
 * Once the drain has pods of it to move, their replacements could not be told from new losses.
 */
function isRestAsGranted({ group, census, pods }: Share, turn: RunningTurn, scene: Scene, setting: Setting): boolean {
  const isUndrained = pods.every(
    (pod) => !turn.drained.has(pod.workload ?? "") && !isWaived(pod, scene.cluster, setting),
  );
  const isElsewhere = ({ node }: PodInfo): boolean => node !== turn.node;
  const isNewLoss = (pod: PodInfo): boolean =>
    (pod.unreadySince ?? 0) >= turn.startedAt && (isUndrained ? isElsewhere(pod) : !census.down.includes(pod));
  return !scene.wholeCensusOf(group).down.some(isNewLoss) && !(isUndrained && census.warming.some(isElsewhere));
}

/** If a closed PDB opens, the API server lets an available pod go on the strength of one that is only Ready. */
function flattersPdb({ group, census: { warming }, pods }: Share): boolean {
  return "pdb" in group && isClosed(group.pdb) && warming.length > 0 && pods.some((pod) => !warming.includes(pod));
}

export function canSpare({ allowance, owed, paid, room }: Purse, count: number): boolean {
  return owed + paid + count <= allowance.pods && paid + count <= room;
}

/** Whether the grant lets the turn go below the floor, and nothing else has gone down since. */
export function hasRelief({ allowance: { pods, relief = 0 }, owed, room }: Purse): boolean {
  return relief > 0 && room + owed + relief >= pods;
}

/** An eviction is worth trying under a closed PDB, as long as the API server knows of every pod that is gone. */
export function mayTry({ share: { group, census }, allowance, owed, paid, awaitsWarmUp }: Purse): boolean {
  // To the API server a replacement is back as soon as it is Ready, which may be while the eviction is on its way.
  if (awaitsWarmUp) return false;
  const isKnown = census.standing + (owed > 0 ? 0 : census.warming.length) >= census.ready;
  return "pdb" in group && isClosed(group.pdb) && isKnown && owed + paid < allowance.pods;
}
