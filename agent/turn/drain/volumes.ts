import type { DrainRecord } from "../../../shared/api/drain-record.ts";
import { listOf } from "../../../shared/text.ts";
import type { Facts, Read } from "../../facts/facts.ts";
import { podHealthOf } from "../../facts/pod-health.ts";
import { claimsOf } from "../../facts/pods.ts";
import type { Wait } from "../record/state.ts";

/** Once the pods have gone, the drain waits for their volumes to detach. */

export function unreadVolumeFacts({ volumes }: DrainRecord, facts: Facts): Read[] {
  const isKnown = facts.attachments && keptClaims(facts).every((claim) => facts.claims.has(claim));
  return volumes.length === 0 || isKnown ? [] : ["Attachments", "Claims"];
}

export function volumeWait({ volumes }: DrainRecord, facts: Facts): Wait | undefined {
  const kept = keptClaims(facts).map((claim) => facts.claims.get(claim)?.volume);
  const awaited = volumes.filter((volume) => facts.attachments?.includes(volume) && !kept.includes(volume)).sort();
  if (awaited.length === 0) return undefined;
  return { waitingFor: "Volumes", detail: `Waiting for volumes to detach: ${listOf(awaited)}.` };
}

/** A pod that has come back, or was never drained, keeps its volumes attached for good. */
function keptClaims({ pods }: Facts): string[] {
  return pods
    .filter((pod) => podHealthOf(pod).phase !== "Finished" && !pod.metadata.deletionTimestamp)
    .flatMap(claimsOf);
}
