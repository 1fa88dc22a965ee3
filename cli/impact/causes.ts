import { HOLD, SURGE } from "../../shared/api/names.ts";

/** Worst first. */
export const IMPACTS = ["Blocks", "Outage", "Interrupted", "Reduced", "None"] as const;
export type Impact = (typeof IMPACTS)[number];

/** What a fix is written for. */
export interface Case {
  namespace: string;
  kind: string;
  name: string;
  /** Its Ready pods. */
  ready: number;
  /** The labels that its pods have in common. */
  selector: string;
  /** The pod at fault, and the name of the PDB over it. */
  pod: string;
  pdb?: string;
  /** Unset if the policy is not in the cluster. */
  policy?: string;
}

interface Explanation {
  /** The same for every workload, so that they can be shown together. */
  cause: string;
  fix(of: Case): string;
}

const ALL_READY = { maxSurge: 1, maxUnavailable: 0 };

/** An owner reference may hold any text, which must not reach a shell. */
const word = (text: string): string => (/^[\w.-]+$/.test(text) ? text : "NAME");
const target = ({ namespace, kind, name }: Case): string => `-n ${namespace} ${word(kind).toLowerCase()}/${word(name)}`;
const merge = (spec: object): string => `--type merge -p '${JSON.stringify({ spec })}'`;
const patch = (of: Case, spec: object): string => `kubectl patch ${target(of)} ${merge(spec)}`;
const patchPdb = (of: Case, spec: object): string => `kubectl patch -n ${of.namespace} pdb/${of.pdb} ${merge(spec)}`;
const scale = (of: Case, replicas: number): string => `kubectl scale ${target(of)} --replicas ${replicas}`;
const describe = ({ namespace, pod }: Case): string => `kubectl describe -n ${namespace} pod/${pod}`;
const listPdbs = ({ namespace }: Case): string => `kubectl describe -n ${namespace} pdb`;
const addPdb = ({ namespace, name, selector }: Case): string =>
  `kubectl create pdb -n ${namespace} ${word(name)} --max-unavailable 1 --selector ${selector}`;

function setPolicy({ policy }: Case, advice: string, field: string, value: string | null): string {
  if (!policy) return `${advice}. In the policy, ${value === null ? `remove ${field}` : `set ${field}: ${value}`}`;
  const spec = field.split(".").reduceRight<unknown>((inner, key) => ({ [key]: inner }), value) as object;
  return `${advice}: kubectl patch rebootpolicy/${policy} ${merge(spec)}`;
}

const row = (cause: string, fix: Explanation["fix"] = () => ""): Explanation => ({ cause, fix });

/** The names are stable. Within one impact, they are shown in this order. */
// biome-ignore format: one row to two lines
export const REASONS = {
  PdbCannotOpen: row("Its PDB allows no disruption, even with every pod healthy",
    (of) => `Let one pod go at a time: ${patchPdb(of, { minAvailable: null, maxUnavailable: 1 })}`),
  PdbCannotCount: row("Its PDB cannot count pods whose owner has no scale, so it never opens",
    (of) => `Give it a whole number: ${patchPdb(of, { minAvailable: Math.max(0, of.ready - 1), maxUnavailable: null })}`),
  PdbOverlap: row("Two PDBs select one pod, which the API then refuses to evict",
    (of) => `Leave each pod one PDB: ${listPdbs(of)}`),
  PdbClosed: row("Its PDB is closed until more of its pods are Ready",
    (of) => `Mend them: ${describe(of)}`),
  PdbPinned: row("Its PDB lets fewer pods go than one node has, and they can run nowhere else",
    (of) => `Spread its pods, or let the PDB allow more: kubectl edit -n ${of.namespace} pdb/${of.pdb}`),
  MemberDown: row("A StatefulSet is short of a pod, so the nodes of its other pods wait",
    (of) => `Mend the pod: ${describe(of)}`),
  PodsDown: row("It is at its floor because pods are down, so the other pods' nodes wait",
    (of) => `Mend them: ${describe(of)}`),
  CannotRecreate: row("A pod of it would not be made again, so its node waits",
    (of) => `Mend the workload: kubectl describe ${target(of)}`),
  ReplacementNotReady: row("A replacement did not get Ready in an earlier turn, so its node waits until it changes or maxDelay",
    (of) => `Mend the workload: kubectl describe ${target(of)}`),
  WorkloadUnread: row("Its scale cannot be read, so its nodes wait",
    (of) => `Mend what refuses this: kubectl get ${target(of)} --subresource scale`),
  WouldPreempt: row("A pod fits on another node only by preempting others, so its node waits"),
  UnmanagedPod: row("A pod has no controller, so nothing would recreate it",
    (of) => `Run it in a Deployment, or remove it: kubectl delete -n ${of.namespace} pod/${of.pod}`),
  EmptyDirPod: row("A pod would lose its emptyDir, which the policy forbids",
    (of) => setPolicy(of, "If that data can go", "drain.emptyDirPods", "Evict")),
  PodHold: row(`A pod has ${HOLD}, so its node waits until the pod ends or maxDelay`,
    (of) => `Lift it: kubectl annotate -n ${of.namespace} pod/${of.pod} ${HOLD}-`),
  JobHold: row("A Job must not be interrupted, so its node waits until it ends or maxDelay",
    (of) => setPolicy(of, "Cordon first, and wait as long as it takes", "drain.waitForJobs", "2h")),
  BadAnnotation: row("A rota.dev annotation is malformed, or its window never meets the others",
    (of) => `Correct it on the pod or its namespace: ${describe(of)}`),

  NoRoom: row("No other node takes a replacement: none has room, or the pod's own rules keep it out"),
  QuotaFull: row("A quota has no room for one more pod, so no replacement starts first",
    (of) => `Raise it: kubectl describe resourcequota --namespace ${of.namespace}`),
  TightRoom: row("Whether a replacement has room depends on where the scheduler puts other pods",
    () => "Add a node, or lower the policy's maxUnavailable."),
  Recreate: row("Its strategy is Recreate, so no replacement starts first",
    (of) => `If two may run at once: ${patch(of, { strategy: { type: "RollingUpdate" } })}`),
  NoMaxSurge: row("Its maxSurge is 0, so no replacement starts first",
    (of) => `Allow one more: ${patch(of, { strategy: { rollingUpdate: ALL_READY } })}`),
  ExclusiveVolume: row("Its volume is ReadWriteOnce, so no replacement can start first",
    (of) => `Move it to a ReadWriteMany claim, or choose its hour: kubectl annotate namespace/${of.namespace} rota.dev/window='Sun 02:00 4h UTC'`),
  PinnedToHost: row("It is pinned to its node, so it is down until the node is back",
    (of) => `Select nodes by a label that several have: kubectl edit ${target(of)}`),
  ToleratesCordon: row("It tolerates the cordon, so a replacement could land on the same node",
    (of) => `Narrow its tolerations to the taints that it needs: kubectl edit ${target(of)}`),
  OptedOut: row(`Its pods have ${SURGE}: "false", so none gets a replacement first`,
    (of) => `If two may run at once: ${patch(of, { template: { metadata: { annotations: { [SURGE]: null } } } })}`),
  PdbSelectsHash: row("Its PDB selects on pod-template-hash, so no replacement can start first",
    (of) => `Select on the app's own labels: kubectl edit -n ${of.namespace} pdb/${of.pdb}`),
  ServiceSelectsHash: row("A Service selects on pod-template-hash, so it loses each pod before the replacement is Ready"),
  SurgeOff: row("The policy turns surge off, so no replacement starts first",
    (of) => setPolicy(of, "Start replacements first", "drain.surge.mode", "Auto")),
  OneNode: row("The cluster has one node, so there is nowhere else to run",
    () => "Add a second node. To see them: kubectl get nodes"),
  NotDrained: row("The policy skips its pods in the drain, so they go down with their node",
    (of) => setPolicy(of, "Drain them", "drain.skipPodSelector", null)),
  DrainSkipped: row("The policy skips the drain, so its pods go down with their node",
    (of) => setPolicy(of, "Drain first", "drain.mode", "Evict")),
  FewMembers: row("A StatefulSet has too few Ready pods to do without one",
    (of) => `If it can replicate: ${scale(of, 3)}`),
  SharedNode: row("Too many of its pods share a node",
    (of) => `Spread them with anti-affinity, or have them go one by one: ${addPdb(of)}`),
  WideBudget: row("It has no floor, so several of its pods may go at once",
    (of) => `Have its pods go one by one: ${addPdb(of)}`),
  LoosePdb: row("Its PDB lets too many of its pods go at once",
    (of) => `Let one go at a time: ${patchPdb(of, { minAvailable: null, maxUnavailable: 1 })}`),
  SinglePod: row("It has one pod, and only a Deployment's can get a replacement first",
    (of) => `If it can replicate: ${scale(of, 2)}`),

  JobEvicted: row("The drain evicts pods that run to completion",
    (of) => setPolicy(of, "Let them finish first", "drain.waitForJobs", "30m")),
  JobTooLong: row("It has already run for longer than the drain would wait",
    (of) => `Keep its node until it ends: kubectl annotate -n ${of.namespace} pod/${of.pod} ${HOLD}=running`),

  RollingUpdate: row("It loses as many pods as its own rolling update would",
    (of) => `To lose none: ${patch(of, { strategy: { rollingUpdate: ALL_READY } })}`),
  WithinPdb: row("It loses as many pods as its PDB allows",
    (of) => `To lose none: ${patchPdb(of, { minAvailable: of.ready, maxUnavailable: null })}`),
  OneOfTwo: row("One of its two pods stays Ready, which is too few only if it needs a quorum",
    (of) => `If it does: ${scale(of, 3)}`),
  Restarts: row("Its pods restart node by node, while the rest serve",
    (of) => of.pdb ? `Its PDB sets the limit: kubectl get -n ${of.namespace} pdb/${of.pdb}` : `To set the limit yourself: ${addPdb(of)}`),

  EmptyDirLost: row("Its replacement is Ready first, but the data in its emptyDir goes with the old pod",
    (of) => `If that is more than a cache, move it to a volume claim: kubectl edit ${target(of)}`),
  Surged: row("Each replacement is Ready before its pod is evicted"),
  JobAwaited: row("The drain waits for it to finish"),
  Untouched: row("It has no Ready pod on a node that reboots"),
} as const satisfies Record<string, Explanation>;
export type ImpactReason = keyof typeof REASONS;

export interface Finding {
  impact: Impact;
  reason: ImpactReason;
  /** What is particular to this workload. */
  detail: string;
  /** In place of its reason's. */
  fix?: string;
  /** Where the fix applies. */
  node?: string;
  pod?: string;
  pdb?: string;
}

const ORDER = Object.keys(REASONS);

export function worstFirst(a: Pick<Finding, "impact" | "reason">, b: Pick<Finding, "impact" | "reason">): number {
  return IMPACTS.indexOf(a.impact) - IMPACTS.indexOf(b.impact) || ORDER.indexOf(a.reason) - ORDER.indexOf(b.reason);
}
