import { poolOf } from "./model/policies.ts";
import { EPOCH } from "./model/timeline.ts";
import type { World } from "./model/world.ts";

/** Long enough for Rota to grant a failed version again, if it is going to. */
const TIME_TO_NOTICE = 3_000;
/** After this, teams give up the PDBs that no drain can meet, as in a cluster with no other node. */
const TEAMS_PATIENCE = 60_000;

/** What is left of the rollout. Empty once it has ended. */
export function unfinished(world: World): string[] {
  const left = world.heldSlots().map(({ metadata }) => `${metadata.name} is held`);
  for (const { name, state, awaitsItsTurn } of world.machines.values()) {
    if (state === "Gone") continue;
    const { phase, offer, waitingFor } = world.statusOf(name);
    if (state !== "Up" || awaitsItsTurn) left.push(`${name} has not had its reboot`);
    if (phase !== "Idle" || offer) left.push(`${name} is ${phase} (${waitingFor})`);
  }
  return left;
}

/** Once the faults are over, a person does what the design leaves to a person, and nothing else. */
export function attend(world: World, calmFor: number): void {
  releaseSlots(world);
  liftHalts(world, calmFor);
  mendApps(world, calmFor);
  endBackOffs(world);
}

function releaseSlots(world: World): void {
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
    if (isLost && mayHaveRebooted && scenario.rules.lostNode === "Stall") world.release(metadata.name);
    else if (world.update === "breaks pods" && isStalled) world.release(metadata.name);
  }
}

/** A bad release is mended first. That takes a while, and so does noticing one that no turn has halted. */
function liftHalts(world: World, calmFor: number): void {
  const { timeline, state } = world;
  const isBroken = world.update === "breaks pods" && [...world.machines.values()].some((it) => it.runsTheUpdate);
  // Turns whose replacements land on a broken node may fail one after another, with no pause between them.
  const isNoticed = isBroken && (world.heldSlots().length === 0 || calmFor > TEAMS_PATIENCE);
  if (!state.halts?.length && !isNoticed) {
    world.troubleSince = undefined;
    return;
  }
  world.troubleSince ??= timeline.now;
  if (timeline.now - world.troubleSince < TIME_TO_NOTICE) return;
  world.update = "good";
  world.controllers.reconcile();
  world.resume(() => true);
}

function mendApps(world: World, calmFor: number): void {
  const { store, workloads } = world;
  for (const { metadata } of calmFor > TEAMS_PATIENCE ? store.all("poddisruptionbudgets") : [])
    world.deleteBudget(metadata.name);
  for (const node of world.machines.keys()) {
    for (const { cause, subject = "" } of world.statusOf(node).waitReasons ?? []) {
      const app = subject.split("/").at(-1) ?? "";
      if (cause === "ReplacementNotReady") workloads.scale(app, workloads.replicasOf(app));
    }
  }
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
