import type { PodInfo } from "../cluster/pod.ts";
import { quantityText } from "../cluster/quantity.ts";
import type { Bar, Clash, Filters } from "./filters.ts";
import { emptyHost, HOSTNAME, isPassing, type SchedulerNode } from "./host.ts";

export type Rule = Bar | Clash | "OnlyNode" | "Cordon" | "Gate" | "VolumeLimit";

/** The texts name only what is the pod's own, so they stay the same while other nodes come and go. */
export interface NoFit {
  kind: "Pinned" | "Rules" | "Resources" | "Preempts";
  /** It completes "Pod ns/name has no other node: ...", and has no full stop. */
  lack: string;
  fix: string;
  rule?: Rule;
  helpedByNewNode: boolean;
}

/** Of the reasons that different nodes give, the one that is told comes first. */
const BARS: Bar[] = ["Size", "Taint", "Volume", "Selector"];
const CLASHES: Clash[] = ["ExclusiveClaim", "AntiAffinity", "HostPort", "Spread", "Affinity"];
const ENOUGH_CLASHES = 32;

/** Why no node passes. */
export function explainNoFit(filters: Filters): NoFit {
  const { pod, room } = filters;
  const reasonOf = (host: SchedulerNode): Rule | undefined =>
    filters.barOn(host) ?? (filters.admits(host) ? filters.clashOn(host) : "Cordon");
  for (const original of filters.contenders) {
    const host = room.current(original);
    if (host.name === pod.node || reasonOf(host)) continue;
    const isFull = (filters.lackOn(host) ?? "") in pod.shape.requests;
    return noFit("Resources", isFull ? undefined : "VolumeLimit", filters, host);
  }
  const reasons = new Set<Rule | undefined>();
  let clashes = 0;
  for (const host of filters.pool.hosts) {
    const reason = host.name === pod.node ? undefined : reasonOf(room.current(host));
    reasons.add(reason);
    if (CLASHES.some((clash) => clash === reason) && ++clashes >= ENOUGH_CLASHES) break;
  }
  const clash = [...CLASHES, "Cordon" as const].find((rule) => reasons.has(rule));
  if (clash) return noFit("Rules", clash, filters);
  const others = (hosts: readonly SchedulerNode[]): boolean => hosts.some(({ name }) => name !== pod.node);
  const { pool } = room.index;
  if (others(pool.hosts)) reasons.add(others(pool.meeting(pod.shape.nodeRule).hosts) ? "Volume" : "Selector");
  return noFit("Pinned", BARS.find((rule) => reasons.has(rule)) ?? "OnlyNode", filters);
}

/** `model` is a node that would do if it had room. */
export function noFit(kind: NoFit["kind"], rule: Rule | undefined, filters: Filters, model?: SchedulerNode): NoFit {
  const { pod, room } = filters;
  const helpedByNewNode = [model, room.host(pod.node)].some((host) => {
    const twin = host && twinOf(host);
    return twin && !filters.barOn(twin) && !filters.clashOn(twin);
  });
  const [lack, fix] = kind === "Preempts" ? preemptionWords(pod) : wordsFor(rule, pod);
  return { kind, lack, fix, rule, helpedByNewNode };
}

export function gated(gate: string): NoFit {
  const lack = `the scheduling gate ${gate} holds its workload's new pods`;
  return {
    kind: "Resources",
    lack,
    fix: "Make room in the queue that sets the gate.",
    rule: "Gate",
    helpedByNewNode: false,
  };
}

/** The node that an autoscaler would add to this one's group. */
function twinOf({ labels, taints, allocatable }: SchedulerNode): SchedulerNode {
  const name = "(new)";
  // Some CSI drivers name the node in a topology label of their own.
  const renamed = Object.entries(labels).map(([key, value]) => [key, value === labels[HOSTNAME] ? name : value]);
  const lasting = taints.filter((taint) => !isPassing(taint));
  return { ...emptyHost(name), labels: Object.fromEntries(renamed), taints: lasting, allocatable };
}

function preemptionWords(pod: PodInfo): [lack: string, fix: string] {
  return [
    `it would get ${requestsText(pod)} only by preempting other pods`,
    "Add a node or free some room, or give its PriorityClass preemptionPolicy: Never.",
  ];
}

function wordsFor(rule: Rule | undefined, pod: PodInfo): [lack: string, fix: string] {
  const { hostPorts = [], spreads = [], claims = [], antiAffinity } = pod.shape;
  const claim = `claim ${claims.join(" or ")}`;
  switch (rule) {
    case "OnlyNode":
      return ["the cluster has only one", "Add a node."];
    case "Selector":
      return ["none matches its node selector and affinity", "Widen them, or add a node that matches."];
    case "Volume":
      return [
        `none can reach the volume of its ${claim}`,
        "Use storage that another node can reach, or run more replicas.",
      ];
    case "Taint":
      return [
        "each that it could use has a taint that it does not tolerate",
        "Add a toleration, or a node without the taint.",
      ];
    case "Size":
      return [`none is large enough for ${requestsText(pod)}`, "Add a node that is, or lower its requests."];
    case "Cordon":
      return ["each that could run it is cordoned or not well", "Bring one of them back, or add a node."];
    case "ExclusiveClaim":
      return [`its ${claim} is ReadWriteOncePod and in use`, "Give each pod a claim of its own."];
    case "HostPort":
      return [
        `its host port ${hostPorts.map(({ port }) => port).join(" or ")} is taken on each`,
        "Add a node, or do without the host port.",
      ];
    case "AntiAffinity":
      return [
        `${antiAffinity ? "required" : "other pods' required"} anti-affinity keeps it off each`,
        "Add a node that the anti-affinity allows, or make it preferred.",
      ];
    case "Affinity":
      return [
        "none is near the pods that its affinity requires",
        "Run those pods on another node too, or make the affinity preferred.",
      ];
    case "Spread":
      return [
        `its topology spread over ${spreads.map(({ topologyKey }) => topologyKey).join(" and ")} allows none`,
        spreads.every(({ tolerations }) => tolerations)
          ? "Raise the constraint's maxSkew, or set whenUnsatisfiable: ScheduleAnyway."
          : "Set nodeTaintsPolicy: Honor on the constraint, so that a cordoned node does not count.",
      ];
    case "VolumeLimit":
      return [`none has room for ${requestsText(pod)} and can attach its volumes`, "Add a node."];
    default:
      return [`none has room for ${requestsText(pod)}`, "Add a node, free some room, or lower its requests."];
  }
}

function requestsText({ shape }: PodInfo): string {
  const amounts = Object.entries(shape.requests).filter(([name]) => name !== "pods");
  const text = amounts.map(([name, amount]) => `${name} ${quantityText(name, amount)}`).join(", ");
  return text ? `its requests (${text})` : "a place for one more pod";
}
