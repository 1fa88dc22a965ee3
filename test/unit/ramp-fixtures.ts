import type { World } from "./snapshots.ts";

export const SENTINEL = { sources: ["sentinel" as const] };

/** One wave, which reboots a minute after its grant. */
export function wave(world: World) {
  const granted = world.grant();
  world.advance("1m");
  for (const node of granted) world.enter(node, "Rebooting");
  world.finish(granted);
  return granted;
}
