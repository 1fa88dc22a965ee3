import type { Excuse, OwnerAsItWas, Resident, Workload } from "../../shared/api/soak-record.ts";
import { keyOf, type Node } from "../../shared/kube/objects.ts";
import { DaemonSets, Pods } from "../../shared/kube/resources.ts";
import type { Ask, Owner } from "../facts/inquiries.ts";
import type { PodHealth } from "../facts/pod-health.ts";
import type { Running } from "./state.ts";

/** All that one look at a turn's pods goes by. */
export interface SoakView {
  turn: Running;
  node: Node;
  now: number;
  /** How long the turn has been in its phase. */
  elapsed: number;
  /** By the workload's UID, wherever they are. */
  podsOf: ReadonlyMap<string, readonly PodHealth[]>;
  ownPods: readonly PodHealth[];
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
  /** Unset for a resident. */
  workload?: Workload;
  /** The name that a resident had. */
  residentPod?: string;
}

export type ExcuseReason = Pick<Excuse, "reason" | "message" | "node">;

export function subjectsOf({ turn, podsOf, ownPods }: Pick<SoakView, "turn" | "podsOf" | "ownPods">): Subject[] {
  const { residents = [], workloads = [] } = turn.baseline ?? {};
  return [
    ...residents.map((resident) => residentSubject(resident, ownPods)),
    ...workloads.map((workload) => {
      const { apiVersion, kind, namespace, name, uid } = workload;
      const owner = { apiVersion, kind, namespace, name, uid };
      return { title: titleOf(owner), owner, was: workload, pods: podsOf.get(uid) ?? [], workload };
    }),
  ];
}

export function isUp(pod: PodHealth, view: SoakView): boolean {
  return pod.ready && !view.isStale(pod);
}

export function isHere(pod: PodHealth, { node }: SoakView): boolean {
  return pod.node === node.metadata.name;
}

/** "is not Ready on node b: …", with what the scheduler or the container says. */
export function stateOf(pod: PodHealth, view: SoakView): string {
  const isOldNews = view.isStale(pod);
  const where = isOldNews ? "on this boot" : `on node ${pod.node}`;
  const complaint = pod.complaint && !isOldNews ? `: ${pod.complaint}` : "";
  return `${pod.node ? `is not Ready ${where}` : "is Pending, with no node"}${complaint}`;
}

export function podTitle({ title, owner }: Subject, name: string): string {
  return owner.uid ? `Pod ${keyOf({ ...owner, name })} of ${title}` : `Static pod ${keyOf(owner)}`;
}

function residentSubject(resident: Resident, ownPods: readonly PodHealth[]): Subject {
  const { daemonSet, namespace, name } = resident;
  const { apiVersion, kind } = daemonSet ? DaemonSets : Pods;
  const owner = { apiVersion, kind, namespace, ...(daemonSet ?? { name, uid: "" }) };
  const pods = ownPods.filter(
    (pod) => pod.namespace === namespace && (daemonSet ? pod.owner?.name === daemonSet.name : pod.name === name),
  );
  return {
    title: titleOf(owner),
    owner,
    was: resident,
    residentPod: name,
    pods: pods.filter(({ role }) => role !== "Workload"),
  };
}

function titleOf(owner: Owner): string {
  return `${owner.kind} ${keyOf(owner)}`;
}
