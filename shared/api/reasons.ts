import { iso } from "../time/clock.ts";
import { CAUSES, type Cause, type WaitCode } from "./causes.ts";
import type { Condition } from "./condition.ts";

export { WAIT_CODES, type WaitCode } from "./causes.ts";

/** A reason to wait (G7). Status, Events, metrics and the command line all render this value. */
export interface Blocker {
  code: WaitCode;
  cause: Cause;
  /** The object behind it, such as "pod/db/backup-7". */
  subject: string;
  message: string;
  unblockedBy: string;
  /** When it ends by itself, if that is known. */
  until?: string;
}

export type WaitReason = Blocker & { since: string };

/** Its wording may have changed. */
export function isSameReason(a: Blocker, b: Blocker): boolean {
  return a.cause === b.cause && a.subject === b.subject;
}

/** Whether it only says that it is other nodes' turn. Such reasons come and go each time a node moves. */
export function isQueueing({ cause }: Pick<Blocker, "cause">): boolean {
  return CAUSES[cause].passes === "Queue";
}

export function withSince(blocker: Blocker, previous: readonly WaitReason[], now: number): WaitReason {
  const same = previous.find((reason) => isSameReason(reason, blocker));
  return { ...blocker, since: same?.since ?? iso(now) };
}

export function sentenceOf({ message, unblockedBy }: Pick<Blocker, "message" | "unblockedBy">): string {
  return `${message} ${unblockedBy}`;
}

export function withTransitionTime(
  condition: Omit<Condition, "lastTransitionTime">,
  previous: readonly Condition[] | undefined,
  now: number,
): Condition {
  const same = previous?.find(({ type, status }) => type === condition.type && status === condition.status);
  return { ...condition, lastTransitionTime: same?.lastTransitionTime ?? iso(now) };
}
