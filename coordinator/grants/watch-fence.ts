import { randomUUID } from "node:crypto";
import { PENDING_TAINT } from "../../shared/api/names.ts";
import { Nodes } from "../../shared/kube/resources.ts";
import type { Term } from "../round.ts";

/** Listing fewer costs no more than a write. */
export const FEWEST_NODES_TO_FENCE = 200;
const PATIENCE = 500;
const POLL = 2;

/**
 * Whether the cached Nodes are as fresh as a list made now would be (G1). A watch delivers in order, so once it has
 * brought back a write, it has brought all before it. The write is a new value for a candidate's soft taint, which
 * means nothing to the scheduler and goes with the taint.
 */
export async function fenceNodeWatch(
  { api, clock, signal, view }: Term,
  candidates: readonly string[],
): Promise<boolean> {
  const { items } = view.nodes;
  const node = candidates
    .map((name) => items.get(name))
    .find((it) => it?.taints.some(({ key }) => key === PENDING_TAINT));
  if (!node || items.size < FEWEST_NODES_TO_FENCE) return false;
  const value = randomUUID();
  const taints = node.taints.map((taint) => (taint.key === PENDING_TAINT ? { ...taint, value } : taint));
  const seen = { name: node.name, resourceVersion: view.nodes.versionOf(node.name) };
  const reply = await api.swap(Nodes, seen, { spec: { taints } }).catch(() => undefined);
  // A webhook may have undone the change, and then nothing was written.
  if (!reply || reply.metadata.resourceVersion === seen.resourceVersion) return false;
  const hasArrived = (): boolean => view.nodes.hasReached(reply.metadata.resourceVersion);
  const deadline = clock.monotonic() + PATIENCE;
  while (!hasArrived() && clock.monotonic() < deadline && !signal.aborted) await clock.sleep(POLL, signal);
  return hasArrived();
}
