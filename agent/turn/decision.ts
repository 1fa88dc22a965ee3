import type { Turn } from "../../shared/api/node-reboot.ts";
import type { Notice } from "../../shared/kube/events.ts";
import type { Pod } from "../../shared/kube/objects.ts";
import type { Detachment } from "../../shared/marks/detached.ts";
import type { Marks } from "../../shared/marks/node.ts";
import type { Asked } from "../../shared/marks/pod.ts";
import { plainText } from "../../shared/text.ts";
import { NEVER } from "../../shared/time/alarm.ts";
import { timeOf } from "../facts/clock-steps.ts";
import type { Facts, Read } from "../facts/facts.ts";
import type { Inquiry } from "../facts/inquiries.ts";
import { knowsFloors } from "../facts/workloads.ts";
import type { HookRun } from "../host/host.ts";
import type { Running, TurnState, Wait } from "./record/state.ts";

/** All that a turn can have done. One decision's effects do not depend on each other. */
export type Effect =
  | { kind: "Read"; reads: readonly Read[] }
  | { kind: "LookUpOwners"; inquiries: Inquiry[] }
  | { kind: "RenewSlot" | "FreeSlot"; record: Turn }
  | { kind: "MarkNode"; marks?: Marks }
  | { kind: "AskPods"; questions: { pod: Pod; asked?: Asked }[] }
  | { kind: "RunHook"; phase: Running["phase"]; phaseEntry: string; run: HookRun }
  | { kind: "Evict"; pods: Pod[] }
  | { kind: "Detach"; surges: { pod: Pod; detachment: Detachment }[] }
  | { kind: "UndoSurges"; pods: Pod[]; keepsReplaced: boolean }
  | { kind: "RecordEvent"; notice: Notice }
  | { kind: "StopHook" | "Reboot" | "PermitZincati" };

export interface Decision {
  /** It is stored before any effect is performed (G6). */
  turn: TurnState;
  effects: Effect[];
  /** When to decide again, unless an effect is performed or a fact changes first. 0 is at once. */
  wakeAt: number;
  /** The turn has cleaned up, and goes into the history. */
  isOver?: boolean;
}

/** What is read afresh just before a pod is evicted or detached (G8, G9). */
export const FLOORS: readonly Read[] = ["Pods", "Workloads"];
/** What is read afresh just before a step that does harm (G2, G3, G8). */
export const CHECKPOINT: readonly Read[] = ["Node", "Slot", "Stops", "Host", ...FLOORS];
export const MAX_DETAIL_LENGTH = 1000;

export function becomes(turn: TurnState, effects: Effect[] = []): Decision {
  return { turn, effects, wakeAt: 0 };
}

export function does(turn: TurnState, ...effects: Effect[]): Decision {
  return { turn, effects, wakeAt: NEVER };
}

export function waits(turn: TurnState, { waitingFor, detail, stalled }: Wait, wakeAt: number = NEVER): Decision {
  const wait = { waitingFor, detail: plainText(detail, MAX_DETAIL_LENGTH), stalled: stalled || undefined };
  return { turn: { ...turn, wait }, effects: [], wakeAt };
}

/** Undefined once all of them have just been read. */
export function readsFirst(turn: TurnState, facts: Facts, reads: readonly Read[]): Decision | undefined {
  return reads.every((read) => isFresh(read, facts)) ? undefined : does(turn, { kind: "Read", reads });
}

export function isFresh(read: Read, facts: Facts): boolean {
  return facts.fresh.has(read) && (read !== "Workloads" || knowsFloors(facts));
}

export function phaseStart({ timeline }: Pick<Running, "timeline">, { clockSteps }: Pick<Facts, "clockSteps">): number {
  return timeOf(clockSteps, timeline.at(-1)?.at ?? "");
}
