import type { Excuse, OwnerAsItWas, RecordedWorkload, Resident } from "../../../shared/api/soak-record.ts";
import { keyOf, type Node } from "../../../shared/kube/objects.ts";
import { DaemonSets, Pods } from "../../../shared/kube/resources.ts";
import { groupBy } from "../../../shared/maps.ts";
import { asAdopted } from "../../../shared/model/cluster/pod.ts";
import { workloadKeyOf } from "../../../shared/model/cluster/workload.ts";
import { NEVER } from "../../../shared/time/alarm.ts";
import { parseDuration } from "../../../shared/time/duration.ts";
import { timeOf } from "../../facts/clock-steps.ts";
import type { Facts } from "../../facts/facts.ts";
import { type Answers, type Ask, type Inquiry, inquiryKey, type Owner } from "../../facts/inquiries.ts";
import { isLasting, type PodHealth, podHealthsOf } from "../../facts/pod-health.ts";
import { type Decision, does, phaseStart } from "../decision.ts";
import { drainOf, type Running } from "../record/state.ts";

/** Owners and other nodes are not watched, so while they matter they are read this often. */
export const LOOK_UP_INTERVAL = 3_000;
const USELESS_AFTER = 15_000;
const BRIEF = 30_000;

/** All that one look at a turn's node and pods goes by. */
export interface SoakView {
  turn: Running;
  node: Node;
  now: number;
  /** How long the turn has been in its phase. */
  elapsed: number;
  /** When the agent came up on this boot, or 0 before the reboot. */
  backAt: number;
  minDuration: number;
  timeout: number;
  /** A failure that is shorter than this says nothing. */
  brief: number;
  subjects: Subject[];
  /** The drain's targets, as "namespace/name", that are still on the node, if only to terminate. */
  lingering: ReadonlySet<string>;
  /** Its status is from before the reboot. */
  isStale(pod: PodHealth): boolean;
  ask: Ask;
}

/** A workload, a DaemonSet or a static pod, as the turn recorded it. */
export interface Subject {
  /** As `Deployment shop/web`. */
  title: string;
  /** A static pod stands for itself, with no UID. */
  owner: Owner;
  was: OwnerAsItWas;
  /** The pods that are known of it. Of a resident, only those on this node. */
  pods: readonly PodHealth[];
  workload?: RecordedWorkload;
  resident?: Resident;
}

export interface Trouble {
  message: string;
  subject?: Subject;
  pod?: PodHealth;
  /** A pod is starting for reasons of its own. The soak cannot end meanwhile, but does not start again. */
  isChurn?: boolean;
}

/** The answer to one of the soak's two questions. With no troubles it is yes. */
export interface Health {
  troubles: Trouble[];
  /** The pods that are not back, and are not this turn's to wait for. */
  excuses: (Pick<Excuse, "reason" | "message"> & { subject: Subject; pod: string })[];
  /** The pods that count, and are up. */
  standing: PodHealth[];
}

type Assessment<T> =
  | { first: Decision; finding?: undefined; view?: undefined; hasAsked?: undefined }
  | { first?: undefined; finding: T; view: SoakView; hasAsked: boolean };

/** Judges the recorded pods, or says what has to be read `first`: the pods themselves, and then what `judge` asks. */
export function assess<T>(turn: Running, facts: Facts, now: number, judge: (view: SoakView) => T): Assessment<T> {
  const { workloads, answers, node, pods, fresh, clockSteps } = facts;
  if (turn.baseline?.workloads.length && !workloads.watches.has("Successors"))
    return { first: does(turn, { kind: "Read", reads: ["Successors"] }) };
  const asked = new Map<string, Inquiry>();
  const ask: Ask = (kind, about) => {
    const inquiry = { kind, about } as Inquiry;
    asked.set(inquiryKey(inquiry), inquiry);
    return answers.get(inquiryKey(inquiry))?.value as Answers[typeof kind] | undefined;
  };
  const stale = new Set("newBootId" in turn ? turn.baseline?.incarnations : []);
  const targets = new Set(drainOf(turn)?.targets.map(({ uid }) => uid));
  const back = turn.timeline.findLast(({ phase }) => phase === "AfterReboot");
  const timeout = parseDuration(turn.policySpec.soak.timeout);
  const view: SoakView = {
    turn,
    node,
    now,
    elapsed: now - phaseStart(turn, facts),
    backAt: back ? timeOf(clockSteps, back.at) : 0,
    minDuration: parseDuration(turn.policySpec.soak.minDuration),
    timeout,
    brief: Math.min(BRIEF, timeout / 2),
    subjects: subjectsOf(turn, facts),
    lingering: new Set(pods.flatMap(({ metadata }) => (targets.has(metadata.uid) ? keyOf(metadata) : []))),
    // An earlier release recorded the incarnation.
    isStale: ({ run, incarnation }) => stale.has(run) || stale.has(incarnation),
    ask,
  };
  const finding = judge(view);
  // What has just been read is used first, or a slow API server would never let the turn move. Siblings are many.
  const maxAgeOf = ({ kind }: Inquiry): number =>
    fresh.size > 0 || kind === "Siblings" ? USELESS_AFTER : LOOK_UP_INTERVAL - 100;
  const inquiries = [...asked].flatMap(([key, it]) => ((answers.get(key)?.age ?? NEVER) >= maxAgeOf(it) ? it : []));
  if (inquiries.length > 0) return { first: does(turn, { kind: "LookUpOwners", inquiries }) };
  return { finding, view, hasAsked: asked.size > 0 };
}

/** Pods are matched to owners by name, so deleting an owner and adopting its pods anew changes nothing. */
function subjectsOf({ baseline }: Running, facts: Facts): Subject[] {
  const { residents = [], workloads = [] } = baseline ?? {};
  const ownerOfPod = new Map(
    workloads.flatMap((it) => it.pods.map((name) => [keyOf({ ...it, name }), workloadKeyOf(it)])),
  );
  const lasting = facts.workloads.pods.filter(isLasting);
  const podsOf = groupBy(lasting, (pod) => ownerOfPod.get(keyOf(pod)) ?? asAdopted(pod, lasting).workload);
  const staying = podHealthsOf(facts.pods).filter(({ role }) => role !== "Workload");
  const titled = (owner: Owner): Pick<Subject, "owner" | "title"> => ({
    owner,
    title: `${owner.kind} ${keyOf(owner)}`,
  });
  return [
    ...residents.map((resident) => {
      const { daemonSet, namespace, name } = resident;
      const { apiVersion, kind } = daemonSet ? DaemonSets : Pods;
      const owner = { apiVersion, kind, namespace, ...(daemonSet ?? { name, uid: "" }) };
      const isIts = (pod: PodHealth): boolean => keyOf({ ...pod, ...(daemonSet && pod.owner) }) === keyOf(owner);
      return { ...titled(owner), was: resident, resident, pods: staying.filter(isIts) };
    }),
    ...workloads.map((workload) => {
      const { apiVersion, kind, namespace, name, uid } = workload;
      const pods = podsOf.get(workloadKeyOf(workload)) ?? [];
      return { ...titled({ apiVersion, kind, namespace, name, uid }), was: workload, workload, pods };
    }),
  ];
}

export function isUp(pod: PodHealth, view: SoakView): boolean {
  return pod.ready && !view.isStale(pod);
}

export function isHere(pod: PodHealth, { node }: SoakView): boolean {
  return pod.node === node.metadata.name;
}

/** Whether it has had twice its usual time to start. Just after a boot, pods crash while they wait for each other. */
export function isOverdue(pod: PodHealth, { was }: Subject, view: SoakView): boolean {
  if (pod.ready || !pod.node) return false;
  if (pod.isCrashLooping && !isHere(pod, view)) return true;
  const since = Math.max(pod.since, pod.runningSince ?? 0, isHere(pod, view) ? view.backAt : 0);
  return view.now - since >= 2 * (was.startsIn ?? view.timeout / 4) + view.brief;
}

/** "is not Ready on node b: …", with what the scheduler or the container says. */
export function podStateOf(pod: PodHealth, view: SoakView): string {
  if (view.isStale(pod)) return "is not Ready on this boot";
  const complaint = pod.complaint ? `: ${pod.complaint}` : "";
  return `${pod.node ? `is not Ready on node ${pod.node}` : "is Pending, with no node"}${complaint}`;
}

export function podTitle({ title, owner }: Subject, name: string): string {
  return owner.uid ? `Pod ${keyOf({ ...owner, name })} of ${title}` : `Static pod ${keyOf(owner)}`;
}
