import { type Policy, surgeSettingOf } from "../../coordinator/planner/index.ts";
import { hasFeature } from "../../shared/api/features.ts";
import { surgeOf } from "../../shared/api/policy.ts";
import { groupBy } from "../../shared/maps.ts";
import type { DeploymentInfo } from "../../shared/rules/apps.ts";
import { isDrained, isHealthy, type PodInfo } from "../../shared/rules/pods.ts";
import { movesOf } from "../../shared/rules/surge.ts";
import type { Finding, Reason } from "./causes.ts";
import { type Rollout, sum, type Workload } from "./rollout.ts";

/** What becomes of one Ready pod in its node's turn. */
interface Fate {
  pod: PodInfo;
  reason: Reason;
  /** It goes through the eviction API, which obeys a PDB. */
  evicted: boolean;
  /** It cannot go without a replacement, and none can come. */
  stuck?: boolean;
}

const NO_TURNS = new Set<string>();
/** The Deployment's pods that go for these reasons go only while enough others serve, on whichever nodes. */
const PACED: readonly Reason[] = ["RollingUpdate", "WithinPdb"];

/** How far a workload that serves would fall short. */
export function lossOf(workload: Workload, rollout: Rollout): Finding {
  const ready = workload.pods.filter(isHealthy);
  const fates = [...groupBy(ready, ({ node }) => node)].flatMap(([node, here]) => {
    const policy = rollout.policyOn(node);
    return policy ? fatesOn(node, here, workload, policy, rollout) : [];
  });
  const lost = fates.filter(({ reason }) => reason !== "Surged");
  const block = blockOf(lost, ready, rollout);
  if (block) return block;
  const worst = lost.find(({ reason }) => !PACED.includes(reason)) ?? lost[0];
  if (!worst) return { impact: "None", reason: fates.length > 0 ? "Surged" : "Untouched", detail: "" };

  const { pod } = worst;
  const { workloads } = rollout.snapshot;
  const pdb = workloads.over(pod)[0]?.pdb;
  const set = workloads.apps.rosters.get(pod.owner?.uid ?? "")?.set;
  const together = atOnce(lost, set !== undefined, rollout);
  const count = pdb && lost.every(({ evicted }) => evicted) ? Math.min(together, Math.max(1, pdb.allowed)) : together;
  const left = ready.length - count;
  const isOutage = left === 0 || (set !== undefined && left * 2 <= set.replicas && ready.length * 2 > set.replicas);
  const reason =
    isOutage && worst.reason === "Restarts" ? outageReasonOf(lost, ready.length, !!set, !!pdb, count) : worst.reason;
  const detail = `Its Ready pods fall from ${ready.length} to ${left}.`;
  return { impact: isOutage ? "Outage" : "Reduced", reason, detail, node: pod.node, pod: pod.name, pdb: pdb?.name };
}

function fatesOn(node: string, here: PodInfo[], workload: Workload, policy: Policy, rollout: Rollout): Fate[] {
  const { drain } = policy.spec;
  const skipped = drain.mode === "Skip" ? "DrainSkipped" : "NotDrained";
  const stay = here
    .filter((pod) => !isDrained(pod, drain))
    .map<Fate>((pod) => ({ pod, reason: skipped, evicted: false }));
  const drained = here.filter((pod) => isDrained(pod, drain));
  const deployment = drained[0] && rollout.snapshot.workloads.apps.deploymentOf(drained[0]);
  const canSurge = hasFeature(rollout.fleet.members.get(node)?.status ?? {}, "Surge");
  if (deployment && canSurge) return [...stay, ...replicaFates(node, deployment, workload, policy, rollout)];
  const reasonOf = ({ role }: PodInfo): Reason => (role === "Unmanaged" ? "UnmanagedPod" : "Restarts");
  return [
    ...stay,
    ...drained.map<Fate>((pod) => ({ pod, reason: deployment ? "AgentOutdated" : reasonOf(pod), evicted: true })),
  ];
}

function replicaFates(
  node: string,
  deployment: DeploymentInfo,
  { pods }: Workload,
  { spec }: Policy,
  rollout: Rollout,
): Fate[] {
  const { snapshot, drains } = rollout;
  const setting = surgeSettingOf(snapshot, spec);
  const surgePdbs = drains.surgePdbs(node, spec);
  // By the time of a rollout, minReadySeconds will have passed.
  const moves = movesOf({
    ...setting,
    deployment,
    pods,
    node,
    surgePdbs,
    turns: NO_TURNS,
    now: Number.MAX_SAFE_INTEGER,
  });
  return moves
    .filter(({ pod }) => isHealthy(pod))
    .map<Fate>((move) => {
      const { pod } = move;
      if (move.action === "Evict") {
        const paced = setting.budgetsOver(pod).length > 0 ? "WithinPdb" : "RollingUpdate";
        return { pod, reason: move.soloCause ?? (pod.detachment ? "Surged" : paced), evicted: true };
      }
      if (rollout.hasRoom(pod, pods)) return { pod, reason: "Surged", evicted: true };
      const stuck = move.requiredBy !== undefined || surgeOf(spec).noRoomPolicy === "Abort";
      return { pod, reason: "NoRoom", evicted: true, stuck: stuck && spec.drain.timeoutPolicy === "Fail" };
    });
}

/** A drain that begins, and cannot end. */
function blockOf(lost: Fate[], ready: PodInfo[], rollout: Rollout): Finding | undefined {
  const blocks = (reason: Reason, { node, name }: PodInfo, detail: string, pdb?: string): Finding => ({
    ...{ impact: "Blocks", reason, detail },
    ...{ node, pod: name, pdb },
  });
  const stuck = lost.find((fate) => fate.stuck)?.pod;
  if (stuck) return blocks("NoRoom", stuck, `Node ${stuck.node} cannot drain without a replacement.`);
  for (const [node, here] of groupBy(
    lost.filter(({ evicted }) => evicted),
    ({ pod }) => pod.node,
  )) {
    const { pod } = here[0] as Fate;
    const pdb = rollout.snapshot.workloads.over(pod)[0]?.pdb;
    const isTight = pdb && pdb.allowed > 0 && here.length > pdb.allowed;
    if (!isTight || rollout.policyOn(node)?.spec.drain.timeoutPolicy === "Continue") continue;
    if (
      !rollout.hasRoom(
        pod,
        ready.filter((each) => each.node !== node),
      )
    )
      return blocks(
        "PdbPinned",
        pod,
        `Node ${node} has ${here.length}, and PDB ${pdb.name} lets ${pdb.allowed} go.`,
        pdb.name,
      );
  }
  return undefined;
}

/** Different policies' turns overlap, except where each would take a member of one StatefulSet (G8). */
function atOnce(lost: Fate[], isSet: boolean, rollout: Rollout): number {
  const unpaced = rollout.mostAtOnce(lost.flatMap(({ pod, reason }) => (PACED.includes(reason) ? [] : pod)));
  return Math.max(mostOnOneNode(lost), isSet ? Math.max(...unpaced) : sum(unpaced));
}

function mostOnOneNode(lost: Fate[]): number {
  return Math.max(...[...groupBy(lost, ({ pod }) => pod.node).values()].map(({ length }) => length));
}

function outageReasonOf(lost: Fate[], ready: number, isSet: boolean, hasPdb: boolean, count: number): Reason {
  if (isSet && (ready <= 2 || count === 1)) return "FewMembers";
  if (ready === 1) return "SinglePod";
  if (hasPdb) return "LoosePdb";
  return count > mostOnOneNode(lost) ? "WideBudget" : "SharedNode";
}
