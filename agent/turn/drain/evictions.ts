import { COORDINATOR_LABELS } from "../../../shared/api/names.ts";
import { isReady, keyOf, type Pdb, type Pod } from "../../../shared/kube/objects.ts";
import { matches } from "../../../shared/kube/selectors.ts";
import { handBackAdvice, isKeptByOperator } from "../../../shared/model/cluster/operator-pdbs.ts";
import { listOf } from "../../../shared/text.ts";
import { NEVER } from "../../../shared/time/alarm.ts";
import type { Facts } from "../../facts/facts.ts";
import { isCritical, podHealthOf } from "../../facts/pod-health.ts";
import { evictionVersionsOf, pdbsOver } from "../../facts/pods.ts";
import { stuckAt } from "./targets.ts";

/** In what order pods are evicted, and when a refused one is tried again. */

type EvictionFacts = Pick<Facts, "evictions" | "pdbs" | "rotaNamespace">;

/** For refusals that no watch will end, such as a webhook's. A PDB's is retried as soon as the PDB opens. */
const RETRY_INTERVAL = 2_000;
const ORDER_PATIENCE = 10_000;
/** By wave, how long the pods before it must have stood still for it to go regardless. */
const GIVES_WAY_AFTER = [0, ORDER_PATIENCE, 60_000];

/**
 * Ordinary pods go first, since they may need critical pods in order to leave, and the coordinator to open their PDBs.
 * But an operator may just as well keep one until a critical pod has left, so the order gives way when nothing moves.
 */
export function openWaves(
  remaining: readonly Pod[],
  facts: EvictionFacts,
  now: number,
): { pods: Pod[]; nextOpensAt: number } {
  const pods: Pod[] = [];
  for (const [index, patience] of GIVES_WAY_AFTER.entries()) {
    const wave = remaining.filter((pod) => waveOf(pod, facts.rotaNamespace) === index);
    const isUnderWay = wave.some(({ metadata }) => facts.evictions.has(metadata.uid));
    const opensAt = Math.max(...pods.map((pod) => blockedSince(pod, facts, now))) + patience;
    if (wave.length > 0 && !isUnderWay && now < opensAt) return { pods, nextOpensAt: opensAt };
    pods.push(...wave);
  }
  return { pods, nextOpensAt: NEVER };
}

function waveOf(pod: Pod, rotaNamespace: string): number {
  const { metadata } = pod;
  if (metadata.namespace === rotaNamespace && matches({ matchLabels: COORDINATOR_LABELS }, metadata.labels)) return 2;
  return isCritical(podHealthOf(pod)) ? 1 : 0;
}

function blockedSince(pod: Pod, { evictions }: EvictionFacts, now: number): number {
  const { refusal } = evictions.get(pod.metadata.uid) ?? {};
  return refusal && !pod.metadata.deletionTimestamp ? now - refusal.duration : stuckAt(pod);
}

export function evictionAt(pod: Pod, { evictions, pdbs }: EvictionFacts, now: number): number {
  const attempt = evictions.get(pod.metadata.uid);
  if (pod.metadata.deletionTimestamp || (attempt && !attempt.refusal)) return NEVER;
  if (!attempt?.refusal) return now;
  // Each eviction closes the PDB again, and that change is no reason to try all its other pods.
  const mayHaveOpened = !isShutIn(pod, pdbs) && attempt.refusal.versions !== evictionVersionsOf(pod, pdbs);
  return mayHaveOpened ? now : now + RETRY_INTERVAL - attempt.refusal.age;
}

/** Whether the API server is bound to refuse. A webhook may answer the attempt all the same, so it is still made. */
export function isShutIn(pod: Pod, pdbs: readonly Pdb[]): boolean {
  return isReady(pod) && pdbsOver(pod, pdbs).some(({ status }) => status?.disruptionsAllowed === 0);
}

/** Whether a pod that cannot move still lets this one go before it. That order too gives way when nothing moves. */
export function isMoving(pod: Pod, { evictions }: EvictionFacts): boolean {
  const attempt = evictions.get(pod.metadata.uid);
  return !attempt || (attempt.refusal?.duration ?? NEVER) < ORDER_PATIENCE;
}

/** For a drain that has timed out. Rebooting past an operator's no can take a disk or a primary from under its users. */
export function timeoutAdvice(remaining: readonly Pod[], { evictions, pdbs }: EvictionFacts): string {
  const refused = remaining.filter(({ metadata }) => evictions.get(metadata.uid)?.refusal);
  const kept = refused.filter((pod) => isKeptByOperator(pod, pdbsOver(pod, pdbs)));
  const advice = [...kept, ...refused].flatMap((pod) => pdbsOver(pod, pdbs).map((pdb) => handBackAdvice(pdb, pod)));
  // A PDB may be an operator's by a sign that only the coordinator sees.
  const caveat = refused.length > 0 ? ", but only if no operator keeps these pods" : "";
  const wayPast = kept.length > 0 ? "" : `To reboot anyway, set drain.timeoutPolicy: Continue${caveat}.`;
  return `${advice.find(Boolean) ?? ""} ${wayPast}`.trim();
}

export function describeRefusal(pod: Pod, facts: EvictionFacts): string | undefined {
  const { refusal } = facts.evictions.get(pod.metadata.uid) ?? {};
  const subject = `Pod ${keyOf(pod.metadata)}`;
  const pdbs = pdbsOver(pod, facts.pdbs).map(({ metadata }) => keyOf(metadata));
  switch (refusal?.kind) {
    case undefined:
      return undefined;
    case "SeveralPdbs":
      return `${subject} cannot be evicted while several PDBs select it: ${listOf(pdbs, 5)}. Give it only one.`;
    case "Pdb":
      return `${subject} cannot be evicted until PDB ${listOf(pdbs)} allows a disruption.`;
    case "NamespaceTerminating":
      return `${subject} goes when its namespace has been deleted.`;
    default:
      return `${subject} could not be evicted: ${refusal?.message}.`;
  }
}
