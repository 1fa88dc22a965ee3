import { because } from "../../../shared/api/causes.ts";
import { STATE_CONFIG_MAP } from "../../../shared/api/names.ts";
import type { PolicySpec } from "../../../shared/api/policy.ts";
import type { Blocker } from "../../../shared/api/reasons.ts";
import { MOST_GRANT_BYTES } from "../../../shared/api/slot.ts";
import type { State } from "../../../shared/api/state.ts";
import { policyForTurn } from "../../../shared/api/stored-policy.ts";
import { messageOf } from "../../../shared/errors.ts";
import { bytesOf } from "../../../shared/json.ts";
import { ensure } from "../../../shared/maps.ts";
import type { Cluster } from "../../../shared/model/cluster/cluster.ts";
import { plainText } from "../../../shared/text.ts";
import { REPORT_IT } from "../fleet/faults.ts";
import type { Snapshot } from "../fleet/snapshot.ts";

/** What keeps the coordinator itself from giving a node its turn. */

/** The most that a grant needs for its own fields, for one allowance, and to name one pod. */
const [OWN_BYTES, ALLOWANCE_BYTES, POD_BYTES] = [4096, 52, 11];
const policySizes = new WeakMap<PolicySpec, number>();

/** The refused writes that a turn of this node would need. `state` has the results that are still to be stored. */
export function refusalsOf(
  node: string,
  policy: string,
  { refused, state: stored }: Snapshot,
  state: State,
): Blocker[] {
  // Its next turn would replace the only record of how its last one failed.
  if (refused?.state && state.rollbacks[node] !== stored.rollbacks[node]) {
    const { message, unblockedBy } = refused.state;
    return [{ ...because("StateRefused"), subject: `configmap/${STATE_CONFIG_MAP}`, message, unblockedBy }];
  }
  const refusal = refused?.policies.get(policy) ?? refused?.nodes.get(node);
  return refusal ? [refusal] : [];
}

export function planningFault(node: string, error: unknown): Blocker {
  const message = `Planning failed for this node: ${plainText(messageOf(error), 400)}`;
  return { ...because("PlanningFailed"), subject: `node/${node}`, message, unblockedBy: REPORT_IT };
}

/** A grant names every PDB that its turn touches, and leaving one out would let the reaper take it for broken. */
export function grantSizeBlockers(node: string, policy: PolicySpec, cluster: Cluster): Blocker[] {
  const { coverages, pods } = cluster.on(node);
  const room =
    MOST_GRANT_BYTES -
    OWN_BYTES -
    ensure(policySizes, policy, () => bytesOf(policyForTurn(policy))) -
    pods.length * POD_BYTES -
    coverages.reduce((size, { pdb }) => size + pdb.key.length + 3 + ALLOWANCE_BYTES, 0);
  const hasRoomFor = (workloads: number): boolean => workloads * ALLOWANCE_BYTES <= room;
  if (hasRoomFor(pods.length) || hasRoomFor(new Set(pods.map(({ workload }) => workload)).size)) return [];
  return [
    {
      ...because("TooManyPdbs"),
      subject: `node/${node}`,
      message: `The policy, and this node's workloads and PDBs, take more than the ${MOST_GRANT_BYTES / 1024} KiB that a slot has for them.`,
      unblockedBy: "Remove some of them. See: rota pdbs",
    },
  ];
}
