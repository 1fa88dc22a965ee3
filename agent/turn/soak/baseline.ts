import { AFTER_UNCORDON_HOOKS } from "../../../shared/api/names.ts";
import type { Baseline, OwnerAsItWas, RecordedWorkload, Resident } from "../../../shared/api/soak-record.ts";
import { bytesOf } from "../../../shared/json.ts";
import { keyOf, type Pod } from "../../../shared/kube/objects.ts";
import { groupBy } from "../../../shared/maps.ts";
import { isResident } from "../../../shared/model/cluster/pod.ts";
import { workloadKeyOf, workloadRefOf } from "../../../shared/model/cluster/workload.ts";
import { soakCutNotice } from "../../../shared/rules/workload-notices.ts";
import { minSoakIn } from "../../../shared/rules/workload-rules.ts";
import { MINUTE, parseDuration } from "../../../shared/time/duration.ts";
import type { Facts, Read } from "../../facts/facts.ts";
import { incarnationsOf, isCritical, type PodHealth, podHealthOf, podHealthsOf } from "../../facts/pod-health.ts";
import { type Effect, phaseStart } from "../decision.ts";
import { hookKeysOf, obeyedPods } from "../hooks/pod-hooks.ts";
import { encode } from "../record/codec.ts";
import type { Running } from "../record/state.ts";
import { offerOf } from "./node-health.ts";
import { bystandersOf, hasNamedMembers, namesOf } from "./successors.ts";

/** A Lease's annotations hold 256 KiB. The rest is for the grant, and for what later phases add. */
const MAX_RECORD_KIB = 128;

/** A member that stopped being Ready this recently has probably only missed a probe. A pod that crashed may again. */
const JUST_NOW = 5 * MINUTE;

/** A selector only narrows a watch, so one that would bloat the record is left out. */
const MAX_SELECTOR_LENGTH = 512;

export const BASELINE_READS: readonly Read[] = ["Templates", "Workloads"];

/** A workload or a DaemonSet with pods on this node. */
interface OwnerFacts extends Omit<RecordedWorkload, "pods" | "afterUncordonHooks"> {
  pods: PodHealth[];
  /** On any node. Not read for a DaemonSet. */
  everyPod: readonly PodHealth[];
}

/** The record of the node's Ready pods, added to any that the turn already has. It needs `BASELINE_READS`. */
export function baselineOf(turn: Running, facts: Facts): { baseline: Baseline; events: Effect[] } {
  const now = phaseStart(turn, facts);
  const { pods, node } = facts;
  const owners = ownersOf(facts);
  const obeyed = obeyedPods(pods, turn, facts);
  const hooked = obeyed.filter((pod) => hookKeysOf(pod, AFTER_UNCORDON_HOOKS).length > 0).map(podHealthOf);
  const maxSoak = parseDuration(turn.policySpec.workloadRules.maxSoak);
  const asking = obeyed.filter((pod) => minSoakOf(pod) > 0);
  // After a reboot that came before any record was made, every pod here is taken to have been Ready.
  const isLate = turn.phase === "AfterReboot";
  // With no readiness probe, a pod in a crash loop is Ready between its crashes. A reboot looks like one of them.
  const bootedAt = Date.parse(facts.status.host?.bootedAt ?? "") || 0;
  const isLooping = ({ isCrashLooping, loopsUntil = 0, crashedRunAt = 0 }: PodHealth): boolean =>
    isCrashLooping || (now < loopsUntil && crashedRunAt > bootedAt);
  const wasReady = (pod: PodHealth): boolean => (pod.ready && !isLooping(pod)) || isLate;
  const crashes = (pod: PodHealth): boolean => isLooping(pod) || now - (pod.crashedRunAt ?? 0) < JUST_NOW;
  const asItWas = (own: readonly PodHealth[], owner: Partial<OwnerFacts> = {}): OwnerAsItWas => ({
    generation: owner.generation,
    template: owner.template,
    readyTemplates: [...new Set(own.filter(wasReady).map(({ template }) => template))],
    startsIn: quickestStart([...own, ...(owner.everyPod ?? [])]),
    failingTemplates: isLate ? undefined : failingTemplatesOf(own, owner.everyPod ?? [], crashes),
  });

  const movable = owners.filter((owner) => owner.pods.some(({ role }) => role === "Workload"));
  const workloads = movable.flatMap((owner): RecordedWorkload | [] => {
    const { everyPod, pods: all, ...identity } = owner;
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
      afterUncordonHooks: own.some((pod) => hooked.includes(pod)) || undefined,
    };
    return namesOf(workload).length > 0 ? workload : [];
  });
  const residents = podHealthsOf(pods).flatMap((pod): Resident | [] => {
    if (!wasReady(pod) || !isResident(pod)) return [];
    const { namespace, name, role, owner } = pod;
    const daemonSet = role === "DaemonSet" && owner ? { name: owner.name, uid: owner.uid } : undefined;
    const known = owners.find((each) => each.pods.includes(pod));
    return { namespace, name, daemonSet, critical: isCritical(pod) || undefined, ...asItWas([pod], known) };
  });
  const minSoaks = asking.map((pod) => [keyOf(pod.metadata), Math.min(minSoakOf(pod), maxSoak)] as const);
  const baseline = merged(turn.baseline, {
    workloads,
    residents,
    incarnations: isLate ? [] : incarnationsOf(pods),
    // After a reboot the Node may still show what it offered before.
    allocatable: offerOf(node),
    minSoak: Math.max(0, ...minSoaks.map(([, duration]) => duration)),
    minSoaks: Object.fromEntries(minSoaks),
  });
  const events = asking
    .filter((pod) => minSoakOf(pod) > maxSoak)
    .map<Effect>(({ metadata }) => ({
      kind: "RecordEvent",
      notice: soakCutNotice(metadata, node.metadata.name, turn.policySpec, turn.id),
    }));
  return { baseline, events };
}

/** The record as the node goes down. What stays may have begun to crash since the drain, and that is not the release's doing. */
export function atShutdown(baseline: Baseline, { pods }: Facts): Baseline {
  const crashing = podHealthsOf(pods).filter(({ isCrashLooping }) => isCrashLooping);
  const noting = <T extends OwnerAsItWas & { namespace?: string }>(was: T, names: readonly string[]): T => {
    const own = crashing.filter(({ namespace, name }) => namespace === was.namespace && names.includes(name));
    const templates = new Set([...(was.failingTemplates ?? []), ...own.map(({ template }) => template)]);
    return own.length > 0 ? { ...was, failingTemplates: [...templates] } : was;
  };
  return {
    ...baseline,
    workloads: baseline.workloads.map((workload) => noting(workload, workload.pods)),
    residents: baseline.residents.map((resident) => noting(resident, [resident.name])),
    incarnations: incarnationsOf(pods),
  };
}

function ownersOf({ pods, workloads, templates }: Facts): OwnerFacts[] {
  const owned = podHealthsOf(pods).filter(({ role }) => role === "Workload" || role === "DaemonSet");
  const podsOf = groupBy(workloads.pods, ({ workload }) => workload);
  return [...groupBy(owned, (pod) => workloadKeyOf(workloadRefOf(pod)))].map(([key, own]) => {
    const [first] = own as [PodHealth];
    const { uid, selector = "", generation, template } = templates?.get(key) ?? workloads.infos.get(key) ?? {};
    const everyPod = podsOf.get(key) ?? [];
    // The count to get back to includes what other turns have taken.
    const earlier = workloads.turns.map(({ drained }) => drained.get(key)?.readyBefore ?? 0);
    return {
      ...workloadRefOf(first),
      uid: uid || (first.owner?.uid ?? ""),
      selector: selector !== "" && selector.length <= MAX_SELECTOR_LENGTH ? selector : undefined,
      generation,
      template,
      ready: Math.max(everyPod.filter(({ ready }) => ready).length, ...earlier),
      pods: own,
      everyPod,
    };
  });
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
  const workloads = new Map(earlier.workloads.map((workload) => [workloadKeyOf(workload), workload]));
  for (const workload of later.workloads) {
    const known = workloads.get(workloadKeyOf(workload));
    workloads.set(workloadKeyOf(workload), known ? mergedWorkload(known, workload) : workload);
  }
  const idOf = (resident: Resident): string => keyOf({ ...resident, ...resident.daemonSet });
  const residents = new Map([...earlier.residents, ...later.residents].map((resident) => [idOf(resident), resident]));
  return {
    ...later,
    workloads: [...workloads.values()],
    residents: [...residents.values()],
    minSoak: Math.max(earlier.minSoak, later.minSoak),
    minSoaks: { ...earlier.minSoaks, ...later.minSoaks },
  };
}

function mergedWorkload(earlier: RecordedWorkload, later: RecordedWorkload): RecordedWorkload {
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
    failingTemplates: earlier.failingTemplates,
  };
}

/** Those that are Ready nowhere, and those that crash on this node, if only now and then. */
function failingTemplatesOf(
  own: readonly PodHealth[],
  all: readonly PodHealth[],
  crashes: (pod: PodHealth) => boolean,
): string[] | undefined {
  const ready = new Set([...own, ...all].flatMap((pod) => (pod.ready ? pod.template : [])));
  const failing = [...own.filter(crashes), ...all.filter(({ template }) => !ready.has(template))];
  return failing.length > 0 ? [...new Set(failing.map(({ template }) => template))] : undefined;
}

/** A flap makes a pod's start look longer, so the quickest is nearest the truth. */
function quickestStart(pods: readonly PodHealth[]): number | undefined {
  const times = pods.flatMap(({ ready, since, runningSince }) => (ready && runningSince ? since - runningSince : []));
  return times.length > 0 ? Math.max(0, Math.min(...times)) : undefined;
}

function minSoakOf({ metadata }: Pod): number {
  return minSoakIn(metadata.annotations);
}
