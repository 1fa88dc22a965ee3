import { HOLD } from "../../shared/api/names.ts";
import type { Abort, NodeRebootStatus, Turn } from "../../shared/api/node-reboot.ts";
import { type Blocker, sentenceOf } from "../../shared/api/reasons.ts";
import { liftedAt, type Overridable, readState, type State } from "../../shared/api/state.ts";
import { startedAt } from "../../shared/api/turn.ts";
import type { Node } from "../../shared/kube/objects.ts";
import { compileSchedule, scheduleBlockers } from "../../shared/rules/schedule.ts";
import { haltBlockers, holdBlocker, pauseBlockers } from "../../shared/rules/stops.ts";
import {
  hasDelayRunOut,
  type WorkloadRules,
  type WorkloadWindow,
  windowBlockers,
  workloadBlockers,
} from "../../shared/rules/workload-rules.ts";
import type { Moment, TurnContext } from "./context.ts";

/** What the agent checks for itself just before it evicts and just before it reboots (G3). */

export interface Checkpoint {
  /** With the need as the sources tell it now. */
  status: NodeRebootStatus;
  obstacles: Blocker[];
  state: State;
  lifted: Overridable[];
  now: number;
}

export async function readCheckpoint(context: TurnContext, { status, node }: Moment): Promise<Checkpoint> {
  const [state, fresh] = await Promise.all([readState(context.api, context.namespace), context.reconsider(status)]);
  // A Node that has registered again has the same name, but neither the slot nor the cordon (G2).
  if (context.nodes.items.get(context.nodeName)?.metadata.uid !== node.metadata.uid)
    throw new Error("The Node has been deleted");
  const now = context.clock.now();
  return { ...fresh, state, lifted: liftedAt(state, now).get(context.nodeName) ?? [], now };
}

/** Why the turn must not go on to its reboot. */
export function objectionToReboot(turn: Turn, checkpoint: Checkpoint): Abort | undefined {
  const { status, obstacles, state, now } = checkpoint;
  const { need } = status;
  if (!need) return interrupted("The node no longer needs a reboot.");
  if (need.targetVersion && need.targetVersion !== turn.targetVersion) {
    // The canary, `after` and the halts were checked for what the slot was granted for.
    return interrupted(`${need.targetVersion} was staged after the slot was granted, so the node asks again.`);
  }
  const [blocker] = [
    ...pauseBlockers(state, turn.policy),
    ...haltBlockers(state, turn.policy, turn.os, { ...need, targetVersion: turn.targetVersion }),
    ...closedWindows(turn, checkpoint),
    ...obstacles.filter(({ code }) => code === "Inhibited" || code === "RivalActive"),
    ...(obeysWindows(turn, checkpoint) && !hasDelayRunOut(status, turn.policySpec, now)
      ? workloadWindows(turn.drain?.windows, turn, now)
      : []),
  ];
  return blocker && interrupted(sentenceOf(blocker));
}

/** Why the turn must not evict: all of the above, and the holds, which the cordon has now made final. */
export function objectionToEviction(
  turn: Turn,
  checkpoint: Checkpoint,
  node: Node,
  rules: WorkloadRules,
): Abort | undefined {
  const { status, obstacles, lifted, now } = checkpoint;
  const hold = node.metadata.annotations?.[HOLD];
  const [blocker] = [
    ...obstacles,
    ...(hold !== undefined && !lifted.includes("holds") ? [holdBlocker(node.metadata.name, hold)] : []),
  ];
  const objection = objectionToReboot(turn, checkpoint) ?? (blocker && interrupted(sentenceOf(blocker)));
  if (objection || hasDelayRunOut(status, turn.policySpec, now)) return objection;
  const ignored: Overridable[] = obeysWindows(turn, checkpoint) ? lifted : [...lifted, "windows"];
  const [wish] = workloadBlockers(rules, compileSchedule(turn.policySpec).windows, ignored, now);
  return wish && interrupted(sentenceOf(wish));
}

export function closedWindows(turn: Turn, { lifted, now }: Pick<Checkpoint, "lifted" | "now">): Blocker[] {
  const closedAt = (time: number): Blocker[] =>
    scheduleBlockers(compileSchedule(turn.policySpec), turn.policy, lifted, time);
  // An offer made in time may have been accepted too late.
  const mayFinish = turn.policySpec.windowOverrunPolicy === "Finish" && closedAt(startedAt(turn)).length === 0;
  return mayFinish ? [] : closedAt(now);
}

function obeysWindows({ policySpec }: Turn, { lifted }: Checkpoint): boolean {
  return policySpec.windowOverrunPolicy === "Abort" && !lifted.includes("windows");
}

function workloadWindows(windows: WorkloadWindow[] = [], { policySpec }: Turn, now: number): Blocker[] {
  return windowBlockers(windows, compileSchedule(policySpec).windows, now);
}

function interrupted(message: string): Abort {
  return { cause: "Interrupted", message };
}
