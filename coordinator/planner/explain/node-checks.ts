import { because, type Cause } from "../../../shared/api/causes.ts";
import { HOLD, IGNORE } from "../../../shared/api/names.ts";
import type { NodeRebootStatus } from "../../../shared/api/node-reboot.ts";
import type { Blocker } from "../../../shared/api/reasons.ts";
import type { Overridable } from "../../../shared/api/state.ts";
import { versionSkewBlocker } from "../../../shared/api/version-skew.ts";
import { cordonBlocker } from "../../../shared/rules/cordon.ts";
import { missingHookBlocker } from "../../../shared/rules/hook-files.ts";
import { stamp } from "../../../shared/rules/schedule.ts";
import { holdBlocker } from "../../../shared/rules/stops.ts";
import { iso } from "../../../shared/time/clock.ts";
import { type FleetNode, JOINING_SPAN } from "../fleet/fleet.ts";
import type { Policy } from "../policy/policies.ts";
import { retryTimeOf } from "./settings.ts";

const FIRST_OFFER_BACK_OFF = 30_000;
const LONGEST_OFFER_BACK_OFF = 30 * 60_000;

/** What keeps this node waiting whatever the others do. */
export function nodeBlockers(
  fleetNode: FleetNode,
  policy: Policy,
  lifted: readonly Overridable[],
  now: number,
  coordinatorVersion?: string,
): Blocker[] {
  const { node, status } = fleetNode;
  const { topologyKey } = policy.spec;
  const blockers: Blocker[] = status.obstacles?.slice() ?? [];
  const held = (cause: Cause, subject: string, message: string, unblockedBy: string, until?: string): void => {
    blockers.push({ subject, message, unblockedBy, until, ...because(cause) });
  };
  if (node.hold !== undefined && !lifted.includes("nodeHold"))
    blockers.push(holdBlocker(node.name, node.hold, node.attributions?.get(HOLD)?.by));
  if (node.ignored)
    held(
      "NodeIgnored",
      `label/${IGNORE}`,
      `The node is labelled ${IGNORE}.`,
      `Run: kubectl label node ${node.name} ${IGNORE}-`,
    );
  if (fleetNode.joining) {
    const until = stamp(node.createdAt + JOINING_SPAN);
    held("NodeJoining", "joining", "The node is still joining the cluster.", "Wait for it to become Ready.", until);
  }
  if (node.removedBy) held("NodeLeaving", "removal", `${node.removedBy} is removing this node.`, "Wait for it to go.");
  const missingHook = missingHookBlocker(policy.spec, status);
  if (missingHook) blockers.push(missingHook);
  if (topologyKey && fleetNode.zone === undefined) {
    blockers.push({
      ...because("TopologyLabelMissing"),
      subject: `label/${topologyKey}`,
      message: `Policy ${policy.name} goes by ${topologyKey}, and this node has no such label.`,
      unblockedBy: `Run: kubectl label node ${node.name} ${topologyKey}=VALUE`,
    });
  }
  // A cordon beside a turn's marks may be that turn's own, in a watch that lags. The agent tells them apart.
  if (node.cordoned && !node.marked && policy.spec.cordonedNodes === "Wait" && status.need?.maintenance === undefined)
    blockers.push(cordonBlocker(node.name));
  const agentVersion = status.host?.agentVersion;
  const isSkewed = agentVersion !== undefined && agentVersion !== (coordinatorVersion ?? agentVersion);
  // An agent that has declined an offer says so itself.
  if (isSkewed && !blockers.some(({ cause }) => cause === "AgentOutdated"))
    blockers.push(versionSkewBlocker(agentVersion, coordinatorVersion));
  if (status.backOff || status.missedOffer) blockers.push(...backOffBlockers(node.name, status, policy, now));
  return blockers;
}

function backOffBlockers(
  node: string,
  { backOff, missedOffer, host, conditions }: NodeRebootStatus,
  policy: Policy,
  now: number,
): Blocker[] {
  const blockers: Blocker[] = [];
  if (backOff && retryTimeOf({ backOff }, policy, now)) {
    blockers.push({
      ...because("TurnAborted"),
      subject: "last-turn",
      message: `The last turn was aborted. ${backOff.message}`,
      unblockedBy: `It is tried again at ${stamp(Date.parse(backOff.until))}, when the policy changes, or on: rota request ${node}`,
      until: backOff.until,
    });
  }
  // A time that lies in the future was taken before a clock stepped back, and says nothing of the order.
  const isPast = (time: string): boolean => Date.parse(time) < now + FIRST_OFFER_BACK_OFF;
  const startedAt = host && isPast(host.agentStartedAt) ? host.agentStartedAt : "";
  if (missedOffer && isPast(missedOffer.at) && missedOffer.at > startedAt) {
    const end =
      Date.parse(missedOffer.at) +
      Math.min(FIRST_OFFER_BACK_OFF * 2 ** (missedOffer.count - 1), LONGEST_OFFER_BACK_OFF);
    const refusal = conditions?.find(({ reason }) => reason === "AcceptFailing")?.message;
    const message = refusal ?? "The node's agent did not accept its slot, so it may be down.";
    const fix = refusal ? "Mend the right or the admission rule that refuses it." : "Check its rota-agent pod.";
    const unblockedBy = `${fix} The slot is offered again when the agent restarts.`;
    if (end > now)
      blockers.push({ ...because("OfferMissed"), subject: "agent", message, unblockedBy, until: iso(end) });
  }
  return blockers;
}
