import { attributionOf } from "../../shared/api/attribution.ts";
import { because } from "../../shared/api/causes.ts";
import { MAINTENANCE, REBOOT_REQUESTED } from "../../shared/api/names.ts";
import type { HostRecord, Need, NodeRebootStatus } from "../../shared/api/node-reboot.ts";
import type { Blocker } from "../../shared/api/reasons.ts";
import { requestedVersionOf, unservedRequestOf } from "../../shared/api/request-value.ts";
import { switchedOn } from "../../shared/api/switches.ts";
import { startedAt } from "../../shared/api/turn.ts";
import { isReady, type Node } from "../../shared/kube/objects.ts";
import { bringsVersion } from "../../shared/rules/wanted-version.ts";
import { plainText } from "../../shared/text.ts";
import { NEVER } from "../../shared/time/alarm.ts";
import { iso } from "../../shared/time/clock.ts";
import { parseDuration } from "../../shared/time/duration.ts";
import type { Boot, SourceReading } from "../host/host.ts";
import { withNeedRecord } from "./need-record.ts";
import { isLeftByStaging, partitionOf, targetOf, withUpdate } from "./staged.ts";

/** What the agent can see of its machine and its Node. */
interface Observation {
  node: Node;
  boot: Boot;
  readings: SourceReading[];
  /** Zincati has asked for a reboot, and that has not lapsed. */
  zincatiWaits: boolean;
  /** A person has set FLUO's `reboot-needed`. */
  fluoRequest: boolean;
  agent: Pick<HostRecord, "agentVersion" | "agentStartedAt">;
  now: number;
}

const VERSIONS_KEPT = 5;
export const MOST_UNCLEARED_REBOOTS = 3;
/** Any reboot serves these, so they can only have come anew. */
const ALWAYS_CLEARED: Need["sources"] = ["request", "fluo", "max-uptime", "maintenance"];

/** The status, brought up to date with the machine and the Node. */
export function observed(previous: NodeRebootStatus, observation: Observation): NodeRebootStatus {
  const { turn } = previous;
  const isSameBoot = previous.host?.bootId === observation.boot.id;
  const earlier = isSameBoot ? previous.need : undefined;
  // Any reboot serves the request that was pending. The turn remembers it for a NodeReboot that was deleted meanwhile.
  const pending = previous.need?.request ?? (turn?.bootId === observation.boot.id ? undefined : turn?.request);
  const servedRequest = (isSameBoot ? undefined : pending) ?? previous.servedRequest;
  const host = {
    ...hostOf(previous, observation),
    partition: partitionOf(isSameBoot ? previous : {}, observation.readings),
  };
  const need = needOf({ ...previous, host, servedRequest }, earlier, observation);

  const isNewRequest = (["request", "maintenance"] as const).some(
    (kind) => need?.[kind] !== undefined && need[kind] !== earlier?.[kind],
  );
  const isCleared = need
    ? need.sources.every((source) => ALWAYS_CLEARED.includes(source)) ||
      (need.targetVersion !== undefined && need.targetVersion !== previous.history?.[0]?.targetVersion)
    : !unreadableOf(observation.readings);
  const next = {
    ...previous,
    host,
    need,
    servedRequest,
    backOff: earlier && need && !isNewRequest ? previous.backOff : undefined,
    unclearedReboots: isCleared && !turn ? undefined : previous.unclearedReboots,
  };
  return withNeedRecord(previous, next, observation.now);
}

function hostOf({ host, turn }: NodeRebootStatus, { boot, node, agent, now }: Observation): HostRecord {
  // Worked out once, so that it does not jitter. A boot cannot be older than the turn that led to it.
  const notBefore = turn && turn.bootId !== boot.id ? startedAt(turn) : 0;
  const bootedAt = host?.bootId === boot.id ? host.bootedAt : iso(Math.max(now - boot.uptime, notBefore));
  const known = host?.versions ?? [];
  const { version } = boot;
  const isNew = version && version !== known[0]?.version;
  return {
    bootId: boot.id,
    bootedAt,
    os: boot.os,
    version,
    versions: isNew ? [{ version, since: bootedAt }, ...known].slice(0, VERSIONS_KEPT) : known,
    seenReady: host?.seenReady || isReady(node),
    warnings: boot.warnings,
    ...agent,
  };
}

function needOf(status: NodeRebootStatus, earlier: Need | undefined, observation: Observation): Need | undefined {
  const { node, boot, zincatiWaits, fluoRequest, now } = observation;
  const partition = status.host?.partition;
  const readings = observation.readings.filter((reading) => !isLeftByStaging(reading, partition));
  // A source that cannot be read has not taken its word back.
  const needing = readings.filter(
    ({ source, state }) => state === "Needed" || (state === "Unreadable" && earlier?.sources.includes(source)),
  );
  const sources: Need["sources"] = needing.map(({ source }) => source);
  if (zincatiWaits) sources.push("fleetlock");
  const target = targetOf(sources, partition, boot, earlier);
  const asked = unservedRequestOf(node.metadata.annotations?.[REBOOT_REQUESTED], status);
  const wanted = asked && requestedVersionOf(asked);
  // A request for a version lies dormant until a reboot would bring it.
  const request = !wanted || bringsVersion(boot.version, target.targetVersion, wanted) ? asked : undefined;
  if (request) sources.push("request");
  if (fluoRequest) sources.push("fluo");
  if (uptimeDeadline(status) <= now) sources.push("max-uptime");
  const reason = switchedOn(node.metadata.annotations, MAINTENANCE);
  const maintenance = reason === undefined ? undefined : plainText(reason) || "no reason given";
  if (maintenance) sources.push("maintenance");
  if (sources.length === 0) return undefined;
  const asking = maintenance ? MAINTENANCE : request && REBOOT_REQUESTED;
  const who = asking ? attributionOf(node.metadata.annotations, asking) : undefined;
  const need = {
    since: earlier?.since ?? iso(now),
    sources,
    ...target,
    request,
    maintenance,
    requestedBy: who?.by,
    reason: maintenance ?? who?.reason,
  };
  return withUpdate(need, earlier, needing, now);
}

export function uptimeDeadline({ assignment, host }: NodeRebootStatus): number {
  return host && assignment?.maxUptime ? Date.parse(host.bootedAt) + parseDuration(assignment.maxUptime) : NEVER;
}

export function unreadableOf(readings: readonly SourceReading[]): SourceReading | undefined {
  return readings.find(({ state }) => state === "Unreadable");
}

export function isHopeless({ need, unclearedReboots = 0 }: NodeRebootStatus): boolean {
  return (
    need !== undefined && (need.request ?? need.maintenance) === undefined && unclearedReboots >= MOST_UNCLEARED_REBOOTS
  );
}

/** Reasons to wait that lie in the need itself. */
export function needBlockers(
  status: NodeRebootStatus,
  { node, readings }: Pick<Observation, "node" | "readings">,
): Blocker[] {
  const { name } = node.metadata;
  const blockers: Blocker[] = [];
  if (isHopeless(status)) {
    blockers.push({
      ...because("NeedNotCleared"),
      subject: `node/${name}`,
      message: `${status.unclearedReboots} reboots in a row did not clear the need (${status.need?.sources.join(", ")}), so this node is halted.`,
      unblockedBy: `Find what keeps asking for a reboot. For one more, run: rota request ${name}`,
    });
  }
  const doubted = unreadableOf(readings.filter(({ source }) => status.need?.sources.includes(source)));
  if (doubted) {
    const message = `The need cannot be confirmed. ${doubted.problem}`;
    blockers.push({
      ...because("SourceUnreadable"),
      subject: `source/${doubted.source}`,
      message,
      unblockedBy: "Make the source readable again.",
    });
  }
  return blockers;
}
