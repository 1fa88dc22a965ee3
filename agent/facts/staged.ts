import type { HostRecord, Need, NodeRebootStatus } from "../../shared/api/node-reboot.ts";
import { isStaged } from "../../shared/api/turn.ts";
import type { Boot, SourceReading } from "../host/host.ts";

/** What a reboot would boot, whoever asks for it. `earlier` is what was stored on this same boot. */

type Partition = HostRecord["partition"];
type Target = Pick<Need, "targetVersion" | "bootsUpdate">;

/** update_engine forgets an update when it is reset, but only a reboot or a person takes it off the disk. */
export function partitionOf(earlier: NodeRebootStatus, readings: readonly SourceReading[]): Partition {
  const engine = readings.find(({ source }) => source === "update-engine");
  const wasNeeded = earlier.need?.sources.includes("update-engine");
  // An earlier release stored only the need.
  const stored: Partition =
    earlier.host?.partition ?? (wasNeeded ? { version: earlier.need?.targetVersion } : undefined);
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

/** Whether the same version afterwards is a rollback. An update that was reset may have been unstaged unannounced. */
export function expectsNewVersion({ need, host }: NodeRebootStatus): boolean {
  return isStaged(need) && !(need?.bootsUpdate && host?.partition);
}
