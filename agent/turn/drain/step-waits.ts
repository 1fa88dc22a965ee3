import type { StepWait, SurgeFailure } from "../../../shared/api/drain-record.ts";
import type { Abort } from "../../../shared/api/node-reboot.ts";
import { keyOf } from "../../../shared/kube/objects.ts";
import type { PodGroup, Workload } from "../../../shared/model/cluster/cluster.ts";
import { isLive } from "../../../shared/model/cluster/pod.ts";
import { describeSurgeFailure, groupTitleOf } from "../../../shared/model/disruption/blockers.ts";
import { availableAt } from "../../../shared/model/disruption/census.ts";
import type { Move } from "../../../shared/model/disruption/moves.ts";
import { failureMessageOf } from "../../../shared/model/disruption/recreation.ts";
import { tagOf } from "../../../shared/model/disruption/running-turn.ts";
import { holdsNode, isWaived } from "../../../shared/model/disruption/setting.ts";
import type { Step } from "../../../shared/model/disruption/steps.ts";
import { NEVER } from "../../../shared/time/alarm.ts";
import { iso } from "../../../shared/time/clock.ts";
import { parseDuration } from "../../../shared/time/duration.ts";
import { timeOf } from "../../facts/clock-steps.ts";
import type { Facts } from "../../facts/facts.ts";
import type { Draining } from "../record/state.ts";
import { describeUnready, failureOf } from "../surge/replacements.ts";
import { type Situation, stepsIn } from "./floor.ts";
import { abortForLostReplacement } from "./lost-replacement.ts";
import { evictedAt, isStopping } from "./slow-pods.ts";

/** A node's pods leave in steps, each once the last step's replacements are Ready (G8). This is the wait between two. */

export interface Stepping {
  steps: Step[];
  /** For the record. */
  waits?: StepWait[];
  /** Set if a replacement has had its time. */
  abort?: Abort;
  details: string[];
  wakeAt: number;
}

export function steppingOf(turn: Draining, situation: Situation, as: (move: Move) => Move, facts: Facts): Stepping {
  const { scene, setting, own } = situation;
  const {
    workloadRules,
    drain: { timeoutPolicy, surge },
  } = turn.policySpec;
  const owedIn = (steps: readonly Step[]): PodGroup[] => [
    ...new Set(steps.flatMap((step) => (step.action === "NextStep" && step.isOwed ? step.group : []))),
  ];
  const endOf = ({ since }: StepWait): number => timeOf(facts.clockSteps, since) + parseDuration(surge.readyTimeout);
  const slow = facts.pods.filter(
    (pod) => isStopping(pod, scene.now) && scene.now < evictedAt(pod) + parseDuration(workloadRules.maxSoak),
  );
  const isSlow = ({ pods }: PodGroup): boolean =>
    timeoutPolicy === "Fail" && [...pods].some(({ uid }) => slow.some(({ metadata }) => metadata.uid === uid));
  const planned = stepsIn(situation, as);
  const waits = new Map(
    owedIn(planned).map((group) => {
      // No replacement can be expected of a set while its pod is still stopping, so the time starts again as each goes,
      // and for one that is slow.
      const wait = { group: tagOf(group.key), pods: [...group.pods].filter(({ node }) => node === own.node).length };
      const earlier = turn.drain?.waits?.find((each) => each.group === wait.group);
      const goesOn = earlier && (scene.now >= endOf(earlier) ? !isSlow(group) : earlier.pods <= wait.pods);
      return [group, goesOn ? earlier : { ...wait, since: iso(scene.now) }];
    }),
  );

  const overdue = [...waits].flatMap(([group, wait]) => (scene.now >= endOf(wait) ? group : []));
  const isLetGo = ({ pod }: Move): boolean =>
    overdue.some(({ pods }) => pods.has(pod)) &&
    (timeoutPolicy === "Continue" || isWaived(pod, scene.cluster, setting));
  const lastResort = (move: Move): Move => {
    if (!isLetGo(move) || move.way === "Surge") return move;
    const isShutIn = timeoutPolicy === "Continue" && scene.cluster.over(move.pod).length > 0;
    return { ...move, way: move.way === "Stay" || isShutIn ? "Stay" : "Last", isLastResort: true };
  };
  const steps = overdue.length > 0 ? stepsIn(situation, (move) => lastResort(as(move))) : planned;
  const awaited = owedIn(steps);
  const isStuck = (group: PodGroup): boolean =>
    awaited.includes(group) || steps.some(({ action, move }) => action === "Blocked" && group.pods.has(move.pod));
  const failed = overdue.find(isStuck);
  const record = [...waits.values()].sort((a, b) => (a.group < b.group ? -1 : 1));
  const times = [...record.map(endOf), ...awaited.map((group) => scene.censusOf(group).changesAt)];
  return {
    steps,
    waits: record.length > 0 ? record : undefined,
    abort: failed && timedOut(failed, situation),
    details: awaited.map(
      (group) =>
        `The next pod of ${groupTitleOf(group)} goes once the last one is back. ${troubleOf(debtorOf(group, situation), situation).message}.`,
    ),
    wakeAt: Math.min(NEVER, ...times.filter((time) => time > scene.now)),
  };
}

function timedOut(group: PodGroup, situation: Situation): Abort {
  const { scene, setting } = situation;
  const workload = debtorOf(group, situation);
  const trouble = troubleOf(workload, situation);
  const limit = `It had drain.surge.readyTimeout (${setting.policy.drain.surge.readyTimeout}), and the other pods stay.`;
  const { wanted, available, warming } = scene.censusOf(group);
  // Nothing has failed. The planner waits out `minReadySeconds`, and that costs no slot.
  if (warming.length > 0 && available + warming.length >= wanted)
    return { cause: "Interrupted", message: `${trouble.message}. ${limit}` };
  if (!workload?.info) return { cause: "Failure", message: `${trouble.message}. ${limit}` };
  const record = failureOf(workload.info, { ...trouble, kind: workload.info.kind }, scene.now);
  const lost = abortForLostReplacement(record, workload.key, situation);
  if (lost) return lost;
  const message = `${describeSurgeFailure(record)} ${limit}`;
  return { cause: holdsNode(record) ? "Interrupted" : "Failure", message, surge: record };
}

/** The workload whose evicted pod is not back. */
function debtorOf(group: PodGroup, { scene, own }: Situation): Workload | undefined {
  if (!("pdb" in group)) return group;
  const workloads = [...group.pods].flatMap((pod) => scene.cluster.workloadOf(pod) ?? []);
  return workloads.find((workload) => scene.owedBy(own, workload) > 0);
}

function troubleOf(
  workload: Workload | undefined,
  { scene, own }: Situation,
): Pick<SurgeFailure, "failure" | "message"> {
  const { info, pods = [] } = workload ?? {};
  const trouble = (failure: SurgeFailure["failure"], message: string): Pick<SurgeFailure, "failure" | "message"> => ({
    failure,
    message: failureMessageOf(message),
  });
  const [newest] = [...pods]
    .filter((pod) => isLive(pod) && availableAt(pod, info) > scene.now)
    .sort((a, b) => (b.unreadySince ?? b.readySince ?? 0) - (a.unreadySince ?? a.readySince ?? 0));
  if (newest?.unschedulable !== undefined) return trouble("NoRoom", describeUnready(newest));
  if (info?.refusal) return trouble("Refused", info.refusal.message);
  const stopping = [...pods].find((pod) => !isLive(pod) && pod.node === own.node);
  const absence = stopping ? `Pod ${keyOf(stopping)} is still stopping` : "No pod has been created yet";
  return trouble("NotReady", newest ? describeUnready(newest) : absence);
}
