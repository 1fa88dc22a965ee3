import { hooksOf, rebootDeadline } from "../../shared/api/turn.ts";
import { iso } from "../../shared/time/clock.ts";
import { MINUTE } from "../../shared/time/duration.ts";
import { timeOf } from "../facts/clock-steps.ts";
import type { Facts } from "../facts/facts.ts";
import { expectsNewVersion } from "../facts/staged.ts";
import { becomes, CHECKPOINT, type Decision, readsFirst, waits } from "./decision.ts";
import { drainsAgain } from "./drain/drain.ts";
import { afterHooks } from "./hooks/hooks.ts";
import { beginMaintenance } from "./maintenance.ts";
import { isHookless } from "./passing.ts";
import type { AfterDrain, AfterReboot, AfterUncordon, BeforeReboot } from "./record/state.ts";
import { atShutdown, BASELINE_READS, baselineOf, sizeProblem } from "./soak/baseline.ts";
import { criticalTroublesOf, nodeTrouble } from "./soak/node-health.ts";
import { assess, LOOK_UP_INTERVAL } from "./soak/soak-view.ts";
import { entering, fails } from "./transitions.ts";

/** The four phases that wait for hooks. */

/** As many as certainly fit the record. After a reboot it is too late to refuse. */
const MOST_LATE_WORKLOADS = 100;
/** A DaemonSet may be waiting for a pod that the cordon keeps out, such as its operator. */
const LONGEST_SHUT_OUT = 2 * MINUTE;

export function beforeReboot(turn: BeforeReboot, facts: Facts, now: number): Decision {
  const { baseline } = turn;
  if (baseline) {
    // The drain checks again after the cordon. This check spares the node a cordon that is bound to be undone.
    const drains = (): Decision => becomes({ ...entering(turn, "Draining", now), baseline });
    return afterHooks(turn, facts, now, () => readsFirst(turn, facts, CHECKPOINT) ?? drains());
  }
  // With no hooks between them, one look serves both the record and that check.
  const goesOn = isHookless(turn, facts);
  const reading = readsFirst(turn, facts, goesOn ? [...BASELINE_READS, ...CHECKPOINT] : BASELINE_READS);
  if (reading) return reading;
  const recorded = baselineOf(turn, facts);
  const next = { ...(goesOn ? entering(turn, "Draining", now) : turn), baseline: recorded.baseline };
  const problem = sizeProblem(next);
  return problem ? fails(turn, problem, now) : becomes(next, recorded.events);
}

export function afterDrain(turn: AfterDrain, facts: Facts, now: number): Decision {
  return (
    drainsAgain(turn, facts, now) ??
    afterHooks(turn, facts, now, () => (turn.maintenance ? beginMaintenance : beginReboot)(turn, facts, now))
  );
}

/** Zincati's yes cannot be taken back, so the turn stays abortable until Zincati is asking. */
function beginReboot(turn: AfterDrain, facts: Facts, now: number): Decision {
  const { need } = facts.status;
  const byZincati = need?.sources.includes("fleetlock") || undefined;
  if (byZincati && !facts.zincatiAsks) {
    const detail = "Drained, and waiting for Zincati's next pre-reboot call. It asks every five minutes.";
    return waits(turn, { waitingFor: "Zincati", detail });
  }
  const baseline = atShutdown(turn.baseline, facts);
  const purpose = {
    staged: expectsNewVersion(facts.status),
    request: need?.request,
    requestedBy: need?.requestedBy,
    reason: need?.reason,
    byZincati,
  };
  return (
    readsFirst(turn, facts, CHECKPOINT) ??
    becomes({ ...entering(turn, "Rebooting", now), ...purpose, baseline, drain: turn.drain, isUncalled: true })
  );
}

export function afterReboot(turn: AfterReboot, facts: Facts, now: number): Decision {
  const { baseline, drain, newBootId, rolledBack } = turn;
  if (baseline) {
    const next = { ...entering(turn, "AfterUncordon", now), baseline, drain, newBootId, rolledBack };
    const uncordons = (): Decision => awaitCriticalPods(turn, facts, now) ?? becomes(next);
    return awaitNode(turn, facts, now) ?? afterHooks(turn, facts, now, uncordons);
  }
  const late = baselineOf(turn, facts);
  const workloads = late.baseline.workloads.slice(0, MOST_LATE_WORKLOADS);
  return (
    readsFirst(turn, facts, BASELINE_READS) ??
    becomes({ ...turn, baseline: { ...late.baseline, workloads } }, late.events)
  );
}

export function afterUncordon(turn: AfterUncordon, facts: Facts, now: number): Decision {
  const { baseline, drain, newBootId, rolledBack } = turn;
  const next = { ...entering(turn, "Soaking", now), baseline, drain, newBootId, rolledBack };
  return afterHooks(turn, facts, now, () => becomes(next));
}

function awaitNode(turn: AfterReboot, facts: Facts, now: number): Decision | undefined {
  if (turn.hooksSince) return undefined;
  const trouble = nodeTrouble(facts.node, turn.newBootId);
  if (!trouble) return hooksOf(turn).length > 0 ? becomes({ ...turn, hooksSince: iso(now) }) : undefined;
  const deadline = rebootDeadline(turn, turn.policySpec, (stamp) => timeOf(facts.clockSteps, stamp));
  if (now < deadline) return waits(turn, { waitingFor: "Node", detail: trouble }, deadline);
  const detail = `${trouble} reboot.timeout (${turn.policySpec.reboot.timeout}) has passed. Check its kubelet.`;
  return waits(turn, { waitingFor: "Node", detail, stalled: true });
}

/** No pod shall land on the node before its network and its storage can serve it. */
function awaitCriticalPods(turn: AfterReboot, facts: Facts, now: number): Decision | undefined {
  const { first, finding, view } = assess(turn, facts, now, criticalTroublesOf);
  if (first || finding.length === 0) return first;
  const { timeout, timeoutPolicy } = turn.policySpec.soak;
  const stalled = view.elapsed >= view.timeout;
  const shutsOut = view.subjects.some(({ pods }) => pods.some(({ node }) => !node));
  if ((shutsOut && view.elapsed >= LONGEST_SHUT_OUT) || (stalled && timeoutPolicy === "Continue")) return undefined;
  const late = stalled ? `, and soak.timeout (${timeout}) has passed` : "";
  const pods = finding.map(({ message }) => message).join(" ");
  const detail = `The node stays cordoned until its critical DaemonSets are Ready${late}. ${pods}`;
  return waits(turn, { waitingFor: "Recovery", detail, stalled }, now + LOOK_UP_INTERVAL);
}
