import { because } from "../../../shared/api/causes.ts";
import type { HostRecord } from "../../../shared/api/node-reboot.ts";
import type { Blocker } from "../../../shared/api/reasons.ts";
import { stamp } from "../../../shared/rules/schedule.ts";
import { compareVersions } from "../../../shared/rules/version-order.ts";
import { listOf } from "../../../shared/text.ts";
import { iso } from "../../../shared/time/clock.ts";
import { parseDuration } from "../../../shared/time/duration.ts";
import { type Fleet, type FleetNode, isCounted } from "../fleet/fleet.ts";
import type { Policy } from "../policy/policies.ts";

/** Checks on whether an update has earned its way to a node. */

export function afterBlockers(
  policy: Policy,
  fleet: Fleet,
  os: string | undefined,
  version: string,
  now: number,
): Blocker[] {
  if (!policy.spec.after) return [];
  const { policy: first, delay } = policy.spec.after;
  const peers = withoutLatecomers(peersOf(fleet, first, os), version, parseDuration(delay));
  if (peers.length === 0) return [noPeerBlocker(policy.name, first, os, version)];
  const end = peers.reduce((time, peer) => Math.max(time, runningSince(peer, version)), 0) + parseDuration(delay);
  if (end <= now) return [];
  if (end === Number.POSITIVE_INFINITY) {
    const message = `${version} must first run on every node of policy ${first}.`;
    // Only once that rollout has nothing left to do, for a name that changed with each turn would be written each time.
    const behind = peers.filter((peer) => runningSince(peer, version) === end);
    if (behind.some(({ status }) => status.need || status.turn))
      return [afterBlocker(first, message, "Wait for that rollout. See: rota status")];
    const names = behind.map(({ node }) => node.name).sort();
    return [afterBlocker(first, `${message} It is not staged on ${listOf(names)}.`, `See: rota why ${names[0]}`)];
  }
  const message = `${version} must first run for ${delay} under policy ${first}.`;
  return [afterBlocker(first, message, `Wait until ${stamp(end)}.`, iso(end))];
}

/** The nodes of the policy that goes first. One that has not reported may run this OS. */
export function peersOf(fleet: Fleet, first: string, os: string | undefined): FleetNode[] {
  return (fleet.pools.get(first)?.fleetNodes ?? []).filter(
    (fleetNode) => isCounted(fleetNode) && (fleetNode.status.host?.os ?? os) === os,
  );
}

export function noPeerBlocker(policy: string, first: string, os: string | undefined, update: string): Blocker {
  const message = `${update} must first run under policy ${first}, which selects no ${os ?? "such"} node.`;
  return afterBlocker(first, message, `Give policy ${first} a node, or remove spec.after from policy ${policy}.`);
}

export function afterBlocker(first: string, message: string, unblockedBy: string, until?: string): Blocker {
  return { subject: `policy/${first}`, message, unblockedBy, until, ...because("AfterPolicy") };
}

/** A node that joins once another has run the version for `delay` restarts no wait, or an autoscaler would for ever. */
function withoutLatecomers(peers: readonly FleetNode[], version: string, delay: number): FleetNode[] {
  const arrivalOf = (peer: FleetNode): number => Math.max(runningSince(peer, version), peer.node.createdAt);
  const first = peers.reduce((time, peer) => Math.min(time, arrivalOf(peer)), Number.POSITIVE_INFINITY);
  return peers.filter(({ node }) => node.createdAt <= first + delay);
}

/** Since when the node has run this version or later ones. The turn that brings it there has to end first. */
function runningSince({ status }: FleetNode, version: string): number {
  const { host, turn } = status;
  const arriving = turn && compareVersions(turn.fromVersion ?? "", version) < 0;
  const since = arriving ? undefined : unbrokenRun(host?.versions ?? [], version).at(-1)?.since;
  return since ? Date.parse(since) : Number.POSITIVE_INFINITY;
}

function unbrokenRun(newestFirst: HostRecord["versions"], version: string): HostRecord["versions"] {
  const older = newestFirst.findIndex((entry) => compareVersions(entry.version, version) < 0);
  return older === -1 ? newestFirst : newestFirst.slice(0, older);
}
