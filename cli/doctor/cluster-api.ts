import { fleetOf, type Snapshot } from "../../coordinator/planner/index.ts";
import { groupBy } from "../../shared/maps.ts";
import { type Check, onNodes } from "./checks.ts";

/** A MachineHealthCheck is in the management cluster, where Rota can neither read it nor hold it off. */
export function clusterApiChecks(snapshot: Snapshot, now: number): Check[] {
  const managed = [...fleetOf(snapshot, now).fleetNodes.values()].filter(
    ({ node, pool }) => node.hasClusterApiMachine && !node.ignored && pool && !pool.policy.problem,
  );
  return [...groupBy(managed, ({ pool }) => pool?.policy.spec.reboot.timeout)]
    .flatMap(([timeout, fleetNodes]) =>
      onNodes(
        "warn",
        fleetNodes,
        "a MachineHealthCheck of Cluster API may replace a machine while it reboots, and Rota cannot hold it off.",
        `In the management cluster, check that its timeouts for Ready are longer than reboot.timeout (${timeout}). They are in spec.checks.unhealthyNodeConditions[].timeoutSeconds, or in v1beta1 spec.unhealthyConditions[].timeout.`,
      ),
    )
    .map((problem) => ({ name: "Machines", ...problem }));
}
