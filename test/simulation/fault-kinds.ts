import { UnreachableError } from "../../shared/kube/transport.ts";
import type { Ailment, Machine } from "./model/machine.ts";
import { poolOf, type Rules } from "./model/policies.ts";
import type { Mishap, Process, Site } from "./model/process.ts";
import type { Replica } from "./model/replica.ts";
import { PERSON, type Plural } from "./model/store.ts";
import type { World } from "./model/world.ts";

/** The ways in which a fault can do its harm. `faults.ts` names each use of them. */

export interface Target {
  world: World;
  machine: Machine;
  replica: Replica;
  duration: number;
}

/** Does its harm, and returns what to do when its duration is over. */
export type Fault = (target: Target) => (() => unknown) | undefined;
type Victim = (target: Target) => { site: Site; process?: Process };

export const agent: Victim = ({ machine }) => ({ site: machine.site, process: machine.agent });
export const coordinator: Victim = ({ replica }) => replica;

export function once(action: (target: Target) => unknown): Fault {
  return (target) => void action(target);
}

export function freezes(victim: Victim): Fault {
  return once((target) => victim(target).process?.freeze(target.duration));
}

/** When the trouble that begins now at the victim's site will end. */
function endOf(victim: Victim, target: Target): number {
  return victim(target).site.troubleUntil(target.world.timeline.now + target.duration);
}

export function offline(victim: Victim): Fault {
  return once((target) => {
    victim(target).site.offlineUntil = endOf(victim, target);
    victim(target).process?.dropWatches(new UnreachableError("connection reset"));
  });
}

export function slow(victim: Victim): Fault {
  return once((target) => Object.assign(victim(target).site, { slowUntil: endOf(victim, target) }));
}

export function lags(victim: Victim, ...plurals: Plural[]): Fault {
  return once((target) => {
    for (const plural of plurals) victim(target).site.laggingUntil.set(plural, endOf(victim, target));
  });
}

export function mishap(victim: Victim, fate: Mishap["fate"], plural?: Plural): Fault {
  return once((target) => victim(target).site.mishaps.push({ fate, plural, delay: target.duration }));
}

export function skewed(victim: Victim, skew: number): Fault {
  return (target) => {
    const { site } = victim(target);
    const { controllers, workloads } = target.world;
    const step = (by: number) => {
      site.skew += by;
      // To an agent whose clock is behind, no new pod has been Ready for `minReadySeconds`, so a surge fails.
      for (const [name, app] of victim === agent && site.skew < 0 ? workloads.apps : [])
        if (app.minReadySeconds) controllers.hindered.add(name);
      target.world.furthestAhead = Math.max(target.world.furthestAhead, site.skew);
    };
    step(skew);
    return () => step(-skew);
  };
}

/** The next time that it can happen. */
export function prone(ailment: Ailment): Fault {
  return once(({ machine }) => machine.ailments.add(ailment));
}

export function ails(ailment: Ailment, least = 0): Fault {
  return ({ world, machine }) => {
    machine.ailments.add(ailment);
    if (ailment === "notReady") machine.report();
    return () =>
      world.timeline.after(least, () => {
        machine.ailments.delete(ailment);
        if (ailment === "notReady") machine.report();
        world.controllers.reconcile();
      });
  };
}

export function edited(change: Partial<Rules>): Fault {
  return ({ world, machine }) => {
    const node = world.store.get("nodes", machine.name);
    const pool = node ? poolOf(node) : "main";
    world.editPolicy(pool, change);
    return () => world.editPolicy(pool, { closesAt: undefined, ...world.scenario.rules });
  };
}

export function patched(patch: object, undo?: object): Fault {
  return ({ world: { store }, machine: { name } }) => {
    store.patch("nodes", name, patch, PERSON);
    return undo && (() => store.patch("nodes", name, undo, PERSON));
  };
}

/** A person leaves a mark of their own, and takes off only that. */
export function marks(isPresent: (target: Target) => unknown, patch: object, undo: object): Fault {
  return (target) => {
    const uid = () => target.world.store.get("nodes", target.machine.name)?.metadata.uid;
    const marked = uid();
    const unmark = isPresent(target) ? undefined : patched(patch, undo)(target);
    return () => uid() === marked && unmark?.();
  };
}

export function onSlot(action: (world: World, slot: string) => void): Fault {
  return once(({ world, machine }) => {
    const slot = world.heldSlots().find(({ spec }) => spec?.holderIdentity === machine.name);
    if (slot) action(world, slot.metadata.name);
  });
}
