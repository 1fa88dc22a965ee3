import { CAUSES, type Cause, type WaitCode } from "./causes.ts";

/** The first release stored no `cause`, so only the subject tells a code's causes apart. */
const CAUSES_BY_SUBJECT: Partial<Record<WaitCode, [subject: RegExp, cause: Cause][]>> = {
  Halted: [
    [/^node\//, "NeedNotCleared"],
    [/^policy\//, "PolicyHalted"],
  ],
  OutsideWindow: [[/^(pod|namespace)\//, "WorkloadWindow"]],
  Held: [
    [/^pod\//, "PodHold"],
    [/^namespace\//, "MalformedAnnotation"],
    [/^annotation\//, "FluoPaused"],
    [/^label\//, "NodeIgnored"],
    [/^source\//, "SourceUnreadable"],
    [/^joining$/, "NodeJoining"],
    [/^removal$/, "NodeLeaving"],
    [/^coordinator$/, "GrantRefused"],
  ],
  NoBudget: [
    [/^node\//, "NodesDown"],
    [/^(policy\/[^/]+|cluster)\/limit$/, "ZeroBudget"],
    [/^pdb\//, "PdbInUse"],
    [/^cluster$/, "ClusterBudgetInUse"],
    [/^control-plane$/, "ControlPlaneInTurn"],
    [/^queue$/, "LongerWaitFirst"],
  ],
  OtherTopology: [
    [/^node\//, "OtherZoneDown"],
    [/^label\//, "TopologyLabelMissing"],
  ],
  Gate: [[/^gates$/, "GatesPending"]],
  DrainBlocked: [[/^pod\//, "UnmanagedPod"]],
  Inhibited: [[/^logind$/, "LogindUnreachable"]],
  RivalActive: [[/^locksmithd$/, "RivalOnHost"]],
  BackOff: [[/^agent$/, "OfferMissed"]],
};

/** A cause that is missing, or that only a newer Rota knows, becomes the nearest one of the same code. */
export function withCause<T extends { code: WaitCode; subject: string; cause?: string }>(
  reason: T,
): T & { cause: Cause } {
  const { code, subject, cause } = reason;
  if (cause !== undefined && Object.hasOwn(CAUSES, cause)) return reason as T & { cause: Cause };
  const bySubject = CAUSES_BY_SUBJECT[code]?.find(([pattern]) => pattern.test(subject))?.[1];
  const byCode = (Object.keys(CAUSES) as Cause[]).find((each) => CAUSES[each].code === code);
  return { ...reason, cause: bySubject ?? byCode ?? "NodeHold" };
}
