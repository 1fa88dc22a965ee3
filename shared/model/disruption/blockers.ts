import { because, type Cause } from "../../api/causes.ts";
import type { SurgeFailure } from "../../api/drain-record.ts";
import { SURGE } from "../../api/names.ts";
import type { Blocker } from "../../api/reasons.ts";
import { keyOf } from "../../kube/objects.ts";
import { ensure } from "../../maps.ts";
import { plainClause, plainText } from "../../text.ts";
import type { PodGroup, Workload } from "../cluster/cluster.ts";
import type { PodInfo } from "../cluster/pod.ts";
import type { NoFit } from "../placement/no-fit.ts";
import type { Shortage } from "./allowance.ts";
import type { Census } from "./census.ts";
import type { Move } from "./moves.ts";
import { type Hindrance, missingMembersOf } from "./recreation.ts";
import type { Scene, Share } from "./scene.ts";

/** The model's reasons in words. None changes when another node moves, or a rollout would rewrite every status. */

const MOST_NAMED = 3;
const OVERRIDE = "To go anyway: rota request NODE --ignore workloads";
const WAIT = "Wait for a turn to end.";

/** A pass asks for them on each of a group's nodes. */
const named = new WeakMap<PodGroup, { subject: string; title: string }>();

function namesOf(group: PodGroup): { subject: string; title: string } {
  return ensure(named, group, () => {
    const [kind, key] = "pdb" in group ? ["PDB", group.pdb.key] : [group.ref.kind, keyOf(group.ref)];
    return { subject: plainText(`${kind.toLowerCase()}/${key}`, 400), title: plainText(`${kind} ${key}`, 400) };
  });
}

/** Such as "statefulset/shop/db". */
export function groupSubjectOf(group: PodGroup): string {
  return namesOf(group).subject;
}

export function groupTitleOf(group: PodGroup): string {
  return namesOf(group).title;
}

function blocker(cause: Cause, subject: string, message: string, unblockedBy: string): Blocker {
  return { subject, message, unblockedBy, ...because(cause) };
}

/** Every node that runs one of a workload's pods is told the same. */
const worded = new WeakMap<Census, Map<string, Blocker>>();

export function shortageBlocker({ share, kind, move }: Shortage, scene: Scene): Blocker {
  if (kind === "NoPlace") return noPlaceBlocker(move, share);
  const known = ensure(worded, share.census, () => new Map<string, Blocker>());
  return ensure(known, kind + share.floor, () => floorBlocker(share, kind, scene));
}

function floorBlocker(share: Share, kind: "InTurn" | "Down", scene: Scene): Blocker {
  const { group, census, floor } = share;
  const [subject, title] = [groupSubjectOf(group), groupTitleOf(group)];
  const isSet = !("pdb" in group) && group.info?.members !== undefined;
  if (kind === "InTurn" && "pdb" in group)
    return blocker("PdbInUse", subject, `${title} allows no more disruptions beside the turns that are running.`, WAIT);

  const problem = `${title} cannot spare this node's ${isSet ? "pod" : "pods"}`;
  const rule = `Its floor is ${floor} Ready of ${census.wanted}.`;
  if (kind === "InTurn") {
    const why =
      census.turns.size > 0
        ? "beside the turns that are running"
        : "until its pods have been Ready for minReadySeconds";
    return blocker(
      isSet ? "MemberInTurn" : "PodsInTurn",
      subject,
      `${problem} ${why}. ${rule}`,
      census.turns.size > 0 ? WAIT : "Wait.",
    );
  }
  const [first] = absencesOf(share, scene);
  const remedy = `Bring ${first?.name ?? "its pods"} back.${"pdb" in group ? "" : ` A PDB would set another floor. ${OVERRIDE}`}`;
  return blocker(
    isSet ? "MemberDown" : "PodsDown",
    subject,
    `${problem}: ${describeAbsences(share, scene)}. ${rule}`,
    remedy,
  );
}

export interface Absence {
  name: string;
  state: string;
  node?: string;
}

/** The pods that are gone for good, as far as they have names. */
export function absencesOf({ group, census }: Share, scene: Scene): Absence[] {
  const missing =
    !("pdb" in group) && group.info && census.missing > 0 ? missingMembersOf(group, group.info, scene) : [];
  return [
    ...census.down.map(({ name, node }) => ({ name, node, state: "unready" })),
    ...census.stuck.map(({ name, node, ready }) => ({ name, node, state: ready ? "on a node in a turn" : "unready" })),
    ...missing.map((name) => ({ name, state: "missing" })),
  ].sort((a, b) => a.name.length - b.name.length || (a.name < b.name ? -1 : 1));
}

/** Such as "db-1 is unready, db-2 is missing". */
export function describeAbsences(share: Share, scene: Scene): string {
  const { down, stuck, missing } = share.census;
  const shown = absencesOf(share, scene).slice(0, MOST_NAMED);
  const more = down.length + stuck.length + missing - shown.length;
  if (shown.length === 0)
    return more > 0 ? `${more} ${more === 1 ? "is" : "are"} missing` : "a stalled turn has its room";
  return shown.map(({ name, state }) => `${name} is ${state}`).join(", ") + (more > 0 ? `, and ${more} more` : "");
}

export function noFitOf({ fit, futileSurge }: Move): NoFit | undefined {
  return [fit, futileSurge].find((each): each is NoFit => each !== undefined && "lack" in each);
}

function noPlaceBlocker(move: Move, { group, floor, census }: Share): Blocker {
  const { pod } = move;
  const { lack, fix } = noFitOf(move) ?? ownLackOf(move);
  const rule = `${groupTitleOf(group)} cannot do without it: its floor is ${floor} Ready of ${census.wanted}.`;
  const otherwise = "pdb" in group ? "Or let the PDB allow more." : OVERRIDE;
  return blocker("NoRoom", `pod/${keyOf(pod)}`, `${lackOf(move, lack)} ${rule}`, `${fix} ${otherwise}`);
}

/** For a pod that placement has not been asked about. */
function ownLackOf({ way }: Move): Pick<NoFit, "lack" | "fix"> {
  return way === "Last"
    ? { lack: "it can run only here", fix: "Spread its pods over more nodes." }
    : { lack: "no replacement can come first", fix: "Add a replica." };
}

export function lackOf({ pod, fit }: Move, lack: string): string {
  return `Pod ${keyOf(pod)} has no other node${fit && !("lack" in fit) ? " while it still runs" : ""}: ${lack}.`;
}

export function roomBlocker(cause: "WouldPreempt" | "AwaitingCapacity" | "NoRoomOnReturn", move: Move): Blocker {
  const { lack = "", fix = "" } = noFitOf(move) ?? ownLackOf(move);
  const [sequel, remedy] = {
    WouldPreempt: ["", `${fix} ${OVERRIDE}`],
    AwaitingCapacity: [
      " Rota is asking for spare capacity.",
      `${fix} Otherwise the node goes after drain.surge.noRoomTimeout.`,
    ],
    NoRoomOnReturn: [
      " Pods that are Pending would take its room here before it is back.",
      `Find room for those pods. ${OVERRIDE}`,
    ],
  }[cause] as [string, string];
  return blocker(cause, `pod/${keyOf(move.pod)}`, lackOf(move, lack) + sequel, remedy);
}

export const ROOM_IN_USE: Blocker = blocker(
  "RoomInUse",
  "room",
  "This node's pods have no room beside the turns that are running.",
  WAIT,
);

export function hindranceBlocker(pod: PodInfo, workload: Workload, hindrance: Hindrance): Blocker {
  if (hindrance.kind === "LowerMemberInTurn") return orderBlocker(workload);
  const problem = `${groupTitleOf(workload)} could not make pod ${pod.name} again`;
  const [why, remedy] =
    hindrance.kind === "Refused"
      ? [
          `its new pods are refused: ${plainClause(hindrance.message, 400)}`,
          "Mend the workload, or the rule that refuses it.",
        ]
      : [`it is OrderedReady, and ${hindrance.member} is down`, `Bring ${hindrance.member} back.`];
  return blocker("CannotRecreate", groupSubjectOf(workload), `${problem}: ${why}.`, remedy);
}

export function orderBlocker(set: Workload): Blocker {
  const message = `${groupTitleOf(set)} is OrderedReady, and another turn is taking one of its pods.`;
  return blocker("MemberInTurn", groupSubjectOf(set), message, WAIT);
}

export function unreadBlocker(workload: Workload): Blocker {
  const message = `Rota has not yet read how many pods ${groupTitleOf(workload)} wants${workload.problem ? `: ${workload.problem}` : ""}.`;
  const remedy = workload.problem ? `Mend that. ${OVERRIDE}` : "Wait. If this stays, run: rota doctor";
  return blocker("WorkloadUnread", groupSubjectOf(workload), message, remedy);
}

const OUTCOMES: Record<SurgeFailure["failure"], string> = {
  NotReady: "did not get Ready",
  NoRoom: "found no room",
  Refused: "was refused",
};

export function describeSurgeFailure(failure: SurgeFailure): string {
  const { kind = "Deployment", message } = failure;
  return `The replacement for this node's pod of ${plainText(kind)} ${keyOf(failure)} ${OUTCOMES[failure.failure]}: ${plainClause(message, 400)}.`;
}

export function surgeHoldBlocker(failure: SurgeFailure, workload: Workload): Blocker {
  const optOut = failure.kind ? "" : `, or give its pods ${SURGE}: "false" if one cannot get Ready beside its twin`;
  const remedy = `Mend the ${plainText(workload.ref.kind)}${optOut}. To evict it anyway: rota request NODE --ignore workloads`;
  return blocker(
    "ReplacementNotReady",
    groupSubjectOf(workload),
    `${describeSurgeFailure(failure)} The working pod stays.`,
    remedy,
  );
}
