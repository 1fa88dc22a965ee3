import { PERSON } from "./store.ts";
import type { World } from "./world.ts";

export const MAINTENANCE = "rota.dev/maintenance";

export function isMaintenanceAsked({ store }: Pick<World, "store">, node: string): boolean {
  return store.get("nodes", node)?.metadata.annotations?.[MAINTENANCE] !== undefined;
}

/** Works on each machine that Rota calls safe: turns it off up to twice, and then says that the work is done. */
export function employTechnician(world: World): void {
  const { store, timeline } = world;
  const work = (name: string) => {
    const takes = timeline.between(1, 10_000);
    for (let cycles = timeline.between(0, 2); cycles > 0; cycles--)
      timeline.after(timeline.between(0, takes), () => world.machines.get(name)?.powerCycle());
    const done = { metadata: { annotations: { [MAINTENANCE]: null } } };
    timeline.after(takes, () => store.patch("nodes", name, done, PERSON));
  };
  store.onChange("nodereboots", ({ name, before, after }) => {
    if (after?.status?.phase === "Maintenance" && before?.status?.phase !== "Maintenance") work(name);
  });
  store.onChange("nodes", ({ name, before }) => {
    const isAskedAgain = isMaintenanceAsked(world, name) && !before?.metadata.annotations?.[MAINTENANCE];
    if (isAskedAgain && world.statusOf(name).phase === "Maintenance") work(name);
  });
}
