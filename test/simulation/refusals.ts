import type { Request } from "../../shared/kube/transport.ts";
import type { Fault, Target } from "./fault-kinds.ts";
import type { Refusal } from "./model/api-server.ts";
import { PHASE_LABEL, poolOf } from "./model/policies.ts";
import type { Actor } from "./model/store.ts";

/** Refusals that last, as a missing right or an admission rule makes them: of one object, or of one verb. */

/** One that would last this long lasts until the nodes that it does not touch have had their turns. */
const UNTIL_OTHERS_ARE_DONE = 30_000;

type Rule = (target: Target) => Pick<Refusal, "applies"> & Partial<Pick<Refusal, "touches" | "pins">>;

function refused(rule: Rule): Fault {
  return (target) => {
    const { server } = target.world;
    const isLasting = target.duration >= UNTIL_OTHERS_ARE_DONE;
    const refusal: Refusal = {
      touches: (node) => node === target.machine.name,
      pins: () => false,
      ...rule(target),
      isLasting,
    };
    server.refusals.add(refusal);
    return isLasting ? undefined : () => server.lift(refusal);
  };
}

const writes = ({ method, plural }: Request, kind: string) => method !== "GET" && plural === kind;
const isAgent = ({ machine }: Target, by: Actor) => by.node === machine.name;
const slotOf = ({ world, machine }: Target) =>
  world.heldSlots().find(({ spec }) => spec?.holderIdentity === machine.name);
const mayBeGoingDown = (target: Target) =>
  [slotOf(target)?.metadata.labels?.[PHASE_LABEL], target.world.statusOf(target.machine.name).turn?.phase].includes(
    "Rebooting",
  );
/** `rota maintain` has called the machine safe, so Rota must keep it. The model's technician still waits for the phase. */
const isLeftOpen = ({ world, machine }: Target) => {
  const { phase, turn } = world.statusOf(machine.name);
  return turn?.phase === "Maintenance" && phase !== "Maintenance";
};
const isMarked = ({ world, machine }: Target) =>
  world.store.get("nodes", machine.name)?.metadata.annotations?.["rota.dev/marks"] !== undefined;
/** An agent does nothing without a NodeReboot. */
const isStranded = (target: Target) =>
  !target.world.store.get("nodereboots", target.machine.name) && (!!slotOf(target) || isMarked(target));

export const REFUSALS = {
  "admission refuses the agent's status writes": refused((target) => ({
    applies: (request, by) => isAgent(target, by) && writes(request, "nodereboots"),
    pins: () => mayBeGoingDown(target) || isLeftOpen(target) || isStranded(target),
  })),
  "admission refuses the agent's Node writes": refused((target) => ({
    applies: (request, by) => isAgent(target, by) && writes(request, "nodes"),
    pins: () => isMarked(target) || (!!slotOf(target) && target.machine.boots > 0),
  })),
  "admission refuses the agent's Lease writes": refused((target) => ({
    applies: (request, by) => isAgent(target, by) && writes(request, "leases"),
    pins: () => !/^(Reserved|Offered)$/.test(slotOf(target)?.metadata.labels?.[PHASE_LABEL] ?? "Offered"),
  })),
  "admission refuses the agent's evictions": refused((target) => ({
    applies: ({ subresource }, by) => isAgent(target, by) && subresource === "eviction",
  })),
  "the agent may not read rota-state": refused((target) => ({
    applies: ({ plural }, by) => isAgent(target, by) && plural === "configmaps",
    pins: () => mayBeGoingDown(target),
  })),
  "admission refuses coordinators' writes to one NodeReboot": refused(({ machine }) => ({
    applies: (request, by) =>
      by.role === "coordinator" && writes(request, "nodereboots") && request.name === machine.name,
  })),
  "admission refuses coordinators' writes to one Node": refused(({ machine }) => ({
    applies: (request, by) => by.role === "coordinator" && writes(request, "nodes") && request.name === machine.name,
    touches: () => false,
  })),
  "admission refuses coordinators' writes to one policy's Leases": refused(({ world, machine }) => {
    const poolNow = (name: string) => {
      const node = world.store.get("nodes", name);
      return node && poolOf(node);
    };
    const pool = poolNow(machine.name);
    const isIts = (lease = "") => lease.startsWith(`reboot-${pool}-`);
    return {
      applies: (request, by) =>
        by.role === "coordinator" &&
        writes(request, "leases") &&
        isIts(request.name ?? (request.body as { metadata: { name: string } }).metadata.name),
      touches: (node) => poolNow(node) === pool,
      pins: () => world.heldSlots().some(({ metadata }) => isIts(metadata.name)),
    };
  }),
  "admission refuses coordinators' writes to rota-state": refused(({ world }) => ({
    applies: (request, by) => by.role === "coordinator" && writes(request, "configmaps"),
    // The refused write is the record of that node's failure, which its next turn would wipe out.
    touches: (node) => /RolledBack|Released/.test(world.statusOf(node).history?.[0]?.outcome ?? ""),
    // Nobody can lift a halt that is not stored.
    pins: () => [...world.machines.keys()].some((node) => world.statusOf(node).waitingFor?.includes("Halted")),
  })),
} satisfies Record<string, Fault>;
