import { COORDINATOR_LABELS } from "../../shared/api/names.ts";
import { isReady, keyOf, type Pod } from "../../shared/kube/objects.ts";
import { matches } from "../../shared/kube/selectors.ts";
import { handBackAdvice, isKeptByOperator } from "../../shared/rules/operator-pdbs.ts";
import { podInfoOf } from "../../shared/rules/pods.ts";
import { listOf } from "../../shared/text.ts";
import { NEVER } from "../../shared/time/alarm.ts";
import { servedSetOf } from "../facts/apps.ts";
import type { Facts, Read } from "../facts/facts.ts";
import { pdbsOver, versionsOf } from "../facts/pods.ts";
import { stuckAt } from "./drain-targets.ts";

/** In what order pods are evicted, and when a refused one is tried again. */

type EvictionFacts = Pick<Facts, "evictions" | "pdbs" | "rotaNamespace">;

const CRITICAL_PRIORITY = 2_000_000_000;
/** For refusals that no watch will end, such as a webhook's. A PDB's is retried as soon as the PDB opens. */
const RETRY_INTERVAL = 2_000;
/** By wave, how long the pods before it must have stood still for it to go regardless. */
const GIVES_WAY_AFTER = [0, 10_000, 60_000];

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

function waveOf({ metadata, spec }: Pod, rotaNamespace: string): number {
  if (metadata.namespace === rotaNamespace && matches({ matchLabels: COORDINATOR_LABELS }, metadata.labels)) return 2;
  return (spec.priority ?? 0) >= CRITICAL_PRIORITY ? 1 : 0;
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
  const isShutIn = isReady(pod) && pdbsOver(pod, pdbs).some(({ status }) => status?.disruptionsAllowed === 0);
  const mayHaveOpened = !isShutIn && attempt.refusal.versions !== versionsOf(pod, pdbs);
  return mayHaveOpened ? now : now + RETRY_INTERVAL - attempt.refusal.age;
}

/** What is read afresh before these pods are evicted (G8, G9). A retry rests on the watches that its refusal began. */
export function checksBefore(due: readonly Pod[], judged: ReadonlySet<string>, facts: Facts): Read[] {
  const isRetry = ({ metadata }: Pod): boolean => facts.evictions.has(metadata.uid);
  const takesMember = due.some((pod) => servedSetOf(podInfoOf(pod)) && pdbsOver(pod, facts.pdbs).length === 0);
  const takesReplica = due.some(
    (pod) => judged.has(pod.metadata.uid) && !(isRetry(pod) && facts.deployments?.watch === "Current"),
  );
  return [...(takesMember ? (["Members"] as const) : []), ...(takesReplica ? (["Deployments"] as const) : [])];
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
