import type { PastTurn, Turn } from "../../../shared/api/node-reboot.ts";
import type { PolicySpec } from "../../../shared/api/policy.ts";
import { phaseSince, startedAt } from "../../../shared/api/turn.ts";
import type { Cluster } from "../../../shared/model/cluster/cluster.ts";
import { isObeyed, minSoakIn } from "../../../shared/rules/workload-rules.ts";
import { MINUTE, parseDuration, SECOND } from "../../../shared/time/duration.ts";
import type { Pool } from "../fleet/fleet.ts";
import { SUPPOSED_UID } from "../policy/variants.ts";

/** For hooks, the drain and the reboot, until turns have shown better. The soak comes on top. */
export const GUESSED_TURN: number = 5 * MINUTE;
const TURNS_MEASURED = 20;

/** How long a policy's turns take, in milliseconds. */
export interface TurnLength {
  policy: string;
  length: number;
  /** The part of it that is the soak. A pod may ask for more. */
  soak: number;
  basis: "Measured" | "Guessed" | "Given";
}

/** The median of the policy's recent completed turns, so that one long stall does not distort it. */
export function turnLengthOf({ policy, fleetNodes }: Pool, given?: number): TurnLength {
  const lengthOf = (turn: PastTurn): number => Date.parse(turn.endedAt) - startedAt(turn);
  // Earlier turns say little about a policy that has been rewritten.
  const recent = (policy.uid === SUPPOSED_UID ? [] : fleetNodes)
    .flatMap(({ status }) => status.history ?? [])
    .filter((turn) => turn.outcome === "Completed" && !turn.maintenance && turn.policy === policy.name)
    .sort((a, b) => (a.endedAt < b.endedAt ? 1 : -1))
    .slice(0, TURNS_MEASURED)
    .sort((a, b) => lengthOf(a) - lengthOf(b));
  const median = recent[Math.floor((recent.length - 1) / 2)];
  const soak = parseDuration(policy.spec.soak.minDuration);
  if (given !== undefined) return { policy: policy.name, length: given, soak, basis: "Given" };
  if (!median) return { policy: policy.name, length: GUESSED_TURN + soak, soak, basis: "Guessed" };
  const soakedFrom = median.timeline.findLast(({ phase }) => phase === "Soaking")?.at ?? median.endedAt;
  return {
    policy: policy.name,
    length: Math.max(lengthOf(median), SECOND),
    soak: Date.parse(median.endedAt) - Date.parse(soakedFrom),
    basis: "Measured",
  };
}

export function lengthWith({ length, soak }: TurnLength, minSoak: number): number {
  return length + Math.max(0, minSoak - soak);
}

/** Of a turn that is really running. Its record knows what its pods have asked for. */
export function expectedEndOf(turn: Turn, usual: TurnLength): number {
  const minSoak = turn.baseline?.minSoak ?? 0;
  if (turn.phase === "Soaking" && minSoak > 0) return phaseSince(turn) + Math.max(minSoak, usual.soak);
  return startedAt(turn) + lengthWith(usual, minSoak);
}

/** The longest `rota.dev/min-soak` of the node's pods, as far as the policy allows it. */
export function minSoakOn(node: string, cluster: Cluster, policy: PolicySpec): number {
  const { pods, hasRules } = cluster.on(node);
  const obeyed = hasRules
    ? [...pods].filter((pod) => isObeyed(pod, cluster.namespaces.get(pod.namespace), policy))
    : [];
  const longest = Math.max(0, ...obeyed.map(({ rules }) => minSoakIn(rules)));
  return Math.min(longest, parseDuration(policy.workloadRules.maxSoak));
}
