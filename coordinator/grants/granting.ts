import { because } from "../../shared/api/causes.ts";
import type { Blocker } from "../../shared/api/reasons.ts";
import {
  freePatch,
  type Grant,
  isHeldFor,
  offerPatch,
  reservePatch,
  type Slot,
  slotOf,
} from "../../shared/api/slot.ts";
import { messageOf } from "../../shared/errors.ts";
import { Leases, NodeReboots, Nodes } from "../../shared/kube/resources.ts";
import { hasCode, unless } from "../../shared/kube/transport.ts";
import { inParallel } from "../../shared/parallel.ts";
import { plainText } from "../../shared/text.ts";
import { iso } from "../../shared/time/clock.ts";
import { type PlannedGrant, plan } from "../planner/plan.ts";
import type { Snapshot } from "../planner/snapshot.ts";
import type { Term } from "../round.ts";
import { refreshNodes } from "./refresh-nodes.ts";

type Reservation = Slot & { grant: Grant };

/** Few enough that the last offer of a batch follows its check closely. */
const GRANTS_AT_ONCE = 32;

/**
 * Reserves, checks again and offers (G1). Leader election does not exclude a second coordinator, and a limit spans
 * several Leases. But each coordinator reads all slots after writing its own, so of two at least one sees the other.
 */
export class Granter {
  /** By node, why the API server would not let its grant be made (G7). */
  readonly refusals = new Map<string, Blocker[]>();
  readonly #term: Term;
  readonly #identity: string;
  readonly #snapshot: () => Snapshot;
  #count = 0;

  constructor(term: Term, identity: string, snapshot: () => Snapshot) {
    this.#term = term;
    this.#identity = identity;
    this.#snapshot = snapshot;
  }

  /** Resolves to whether any node got an offer. A reservation that an error strands is withdrawn by the next pass. */
  async grant(grants: readonly PlannedGrant[], seen: readonly Slot[]): Promise<boolean> {
    try {
      const isOffered = await this.#attempt(grants, seen);
      this.refusals.clear();
      return isOffered;
    } catch (error) {
      const message = `It is this node's turn, but the coordinator cannot grant it: ${plainText(messageOf(error), 400)}`;
      const unblockedBy = "Check the coordinator's rights, and any quota or webhook on Leases. See: rota doctor";
      for (const { node } of hasCode(error, 400, 403, 422) ? grants : []) {
        this.refusals.set(node, [{ ...because("GrantRefused"), subject: "coordinator", message, unblockedBy }]);
      }
      throw error;
    }
  }

  async #attempt(grants: readonly PlannedGrant[], seen: readonly Slot[]): Promise<boolean> {
    const attempts = await inParallel(grants.slice(0, GRANTS_AT_ONCE), (grant) => this.#reserve(grant, seen));
    const reservations = attempts.filter((slot) => slot !== undefined);
    const confirmed = this.#confirm(reservations, await this.#catchUp(reservations));
    const settle = (slot: Reservation): Promise<boolean> =>
      confirmed.has(slot) ? this.#offer(slot) : this.#withdraw(slot);
    return (await inParallel(reservations, settle)).includes(true);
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
    const terms = ({ nodeUid, policyRevision, targetVersion, zone }: PlannedGrant | Grant): string =>
      [nodeUid, policyRevision, targetVersion, zone].join(" ");
    const stillDue = new Set(grants.map(terms));
    return new Set(reservations.filter(({ grant }) => stillDue.has(terms(grant))));
  }

  async #offer(slot: Reservation): Promise<boolean> {
    const { api, clock, log, view } = this.#term;
    const lease = await unless(api.swap(Leases, slot, offerPatch(clock.now())), 404, 409);
    if (!lease) return false;
    view.slots.observe(lease);
    const status = { offer: { slot: slot.name, id: slot.grant.id }, waitReasons: null, waitingFor: null };
    view.reboots.observe(
      await unless(api.patch(NodeReboots, { name: slot.holder }, { status }, { subresource: "status" }), 404),
    );
    log.info({ node: slot.holder, slot: slot.name }, "Offered a slot");
    return true;
  }

  async #withdraw(slot: Reservation): Promise<boolean> {
    const { api, clock, view } = this.#term;
    view.slots.observe(await unless(api.swap(Leases, slot, freePatch("Withdrawn", clock.now())), 404, 409));
    return false;
  }
}
