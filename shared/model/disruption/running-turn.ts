import { hash } from "node:crypto";
import type { DrainRecord } from "../../api/drain-record.ts";
import type { Turn } from "../../api/node-reboot.ts";
import type { TurnPhase } from "../../api/phases.ts";
import type { Grant, Slot, Terms } from "../../api/slot.ts";
import { silenceDeadline } from "../../api/turn.ts";
import { keyOf } from "../../kube/objects.ts";
import { parseDuration, SECOND } from "../../time/duration.ts";
import { workloadKeyOf } from "../cluster/workload.ts";

/** A turn that holds a slot, as it bears on workloads. */
export interface RunningTurn {
  node: string;
  /** `Leaving` until the reboot may have been called for, then `Away` until the uncordon. */
  stage: "Leaving" | "Away" | "Back" | "Aborted";
  /** It is stalled or in maintenance, so what it took may be gone for long. */
  isStuck: boolean;
  startedAt: number;
  /** A pod on its node that was Ready before this time may only look so. */
  backSince: number;
  /** Unset for a turn that an earlier release granted. */
  terms?: Terms;
  /** Those over its node's pods at the grant, as "namespace/name". */
  pdbs?: readonly string[];
  /** Every pod that its drain is to remove, Ready or not. */
  targets: DrainRecord["targets"];
  /** By workload, those of them that it has to bring back. */
  drained: ReadonlyMap<string, Drained>;
  /** Set for a maintenance, which soaks only when a person is done: how long a moved member has to be Ready instead. */
  catchUp?: number;
}

export interface Drained {
  /** The UIDs of the pods that were Ready, by name. */
  pods: ReadonlyMap<string, string>;
  /** The workload's Ready pods in the whole cluster before the turn. */
  readyBefore: number;
}

const STAGES: Record<TurnPhase, RunningTurn["stage"]> = {
  BeforeReboot: "Leaving",
  Draining: "Leaving",
  AfterDrain: "Leaving",
  Rebooting: "Away",
  Maintenance: "Away",
  AfterReboot: "Away",
  AfterUncordon: "Back",
  Soaking: "Back",
  Aborting: "Aborted",
};

/** How a grant names a pod, a workload or a PDB. Their own names could take more room than a slot has. */
export function tagOf(key: string): string {
  return hash("sha256", key, "base64url").slice(0, 8);
}

export function runningTurnsOf(slots: readonly Slot[], now: number): RunningTurn[] {
  return slots.flatMap((slot) => {
    const isSilent = slot.state === "Accepted" && (slot.unreadable !== undefined || now >= silenceDeadline(slot));
    return slot.holder ? runningTurnOf(slot.holder, slot.grant, slot.turn, isSilent) : [];
  });
}

export function runningTurnOf(
  node: string,
  grant: (Pick<Grant, "at" | "terms"> & Partial<Pick<Grant, "pdbs">>) | undefined,
  turn: Pick<Turn, "phase" | "timeline" | "stalled" | "maintenance" | "policySpec" | "baseline" | "drain"> | undefined,
  isSilent = false,
): RunningTurn {
  const back = turn?.timeline.findLast(({ phase }) => phase === "AfterReboot");
  return {
    node,
    stage: STAGES[turn?.phase ?? "BeforeReboot"],
    isStuck: isSilent || turn?.stalled === true || turn?.phase === "Maintenance",
    startedAt: wholeSecondOf(turn?.timeline[0]?.at ?? grant?.at),
    backSince: wholeSecondOf(back?.at),
    terms: grant?.terms,
    pdbs: grant?.pdbs,
    targets: turn?.drain?.targets ?? [],
    drained: drainedBy(turn),
    catchUp: turn?.maintenance === undefined ? undefined : parseDuration(turn.policySpec.soak.minDuration),
  };
}

/** As a pod's times are. */
function wholeSecondOf(time: string | undefined): number {
  return Math.floor((Date.parse(time ?? "") || 0) / SECOND) * SECOND;
}

function drainedBy(turn: Pick<Turn, "baseline" | "drain"> | undefined): Map<string, Drained> {
  const drained = new Map<string, Drained>();
  const uids = new Map(turn?.drain?.targets.map(({ name, uid }) => [name, uid]));
  for (const workload of uids.size > 0 ? (turn?.baseline?.workloads ?? []) : []) {
    const targetsAmong = (names: readonly string[] = []): Map<string, string> =>
      new Map(
        names.flatMap((name) => {
          const uid = uids.get(keyOf({ namespace: workload.namespace, name }));
          return uid ? [[name, uid] as const] : [];
        }),
      );
    const pods = targetsAmong(workload.pods);
    if (pods.size + targetsAmong(workload.unready).size > 0)
      drained.set(workloadKeyOf(workload), { pods, readyBefore: workload.ready });
  }
  return drained;
}
