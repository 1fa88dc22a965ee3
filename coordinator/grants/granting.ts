import { type Grant, isHeldFor, offerPatch, reservePatch, type Slot, slotOf } from "../../shared/api/slot.ts";
import { Leases, NodeReboots, Nodes } from "../../shared/kube/resources.ts";
import { unless } from "../../shared/kube/transport.ts";
import { inParallel } from "../../shared/parallel.ts";
import { iso } from "../../shared/time/clock.ts";
import { isParticular } from "../failure-log.ts";
import type { Snapshot } from "../planner/fleet/snapshot.ts";
import type { PlannedGrant } from "../planner/grant/pass.ts";
import { plan } from "../planner/grant/plan.ts";
import type { Term } from "../round.ts";
import { refreshNodes } from "./refresh-nodes.ts";
import type { GrantRefusals } from "./refusals.ts";
import { takeBack } from "./slot-upkeep.ts";

type Reservation = Slot & { grant: Grant };

/** Few enough that the last offer of a batch follows its check closely. */
export const GRANTS_AT_ONCE = 32;

/**
 * Reserves, checks again and offers (G1). Leader election does not exclude a second coordinator, and a limit spans
 * several Leases. But each coordinator reads all slots after writing its own, so of two at least one sees the other.
 */
export class Granter {
  readonly #term: Term;
  readonly #identity: string;
  readonly #snapshot: () => Snapshot;
  readonly #refusals: GrantRefusals;
  #count = 0;

  constructor(term: Term, identity: string, snapshot: () => Snapshot, refusals: GrantRefusals) {
    this.#refusals = refusals;
    this.#term = term;
    this.#identity = identity;
    this.#snapshot = snapshot;
  }

  /**
   * Resolves to whether any node got an offer or a refusal, rather than all having lost a race. A reservation that an
   * error strands is withdrawn by the next pass.
   */
  async grant(grants: readonly PlannedGrant[], seen: readonly Slot[]): Promise<boolean> {
    let isAnyRefused = false;
    const unlessRefused = <T>(grant: PlannedGrant | Grant, write: Promise<T>): Promise<T | undefined> =>
      write.catch((error) => {
        if (!isParticular(error)) throw error;
        isAnyRefused = true;
        this.#refusals.note(grant, error);
        return undefined;
      });
    const attempts = await inParallel(grants.slice(0, GRANTS_AT_ONCE), (grant) =>
      unlessRefused(grant, this.#reserve(grant, seen)),
    );
    const reservations = attempts.filter((slot) => slot !== undefined);
    if (reservations.length === 0 && isAnyRefused) return true;
    const confirmed = this.#confirm(reservations, await this.#catchUp(reservations));
    const offers = await inParallel(reservations, async (slot) =>
      confirmed.has(slot) ? unlessRefused(slot.grant, this.#offer(slot)) : this.#withdraw(slot),
    );
    return offers.includes(true) || isAnyRefused;
  }

  async #reserve({ slot: name, ...planned }: PlannedGrant, seen: readonly Slot[]): Promise<Reservation | undefined> {
    const { api, clock, namespace, view } = this.#term;
    const at = iso(clock.now());
    const grant: Grant = { ...planned, id: `${this.#identity}/${at}/${++this.#count}`, by: this.#identity, at };
    // As the plan saw it: a turn that has used the slot since may have left a rollback on it that is not stored yet.
    const free = seen.find((slot) => slot.name === name);
    const { metadata, spec } = reservePatch(grant);
    const write = free
      ? api.swap(Leases, free, { metadata, spec })
      : api.create(Leases, { metadata: { ...metadata, name, namespace }, spec });
    const lease = await unless(write, 404, 409);
    view.slots.observe(lease);
    const slot = lease && slotOf(lease);
    return slot && { ...slot, grant };
  }

  /**
   * Reads afresh all that a limit depends on, however far the watches lag. The slots come first, for they order the
   * rest. Resolves to the Nodes that are gone.
   */
  async #catchUp(reservations: readonly Reservation[]): Promise<Set<string>> {
    const { api, view } = this.#term;
    await Promise.all([view.slots.refresh(), view.policies.refresh()]);
    const grants = reservations.map(({ grant }) => grant);
    const [gone] = await Promise.all([
      refreshNodes(this.#term, grants),
      view.state.refresh(),
      ...grants.map(async ({ node: name }) => view.nodes.observe(await api.get(Nodes, { name }))),
      ...grants.map(async ({ node: name }) => view.reboots.observe(await api.get(NodeReboots, { name }))),
    ]);
    return gone;
  }

  /** Plans again as if these reservations were not there. Everyone else's count as turns. */
  #confirm(reservations: readonly Reservation[], gone: ReadonlySet<string>): Set<Reservation> {
    const snapshot = this.#snapshot();
    const nodes = gone.size > 0 ? new Map([...snapshot.nodes].filter(([name]) => !gone.has(name))) : snapshot.nodes;
    const isOurs = (slot: Slot): boolean => reservations.some(({ holder, grant }) => isHeldFor(slot, holder, grant.id));
    const slots = snapshot.slots.map<Slot>((slot) => (isOurs(slot) ? { ...slot, state: "Free", holder: "" } : slot));
    const candidates = new Set(reservations.map(({ holder }) => holder));
    const { grants } = plan({ ...snapshot, nodes, slots }, this.#term.clock.now(), candidates);
    const due = new Map(grants.map((grant) => [grant.node, grant]));
    return new Set(reservations.filter(({ grant }) => isStillDue(grant, due.get(grant.node))));
  }

  async #offer(slot: Reservation): Promise<boolean> {
    const { api, clock, log, view } = this.#term;
    const lease = await unless(api.swap(Leases, slot, offerPatch(clock.now())), 404, 409);
    if (!lease) return false;
    view.slots.observe(lease);
    const status = { offer: { slot: slot.name, id: slot.grant.id }, waitReasons: null, waitingFor: null };
    try {
      view.reboots.observe(
        await unless(api.patch(NodeReboots, { name: slot.holder }, { status }, { subresource: "status" }), 404),
      );
    } catch (error) {
      // An offer that its agent cannot hear of would keep the slot from others until it timed out.
      if (isParticular(error)) await this.#withdraw({ ...slot, resourceVersion: lease.metadata.resourceVersion });
      throw error;
    }
    this.#refusals.clear(slot.grant);
    log.info({ node: slot.holder, slot: slot.name }, "Offered a slot");
    return true;
  }

  async #withdraw(slot: Reservation): Promise<boolean> {
    await takeBack(this.#term, slot, "Withdrawn");
    return false;
  }
}

/** An allowance may have grown since the reservation, but not shrunk: other coordinators have counted on what it says. */
function isStillDue(reserved: Grant, planned: PlannedGrant | undefined): boolean {
  const purposeOf = (grant: PlannedGrant | Grant): string =>
    [
      grant.nodeUid,
      grant.policyRevision,
      grant.targetVersion,
      grant.staged,
      grant.forUpdate,
      grant.zone,
      grant.maintenance,
    ].join(" ");
  if (!planned || purposeOf(planned) !== purposeOf(reserved)) return false;
  return Object.entries(reserved.terms?.allowances ?? {}).every(([tag, { pods, excused = 0, relief = 0 }]) => {
    const now = planned.terms?.allowances[tag];
    return now !== undefined && now.pods >= pods && (now.excused ?? 0) + (now.relief ?? 0) >= excused + relief;
  });
}
