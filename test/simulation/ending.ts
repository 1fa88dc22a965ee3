import { poolOf } from "./model/policies.ts";
import { EPOCH } from "./model/timeline.ts";
import type { World } from "./model/world.ts";
import { isOnlyNoisy } from "./noise.ts";
import { TEAMS_PATIENCE } from "./teams.ts";

/** Long enough for Rota to grant a failed version again, if it is going to. */
const TIME_TO_NOTICE = 3_000;
/** Beyond every timeout of a turn. A machine that is dead or cut off cannot say that it has stalled. */
const LONGEST_SILENCE = 45_000;

/** What is left of the rollout. Empty once it has ended. */
export function unfinished(world: World): string[] {
  const left = world.heldSlots().map(({ metadata }) => `${metadata.name} is held`);
  for (const { name, state, awaitsItsTurn } of world.machines.values()) {
    if (state === "Gone") continue;
    const { phase, offer, waitingFor, waitReasons } = world.statusOf(name);
    if (state !== "Up" || awaitsItsTurn) left.push(`${name} has not had its reboot`);
    if (phase !== "Idle" || offer) left.push(`${name} is ${phase} (${waitReasons?.[0]?.message ?? waitingFor})`);
  }
  return left;
}

/** Once the faults are over, a person does what the design leaves to a person, and nothing else. */
export function attend(world: World, calmFor: number): void {
  releaseSlots(world);
  liftHalts(world, calmFor);
  endBackOffs(world);
}

/** In a cluster that is only noisy, the person is quick to release whatever stalls. */
export function releaseSlots(world: World): void {
  const { store, scenario } = world;
  for (const { metadata, spec } of world.heldSlots()) {
    const node = spec?.holderIdentity ?? "";
    const { nodeUid } = JSON.parse(metadata.annotations?.["rota.dev/grant"] ?? "{}");
    const isLost = store.get("nodes", node)?.metadata.uid !== nodeUid;
    const mayHaveRebooted = /^(Rebooting|Maintenance|AfterReboot|AfterUncordon|Soaking)$/.test(
      metadata.labels?.["rota.dev/phase"] ?? "",
    );
    const isStalled =
      world.statusOf(node).turn?.stalled || JSON.parse(metadata.annotations?.["rota.dev/turn"] ?? "{}").stalled;
    const { harm, updatedAt = 0 } = world.machines.get(node) ?? {};
    const isSilent = harm && harm !== "breaks one app" && world.timeline.now > updatedAt + LONGEST_SILENCE;
    // A call that did nothing cannot be taken back, and a floor that has risen since the grant forbids another.
    const isCornered = isStalled && /cannot call again.* cannot spare/.test(world.statusOf(node).turn?.detail ?? "");
    // Evidence outlives its pod on purpose, so after a scale-down nothing may be left that could clear it.
    const hasLostItsPod = isStalled && world.statusOf(node).turn?.evidence?.some(({ pod }) => !store.get("pods", pod));
    if (isCornered || hasLostItsPod) world.operator.release(metadata.name);
    else if (isLost && mayHaveRebooted && scenario.rules.lostNode === "Stall") world.release(metadata.name);
    else if (isStalled ? world.update !== "good" || isOnlyNoisy(scenario) : isSilent)
      world.operator.release(metadata.name);
  }
}

/** A bad release is mended first. That takes a while, and so does noticing one that no turn has halted. */
function liftHalts(world: World, calmFor: number): void {
  const { timeline, state } = world;
  const isBroken = world.updated.some(({ harm }) => harm);
  // Turns whose replacements land on a broken node may fail one after another, with no pause between them.
  const isNoticed = isBroken && (world.heldSlots().length === 0 || calmFor > 4 * TEAMS_PATIENCE);
  if (!state.halts?.length && !isNoticed) {
    world.troubleSince = undefined;
    return;
  }
  world.troubleSince ??= timeline.now;
  if (timeline.now - world.troubleSince < TIME_TO_NOTICE) return;
  world.mendUpdate();
  world.resume(() => true);
}

/** Waiting out a back-off is most of a run's cost, so in most runs the person ends it by editing the policy. */
function endBackOffs(world: World): void {
  const { store, server, timeline, scenario } = world;
  const longest = scenario.jitter % 16 === 0 ? 5 * 60_000 : 10_000;
  for (const node of store.all("nodes")) {
    const { name } = node.metadata;
    if ([...server.refusals].some(({ touches }) => touches(name))) continue;
    const { backOff } = world.statusOf(name);
    const { generation } = store.get("rebootpolicies", poolOf(node))?.metadata ?? {};
    const isLong = backOff && Date.parse(backOff.until) > EPOCH + timeline.wall + longest;
    if (isLong && backOff.policyRevision.endsWith(`/${generation}`)) world.editPolicy(poolOf(node), {});
  }
}
