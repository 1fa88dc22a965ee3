import { poolOf } from "./model/policies.ts";
import { EPOCH } from "./model/timeline.ts";
import type { World } from "./model/world.ts";

/** What is left of the rollout. Empty once it has ended. */
export function unfinished(world: World): string[] {
  const left = world.heldSlots().map(({ metadata }) => `${metadata.name} is held`);
  for (const { name, state, isNeeded, boots } of world.machines.values()) {
    if (state === "Gone") continue;
    const { status } = world.store.get("nodereboots", name) ?? {};
    const isRequested = world.store.get("nodes", name)?.metadata.annotations?.["rota.dev/reboot-requested"];
    if (state !== "Up" || isNeeded || (isRequested && boots === 0)) left.push(`${name} has not had its reboot`);
    if (status?.phase !== "Idle" || status.offer) left.push(`${name} is ${status?.phase} (${status?.waitingFor})`);
  }
  return left;
}

/** Once the faults are over, a person does what the design leaves to a person, and nothing else. */
export function attend(world: World): void {
  const { store, timeline, scenario } = world;
  if (world.state.halts?.length) world.editState({ halts: [] });
  for (const { metadata, spec } of world.heldSlots()) {
    const { nodeUid } = JSON.parse(metadata.annotations?.["rota.dev/grant"] ?? "{}");
    const isLost = store.get("nodes", spec?.holderIdentity ?? "")?.metadata.uid !== nodeUid;
    const mayHaveRebooted = /^(Rebooting|AfterReboot|AfterUncordon|Soaking)$/.test(
      metadata.labels?.["rota.dev/phase"] ?? "",
    );
    if (isLost && mayHaveRebooted && scenario.rules.lostNode === "Stall") world.release(metadata.name);
  }
  // Waiting out a back-off is most of a run's cost, so in most runs the person ends it by editing the policy.
  if (scenario.jitter % 8 === 0) return;
  for (const node of store.all("nodes")) {
    const { backOff } = store.get("nodereboots", node.metadata.name)?.status ?? {};
    const { generation } = store.get("rebootpolicies", poolOf(node))?.metadata ?? {};
    const isLong = backOff && Date.parse(backOff.until) > EPOCH + timeline.now + 10_000;
    if (isLong && backOff.policyRevision.endsWith(`/${generation}`)) world.editPolicy(poolOf(node), {});
  }
}
