import { AFTER_UNCORDON_HOOKS, MIN_SOAK } from "../../shared/api/names.ts";
import { maxSoakOf } from "../../shared/api/policy.ts";
import type { Baseline, OwnerAsItWas, Resident, Workload } from "../../shared/api/soak-record.ts";
import { bytesOf } from "../../shared/json.ts";
import { keyOf, type Pod } from "../../shared/kube/objects.ts";
import { soakCutNotice } from "../../shared/rules/workload-notices.ts";
import { MINUTE, parseDuration } from "../../shared/time/duration.ts";
import type { Facts, OwnerFacts } from "../facts/facts.ts";
import { incarnationsOf, type PodHealth, podHealthsOf } from "../facts/pod-health.ts";
import { encode } from "./codec.ts";
import { type Effect, phaseStart } from "./decision.ts";
import { hookKeysOf, obeyedPods } from "./pod-hooks.ts";
import type { Running } from "./state.ts";
import { bystandersOf, hasNamedMembers, namesOf } from "./successors.ts";

/** A Lease's annotations hold 256 KiB. The rest is for the grant, and for what later phases add. */
const MAX_RECORD_KIB = 128;

/** A member that stopped being Ready this recently has probably only missed a probe. */
const JUST_NOW = 5 * MINUTE;

/** The record of the node's Ready pods, added to any that the turn already has. It needs the read `Owners`. */
export function baselineOf(turn: Running, facts: Facts): { baseline: Baseline; events: Effect[] } {
  const now = phaseStart(turn, facts);
  const { pods, owners = [], node } = facts;
  const obeyed = obeyedPods(pods, turn, facts);
  const hooked = new Set(
    obeyed.filter((pod) => hookKeysOf(pod, AFTER_UNCORDON_HOOKS).length > 0).map(({ metadata }) => metadata.uid),
  );
  const maxSoak = parseDuration(maxSoakOf(turn.policySpec));
  const minSoaks = new Map(obeyed.map((pod) => [pod.metadata.uid, Math.min(minSoakOf(pod), maxSoak)]));
  const longest = (uids: readonly string[]): number => Math.max(0, ...uids.map((uid) => minSoaks.get(uid) ?? 0));
  // After a reboot that came before any record was made, every pod here is taken to have been Ready.
  const isLate = turn.phase === "AfterReboot";
  const wasReady = ({ ready }: PodHealth): boolean => ready || isLate;
  const asItWas = (own: readonly PodHealth[], owner: Partial<OwnerFacts> = {}): OwnerAsItWas => ({
    generation: owner.generation,
    template: owner.template,
    readyTemplates: [...new Set(own.filter(wasReady).map(({ template }) => template))],
    startsIn: quickestStart([...own, ...(owner.everyPod ?? [])]),
    minSoak: longest(own.map(({ uid }) => uid)) || undefined,
  });

  const movable = owners.filter((owner) => owner.pods.some(({ role }) => role === "Workload"));
  const workloads = movable.flatMap((owner): Workload | [] => {
    const { everyPod = [], pods: all, ...identity } = owner;
    const own = all.filter(wasReady);
    const isShaky = (pod: PodHealth): boolean =>
      hasNamedMembers(owner) && !wasReady(pod) && pod.runningSince !== undefined && now - pod.since < JUST_NOW;
    const unready = all.filter(isShaky).map(({ name }) => name);
    const workload = {
      ...identity,
      ...asItWas(all, owner),
      ready: Math.max(owner.ready, own.length),
      pods: own.map(({ name }) => name),
      unready: unready.length > 0 ? unready : undefined,
      bystanders: bystandersOf([...all, ...everyPod], now),
      afterUncordonHooks: own.some(({ uid }) => hooked.has(uid)) || undefined,
    };
    return namesOf(workload).length > 0 || workload.minSoak ? workload : [];
  });
  const staying = podHealthsOf(pods).filter((pod) => wasReady(pod) && residentOf(pod));
  const residents = staying.flatMap((pod) => {
    const resident = residentOf(pod);
    const owner = owners.find(({ uid }) => uid === resident?.daemonSet?.uid);
    return resident ? { ...resident, ...asItWas([pod], owner) } : [];
  });
  const tied = new Set([...staying, ...movable.flatMap((owner) => owner.pods)].map(({ uid }) => uid));
  const baseline = merged(turn.baseline, {
    workloads,
    residents,
    incarnations: isLate ? [] : incarnationsOf(pods),
    minSoak: longest([...minSoaks.keys()]),
    podMinSoak: longest([...minSoaks.keys()].filter((uid) => !tied.has(uid))),
  });
  const events = obeyed
    .filter((pod) => minSoakOf(pod) > maxSoak)
    .map<Effect>(({ metadata }) => ({
      kind: "RecordEvent",
      notice: soakCutNotice(metadata, node.metadata.name, turn.policySpec, turn.id),
    }));
  return { baseline, events };
}

export function sizeProblem(turn: Running): string | undefined {
  const kib = Math.ceil(bytesOf(encode(turn)) / 1024);
  if (kib <= MAX_RECORD_KIB) return undefined;
  const contents = `policy ${turn.policy} and the node's ${turn.baseline?.workloads.length} workloads`;
  return `The record of ${contents} takes ${kib} KiB, and ${MAX_RECORD_KIB} fit a slot. Shorten the policy, or move some pods.`;
}

/** A hook may take a pod out of service before the cordon, so what was Ready at either time counts. */
function merged(earlier: Baseline | undefined, later: Baseline): Baseline {
  if (!earlier) return later;
  // By name, for an owner that has been recreated meanwhile is the same workload.
  const idOf = (workload: Workload): string => `${workload.kind} ${keyOf(workload)}`;
  const workloads = new Map(earlier.workloads.map((workload) => [idOf(workload), workload]));
  for (const workload of later.workloads) {
    const known = workloads.get(idOf(workload));
    workloads.set(idOf(workload), known ? mergedWorkload(known, workload) : workload);
  }
  const residents = new Map(
    [...earlier.residents, ...later.residents].map((resident) => [
      keyOf({ ...resident, ...resident.daemonSet }),
      resident,
    ]),
  );
  return {
    ...later,
    workloads: [...workloads.values()],
    residents: [...residents.values()],
    minSoak: Math.max(earlier.minSoak, later.minSoak),
    podMinSoak: Math.max(earlier.podMinSoak ?? earlier.minSoak, later.podMinSoak ?? 0),
  };
}

function mergedWorkload(earlier: Workload, later: Workload): Workload {
  const pods = [...new Set([...earlier.pods, ...later.pods])];
  const unready = later.unready?.filter((name) => !pods.includes(name));
  // A pod that has left since may have its successor among the later bystanders.
  const isIntact = earlier.pods.every((name) => later.pods.includes(name));
  return {
    ...later,
    ready: Math.max(earlier.ready, later.ready),
    pods,
    unready: unready?.length ? unready : undefined,
    bystanders: isIntact ? later.bystanders : earlier.bystanders,
    readyTemplates: [...new Set([...(earlier.readyTemplates ?? []), ...(later.readyTemplates ?? [])])],
    minSoak: Math.max(earlier.minSoak ?? 0, later.minSoak ?? 0) || undefined,
  };
}

/** A flap makes a pod's start look longer, so the quickest is nearest the truth. */
function quickestStart(pods: readonly PodHealth[]): number | undefined {
  const times = pods.flatMap(({ ready, since, runningSince }) => (ready && runningSince ? since - runningSince : []));
  return times.length > 0 ? Math.max(0, Math.min(...times)) : undefined;
}

function residentOf({ role, namespace, name, owner }: PodHealth): Resident | undefined {
  if (role === "Mirror") return { namespace, name };
  return role === "DaemonSet" && owner
    ? { namespace, name, daemonSet: { name: owner.name, uid: owner.uid } }
    : undefined;
}

/** A malformed value holds the node and gets an Event from the coordinator. Here it lengthens nothing. */
function minSoakOf({ metadata }: Pod): number {
  try {
    return parseDuration(metadata.annotations?.[MIN_SOAK]?.trim() ?? "0s");
  } catch {
    return 0;
  }
}
