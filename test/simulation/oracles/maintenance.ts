import { isMaintenanceAsked } from "../model/technician.ts";
import type { World } from "../model/world.ts";
import type { Report, Turn, Turns } from "./turns.ts";

/**
 * From the moment that Rota calls a machine safe until its technician is done, Rota neither uncordons it nor frees its
 * slot. Only a person who takes the slot or deletes the Node ends that sooner.
 */
export function checkMaintenance(world: World, turns: Turns, report: Report): void {
  const open = new Map<string, Turn>();
  /** Its maintenance has been called off, which its agent may hear only after it is asked for again. */
  const withdrawn = new WeakSet<Turn>();
  world.store.onChange("nodereboots", ({ name, before, after }) => {
    const turn = turns.latest.get(name);
    if (!turn?.wasOpened) open.delete(name);
    if (!turn || after?.status?.phase !== "Maintenance" || before?.status?.phase === "Maintenance") return;
    if (!turn.isMaintenance) report("Maintenance", `${turn.node} entered it in a turn that was begun for a reboot`);
    if (isMaintenanceAsked(world, turn.node) && !turn.lostAt && !withdrawn.has(turn)) open.set(turn.node, turn);
  });
  world.store.onChange("nodes", ({ name, before, after, by }) => {
    if (!isMaintenanceAsked(world, name)) {
      open.delete(name);
      for (const turn of turns.held.values()) if (turn.node === name) withdrawn.add(turn);
    }
    if (open.has(name) && by.role !== "other" && before?.spec?.unschedulable && !after?.spec?.unschedulable)
      report("Maintenance", `${by.name} uncordoned ${name} while someone had it open`);
  });
  turns.listeners.lost.push((turn, by) => {
    if (open.get(turn.node) !== turn) return;
    if (by.role !== "other")
      report("Maintenance", `${by.name} freed the slot of ${turn.node} while someone had it open`);
    open.delete(turn.node);
  });
}
