import type { Lease } from "../kube/objects.ts";

/** Who leads, if anyone has renewed the leader's Lease in time. */
export function leaderOf(lease: Lease | undefined, now: number): string | undefined {
  return (now < expiryOf(lease) && lease?.spec?.holderIdentity) || undefined;
}

export function expiryOf(lease: Lease | undefined): number {
  return (Date.parse(lease?.spec?.renewTime ?? "") || 0) + (lease?.spec?.leaseDurationSeconds ?? 0) * 1000;
}
