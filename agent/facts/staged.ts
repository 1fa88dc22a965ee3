import type { HostRecord, Need, NodeRebootStatus, Update } from "../../shared/api/node-reboot.ts";
import { isStaged, updateOf } from "../../shared/api/turn.ts";
import { iso } from "../../shared/time/clock.ts";
import type { Boot, SourceReading } from "../host/host.ts";

/** What a reboot would boot, whoever asks for it. `earlier` is what was stored on this same boot. */

type Partition = HostRecord["partition"];
type Target = Pick<Need, "targetVersion" | "bootsUpdate">;

/** update_engine forgets an update when it is reset, but only a reboot or a person takes it off the disk. */
export function partitionOf(earlier: NodeRebootStatus, readings: readonly SourceReading[]): Partition {
  const engine = readings.find(({ source }) => source === "update-engine");
  const wasNeeded = earlier.need?.sources.includes("update-engine");
  const stored = earlier.host?.partition;
  const unstagedAt = engine?.unstagedAt;
  const remembered = unstagedAt === undefined || unstagedAt === stored?.unstagedAt ? stored : undefined;
  if (engine?.state !== "Needed") {
    return engine?.partition ? { ...engine.partition, ...remembered, unstagedAt } : remembered;
  }
  // Staged anew, it may be another update.
  const same = wasNeeded ? remembered : undefined;
  return {
    version: engine.version ?? same?.version,
    sentinelAt: same?.sentinelAt ?? engine.partition?.sentinelAt,
    unstagedAt,
  };
}

/** Staging touches the sentinel file and a reset leaves it. Only a later touch is someone else's wish. */
export function isLeftByStaging({ touchedAt }: SourceReading, partition: Partition): boolean {
  return touchedAt !== undefined && touchedAt === partition?.sentinelAt;
}

export function targetOf(
  sources: Need["sources"],
  partition: Partition,
  boot: Boot,
  earlier: Need | undefined,
): Target {
  if (partition)
    return { targetVersion: partition.version, bootsUpdate: !sources.includes("update-engine") || undefined };
  const { deployment } = boot;
  const byZincati = sources.includes("fleetlock");
  if (deployment === "Unreadable") {
    const stands = byZincati || earlier?.bootsUpdate;
    return stands ? { targetVersion: earlier?.targetVersion, bootsUpdate: earlier?.bootsUpdate } : {};
  }
  if (byZincati) return { targetVersion: deployment?.version };
  // One of the running version has only other packages or kernel arguments.
  const wouldBoot = deployment && !deployment.isLocked && deployment.version !== boot.version;
  return wouldBoot ? { targetVersion: deployment.version, bootsUpdate: true } : {};
}

/** The need, with when its update arose and last changed. The times are the agent's, for the host's clock may be off. */
export function withUpdate(
  need: Need,
  earlier: Need | undefined,
  readings: readonly SourceReading[],
  now: number,
): Need {
  const [present, before] = [updateOf(need), updateOf(earlier)];
  if (!present) return need;
  const { bySentinel } = present;
  const sentinel = need.targetVersion ? undefined : readings.find(({ source }) => source === "sentinel");
  const sentinelAt = sentinel?.touchedAt ?? before?.sentinelAt;
  const isSame = before && before.sentinelAt === sentinelAt && before.bySentinel === bySentinel;
  const update: Update = { since: before?.since ?? iso(now), changedAt: iso(now), sentinelAt, bySentinel };
  return { ...need, update: isSame ? before : update };
}

/** Whether the same version afterwards is a rollback. An update that was reset may have been unstaged unannounced. */
export function expectsNewVersion({ need, host }: NodeRebootStatus): boolean {
  return isStaged(need) && !(need?.bootsUpdate && host?.partition);
}
