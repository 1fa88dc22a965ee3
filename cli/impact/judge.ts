import {
  DrainChecks,
  fleetOf,
  isGoverned,
  type Policy,
  type Snapshot,
  SUPPOSED_UID,
  type WorstMoment,
  worstMomentsOf,
} from "../../coordinator/planner/index.ts";
import { keyOf } from "../../shared/kube/objects.ts";
import { groupBy } from "../../shared/maps.ts";
import { byName } from "../../shared/model/cluster/cluster.ts";
import { isHealthy, isLive, isResident, type PodInfo } from "../../shared/model/cluster/pod.ts";
import { workloadKeyOf, workloadRefOf } from "../../shared/model/cluster/workload.ts";
import { isExpendable } from "../../shared/model/disruption/floor.ts";
import { isExpectedToFinish, runsToCompletion } from "../../shared/rules/jobs.ts";
import { plainText } from "../../shared/text.ts";
import { parseDuration } from "../../shared/time/duration.ts";
import { span } from "../screen.ts";
import { blocksOf, type Outset } from "./blocks.ts";
import { type Finding, type Impact, type ImpactReason, REASONS, worstFirst } from "./causes.ts";
import { type HashService, serviceFindings } from "./services.ts";
import { quotaFinding, shortfallOf, waitsOf } from "./shortfall.ts";

export interface WorkloadImpact {
  namespace: string;
  kind: string;
  name: string;
  impact: Impact;
  /** How many pods it wants, or else has. */
  replicas: number;
  /** The fewest Ready pods that a rollout may leave it. */
  fewestReady: number;
  /** A stable name for the cause. */
  reason: ImpactReason;
  cause: string;
  detail: string;
  fix: string;
}

/** The labels that tell one workload's pods or revisions apart. */
const VARYING_LABEL = /hash$|version$|^(statefulset|apps|batch)\.kubernetes\.io\//;

const UNTOUCHED: WorstMoment = { lost: 0, moves: [], isRoomTight: false, blocks: [] };

/** Worst first. A DaemonSet's or a static pod goes down with its node by its nature, so it is listed only if it blocks. */
export function judge(
  pods: readonly PodInfo[],
  snapshot: Snapshot,
  now: number,
  atQuota: ReadonlySet<string>,
  services: readonly HashService[],
): WorkloadImpact[] {
  const moments = worstMomentsOf(snapshot, now, atQuota);
  const fleet = fleetOf(snapshot, now);
  const outset = { snapshot, now, atQuota, drains: new DrainChecks(snapshot, fleet, now) };
  const policyOn = (node: string): Policy | undefined => {
    const fleetNode = fleet.fleetNodes.get(node);
    return fleetNode && isGoverned(fleetNode) ? fleetNode.pool?.policy : undefined;
  };
  const byWorkload = groupBy(pods.filter(isLive), (pod) => pod.workload ?? workloadKeyOf(workloadRefOf(pod)));
  return [...byWorkload]
    .flatMap(
      ([key, own]) => impactOf(own.sort(byName), moments.get(key) ?? UNTOUCHED, policyOn, outset, services) ?? [],
    )
    .sort((a, b) => worstFirst(a, b) || (keyOf(a) < keyOf(b) ? -1 : 1));
}

function jobFinding(pod: PodInfo, { spec }: Policy, { now }: Outset): Finding {
  const detail = `Pod ${pod.name} has run for ${span(pod.job?.startedAt ?? now, now)}.`;
  const place = { detail, node: pod.node, pod: pod.name };
  if (isExpectedToFinish(pod, spec, now)) {
    const limit = `It is evicted if it outlasts drain.waitForJobs (${spec.drain.waitForJobs}).`;
    return { impact: "None", reason: "JobAwaited", ...place, detail: `${detail} ${limit}` };
  }
  return {
    impact: "Interrupted",
    reason: parseDuration(spec.drain.waitForJobs) > 0 ? "JobTooLong" : "JobEvicted",
    ...place,
  };
}

function impactOf(
  pods: readonly PodInfo[],
  moment: WorstMoment,
  policyOn: (node: string) => Policy | undefined,
  outset: Outset,
  services: readonly HashService[],
): WorkloadImpact | undefined {
  const { cluster } = outset.snapshot;
  const [first] = pods as [PodInfo];
  const replicas = cluster.workloadOf(first)?.info?.replicas ?? pods.length;
  const ready = Math.min(replicas, pods.filter(isHealthy).length);
  const findings = pods.flatMap((pod) => {
    const policy = policyOn(pod.node);
    if (!policy) return [];
    return [
      ...blocksOf(pod, pods, policy, outset),
      ...(runsToCompletion(pod) ? [jobFinding(pod, policy, outset)] : []),
    ];
  });
  const interrupted = findings.filter(({ impact }) => impact === "Interrupted").length;
  findings.push(...waitsOf(moment, pods), ...serviceFindings(moment, ready, cluster, services));
  if (outset.atQuota.has(first.workload ?? "")) findings.push(...quotaFinding(moment, ready, cluster));
  // `Untouched` ranks last, so it stands only where there is no other.
  if (!pods.every((pod) => isResident(pod) || isExpendable(pod)))
    findings.push(shortfallOf(moment, ready, cluster, (node) => policyOn(node)?.spec));
  const [worst] = findings.sort(worstFirst);
  if (!worst) return undefined;

  const { namespace, kind, name } = workloadRefOf(first);
  const { impact, reason, detail, node = "", pod = "", pdb } = worst;
  const selector = Object.entries(first.labels)
    .filter(([key, value]) => !VARYING_LABEL.test(key) && pods.every(({ labels }) => labels[key] === value))
    .map(([key, value]) => `${key}=${value}`)
    .join(",");
  const { cause, fix } = REASONS[reason];
  const policy = policyOn(node);
  const inCluster = policy?.uid === SUPPOSED_UID ? undefined : policy?.name;
  return {
    ...{ namespace, kind: plainText(kind), name: plainText(name, 253), impact, replicas },
    ...{ fewestReady: Math.max(0, ready - moment.lost - interrupted), reason, cause: `${cause}.`, detail },
    fix: worst.fix ?? fix({ namespace, kind, name, ready, selector, pod, pdb, policy: inCluster }),
  };
}
