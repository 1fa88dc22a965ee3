import type { DrainRecord } from "../../../shared/api/drain-record.ts";
import { sentenceOf } from "../../../shared/api/reasons.ts";
import { evictionRefusal } from "../../../shared/model/cluster/pod.ts";
import { iso } from "../../../shared/time/clock.ts";
import type { Facts, Read } from "../../facts/facts.ts";
import { podHealthOf } from "../../facts/pod-health.ts";
import { claimsOf } from "../../facts/pods.ts";
import { becomes, CHECKPOINT, type Decision, does, isFresh } from "../decision.ts";
import { rulesOnNode } from "../interruptions.ts";
import type { Draining } from "../record/state.ts";
import { baselineOf, sizeProblem } from "../soak/baseline.ts";
import { fails } from "../transitions.ts";
import { drainTargetOf, newTargets } from "./targets.ts";

/** Checks everything once more, classifies every pod, and records the ones to evict before it evicts any. */
export function recordTargets(turn: Draining, facts: Facts, now: number): Decision {
  const { drain: earlier, policySpec } = turn;
  const reads: Read[] = ["Claims", ...(earlier ? [] : (["Templates"] as const)), ...CHECKPOINT];
  const targets = newTargets(facts.pods, earlier, policySpec.drain);
  const claims = targets.flatMap(claimsOf);
  const isUnread = reads.some((read) => !isFresh(read, facts)) || claims.some((claim) => !facts.claims.has(claim));
  if (isUnread) return does(turn, { kind: "Read", reads });
  const refusals = targets.flatMap((pod) => evictionRefusal(podHealthOf(pod), policySpec.drain) ?? []);
  if (refusals.length > 0) return fails(turn, refusals.slice(0, 3).map(sentenceOf).join(" "), now);

  const { baseline, events } = earlier ? { baseline: turn.baseline, events: [] } : baselineOf(turn, facts);
  const drain: DrainRecord = {
    targets: [...(earlier?.targets ?? []), ...targets.map((pod) => drainTargetOf(pod, earlier !== undefined))],
    volumes: [
      ...new Set([...(earlier?.volumes ?? []), ...claims.flatMap((claim) => facts.claims.get(claim)?.volume ?? [])]),
    ],
    windows: earlier?.windows ?? rulesOnNode(turn, facts).windows.map(({ subject, text }) => ({ subject, text })),
    surges: earlier?.surges,
    waits: earlier?.waits,
    slowUntil: earlier?.slowUntil,
  };
  const next = { ...turn, baseline, drain, isChecked: true, reportedAt: iso(now) };
  const problem = sizeProblem(next);
  return problem ? fails(turn, problem, now) : becomes(next, events);
}
