import { AFTER_UNCORDON_HOOKS, MIN_SOAK } from "../../shared/api/names.ts";
import type { Baseline, Resident } from "../../shared/api/node-reboot.ts";
import { keyOf, type Pod } from "../../shared/kube/objects.ts";
import { soakCutNotice } from "../../shared/rules/workload-notices.ts";
import { parseDuration } from "../../shared/time/duration.ts";
import type { Facts } from "../facts/facts.ts";
import { incarnationsOf, type PodHealth, podHealthsOf } from "../facts/pod-health.ts";
import { encode } from "./codec.ts";
import type { Effect } from "./decision.ts";
import { hookKeysOf, obeyedPods } from "./pod-hooks.ts";
import type { Running } from "./state.ts";

/** A Lease's annotations hold 256 KiB. The rest is for the grant, and for what later phases add. */
const MAX_RECORD_KIB = 128;

/** The record of the node's Ready pods, added to any that the turn already has. It needs the read `Owners`. */
export function baselineOf(turn: Running, facts: Facts): { baseline: Baseline; events: Effect[] } {
  const { pods, owners = [], node } = facts;
  const obeyed = obeyedPods(pods, turn, facts);
  const hooked = new Set(
    obeyed.filter((pod) => hookKeysOf(pod, AFTER_UNCORDON_HOOKS).length > 0).map(({ metadata }) => metadata.uid),
  );
  // After a reboot that came before any record was made, every pod here is taken to have been Ready.
  const isLate = turn.phase === "AfterReboot";
  const wasReady = ({ ready }: PodHealth): boolean => ready || isLate;
  const workloads = owners.flatMap((owner) => {
    const own = owner.pods.filter(wasReady);
    const afterUncordonHooks = own.some(({ uid }) => hooked.has(uid)) || undefined;
    const ready = Math.max(owner.ready, own.length);
    return own.length > 0 ? [{ ...owner, ready, pods: own.map(({ name }) => name), afterUncordonHooks }] : [];
  });
  const maxDelay = parseDuration(turn.policySpec.workloadRules.maxDelay);
  const baseline = merged(turn.baseline, {
    workloads,
    residents: podHealthsOf(pods)
      .filter(wasReady)
      .flatMap((pod) => residentOf(pod) ?? []),
    incarnations: isLate ? [] : incarnationsOf(pods),
    minSoak: Math.min(Math.max(0, ...obeyed.map(minSoakOf)), maxDelay),
  });
  const events = obeyed
    .filter((pod) => minSoakOf(pod) > maxDelay)
    .map<Effect>(({ metadata }) => ({
      kind: "RecordEvent",
      notice: soakCutNotice(metadata, node.metadata.name, turn.policySpec, turn.id),
    }));
  return { baseline, events };
}

export function sizeProblem(turn: Running): string | undefined {
  const kib = Math.ceil(Buffer.byteLength(JSON.stringify(encode(turn))) / 1024);
  if (kib <= MAX_RECORD_KIB) return undefined;
  const contents = `policy ${turn.policy} and the node's ${turn.baseline?.workloads.length} workloads`;
  return `The record of ${contents} takes ${kib} KiB, and ${MAX_RECORD_KIB} fit a slot. Shorten the policy, or move some pods.`;
}

/** A hook may take a pod out of service before the cordon, so what was Ready at either time counts. */
function merged(earlier: Baseline | undefined, later: Baseline): Baseline {
  if (!earlier) return later;
  const workloads = new Map(earlier.workloads.map((workload) => [workload.uid, workload]));
  for (const workload of later.workloads) {
    const { ready = 0, pods = [] } = workloads.get(workload.uid) ?? {};
    workloads.set(workload.uid, {
      ...workload,
      ready: Math.max(ready, workload.ready),
      pods: [...new Set([...pods, ...workload.pods])],
    });
  }
  const residents = new Map(
    [...earlier.residents, ...later.residents].map((resident) => [
      resident.daemonSet?.uid ?? keyOf(resident),
      resident,
    ]),
  );
  return {
    ...later,
    workloads: [...workloads.values()],
    residents: [...residents.values()],
    minSoak: Math.max(earlier.minSoak, later.minSoak),
  };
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
