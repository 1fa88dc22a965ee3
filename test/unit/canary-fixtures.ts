import type { Turn } from "../../shared/api/node-reboot.ts";
import { World } from "./snapshots.ts";

export const UNKNOWN = { sources: ["update-engine" as const] };
export const FAILING = { waitingFor: "Recovery", detail: "Not Ready." };
export const HEALTHY = { waitingFor: "Soak", detail: "Healthy." };

export const change = (world: World, node: string, fields: Partial<Turn>) =>
  world.setTurn(node, { ...world.turn(node), ...fields });

export function free(world: World, node: string, outcome = "Released") {
  for (const slot of world.slots.values())
    if (slot.holder === node)
      world.slots.set(slot.name, { ...slot, state: "Free", holder: "", outcome, releasedAt: world.now });
}

/** Node a is the canary of 2.0. */
export function onTrial(spec: object = {}) {
  const world = new World(["a", "b", "c", "d"], { maxUnavailable: 4, ...spec });
  world.stage("2.0");
  world.grant();
  return world;
}
