import type { PodInfo } from "../cluster/pod.ts";
import { type VolumeInfo, ZONE_LABELS } from "../cluster/storage.ts";
import { meetsNodeRule, type SchedulerNode } from "./host.ts";
import type { PlacementIndex } from "./placement-index.ts";

export function volumeOf(index: PlacementIndex, { namespace }: PodInfo, claim: string): VolumeInfo | undefined {
  return index.volumes.get(index.claims.get(`${namespace}/${claim}`)?.volume ?? "");
}

/** Those that are known, of the volumes that its replacement mounts. */
export function volumesOf(index: PlacementIndex, pod: PodInfo): VolumeInfo[] {
  return pod.shape.claims?.flatMap((claim) => volumeOf(index, pod, claim) ?? []) ?? [];
}

export function reaches({ nodeRule, zones }: VolumeInfo, host: SchedulerNode): boolean {
  const { labels } = host;
  if (!meetsNodeRule(nodeRule, host)) return false;
  if (!zones || ![...ZONE_LABELS.keys()].some((key) => key in labels)) return true;
  return Object.entries(zones).every(([key, values]) =>
    values.includes(labels[key] ?? labels[ZONE_LABELS.get(key) ?? ""] ?? " "),
  );
}

/** The CSI driver that could attach no more of these volumes to the node. */
export function exhaustedDriver(
  index: PlacementIndex,
  volumes: readonly VolumeInfo[],
  host: SchedulerNode,
): string | undefined {
  const limits = index.volumeLimits.get(host.name)?.byDriver;
  if (!limits) return undefined;
  for (const driver of new Set(volumes.map(({ driver = "" }) => driver))) {
    const limit = limits[driver];
    if (limit === undefined) continue;
    const handlesOf = (some: readonly (VolumeInfo | undefined)[]): Set<string> =>
      new Set(some.flatMap((volume) => (volume?.driver === driver ? (volume.handle ?? volume.name) : [])));
    const mounted = handlesOf(volumesOn(index, host));
    const fresh = [...handlesOf(volumes)].filter((handle) => !mounted.has(handle)).length;
    if (fresh === 0) continue;
    // A volume that a pod really mounts is detached once that pod has left. The others may stay for good.
    const inUse = handlesOf(volumesOn(index, index.host(host.name) ?? host));
    const attached = [...(index.attachments.get(host.name)?.values() ?? [])];
    const left = [...handlesOf(attached.map(({ volume }) => index.volumes.get(volume)))].filter(
      (handle) => !inUse.has(handle) && !mounted.has(handle),
    );
    if (mounted.size + left.length + fresh > limit) return driver;
  }
  return undefined;
}

function volumesOn(index: PlacementIndex, { pods }: SchedulerNode): (VolumeInfo | undefined)[] {
  const volumes: (VolumeInfo | undefined)[] = [];
  for (const pod of pods) {
    const { claims, ephemeralClaims = [] } = pod.shape;
    if (claims) for (const claim of [...claims, ...ephemeralClaims]) volumes.push(volumeOf(index, pod, claim));
  }
  return volumes;
}
