import type { NodeRebootStatus } from "../../../shared/api/node-reboot.ts";
import type { Node } from "../../../shared/kube/objects.ts";
import { PHASE_LABEL } from "./policies.ts";
import type { Surroundings } from "./process.ts";
import { PERSON } from "./store.ts";

export const MAINTENANCE = "rota.dev/maintenance";

/** How long a technician waits for the NodeReboot to say that a drained machine is safe. */
const PATIENCE = 120_000;

interface Home extends Surroundings {
  machines: ReadonlyMap<string, { powerCycle(): void }>;
  statusOf(node: string): NodeRebootStatus;
}

export function isMaintenanceAsked({ store }: Pick<Home, "store">, node: string): boolean {
  return store.get("nodes", node)?.metadata.annotations?.[MAINTENANCE] !== undefined;
}

/** Works on each machine that Rota calls safe: turns it off up to twice, and then says that the work is done. */
export function employTechnician(world: Home): void {
  const { store, timeline } = world;
  const callOff = (name: string) =>
    store.patch("nodes", name, { metadata: { annotations: { [MAINTENANCE]: null } } }, PERSON);
  const work = (name: string) => {
    const takes = timeline.between(1, 10_000);
    for (let cycles = timeline.between(0, 2); cycles > 0; cycles--)
      timeline.after(timeline.between(0, takes), () => world.machines.get(name)?.powerCycle());
    timeline.after(takes, () => callOff(name));
  };
  store.onChange("nodereboots", ({ name, before, after }) => {
    if (after?.status?.phase === "Maintenance" && before?.status?.phase !== "Maintenance") work(name);
  });
  store.onChange("nodes", ({ name, before, after }) => {
    if (isInMaintenance(after) && !isInMaintenance(before)) {
      const isUntold = () => isInMaintenance(store.get("nodes", name)) && world.statusOf(name).phase !== "Maintenance";
      timeline.after(PATIENCE, () => isUntold() && callOff(name));
    }
    const isAskedAgain = isMaintenanceAsked(world, name) && !before?.metadata.annotations?.[MAINTENANCE];
    if (isAskedAgain && world.statusOf(name).phase === "Maintenance") work(name);
  });
}

function isInMaintenance(node: Node | undefined): boolean {
  return node?.metadata.labels?.[PHASE_LABEL] === "Maintenance";
}
