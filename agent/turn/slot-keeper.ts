import type { NodeRebootStatus, Turn } from "../../shared/api/node-reboot.ts";
import { freePatch, holdPatch, isHeldFor, SLOT_DURATION, type Slot, slotOf, slotsOf } from "../../shared/api/slot.ts";
import { isSameJson } from "../../shared/json.ts";
import type { Patch } from "../../shared/kube/api.ts";
import { Cache, named, whole } from "../../shared/kube/cache.ts";
import type { Key, Lease, Node } from "../../shared/kube/objects.ts";
import { Leases } from "../../shared/kube/resources.ts";
import type { Runtime } from "../../shared/runtime.ts";
import { NEVER } from "../../shared/time/alarm.ts";
import type { Boot } from "../host/host.ts";
import type { TurnContext } from "./context.ts";
import { begun } from "./transitions.ts";

const RENEW_INTERVAL = SLOT_DURATION / 4;
export const SLOT_GONE = "Someone released or deleted its slot.";

function isOwn(slot: Slot | undefined, { metadata }: Node): slot is Slot {
  return slot?.holder === metadata.name && slot.grant?.nodeUid === metadata.uid;
}

/** A turn that this node accepted but that its NodeReboot does not show: the write was lost, or the object deleted. */
export async function findAcceptedTurn({ api, namespace }: Runtime, node: Node): Promise<Turn | undefined> {
  return slotsOf(await api.list(Leases, { namespace })).find((slot) => slot.state === "Accepted" && isOwn(slot, node))
    ?.turn;
}

/** The slot is the authority, and the offer only says where to look. Accepting twice is accepting once. */
export async function acceptOffer(
  runtime: Runtime,
  status: NodeRebootStatus,
  node: Node,
  boot: Boot,
): Promise<Turn | undefined> {
  const { api, clock, namespace } = runtime;
  if (!status.offer) return undefined;
  const lease = await api.update(Leases, { namespace, name: status.offer.slot }, (current) => {
    const slot = slotOf(current);
    const isWanted = status.need && !status.obstacles?.length;
    if (!isOwn(slot, node) || slot.state !== "Offered" || !slot.grant || !isWanted) return undefined;
    return holdPatch(begun(slot.name, slot.grant, status, boot, clock.now()), clock.now());
  });
  const slot = lease && slotOf(lease);
  return isOwn(slot, node) && slot.state === "Accepted" ? slot.turn : undefined;
}

/** Keeps the turn's slot renewed and its copy of the record current, and notices if someone takes it. */
export class SlotKeeper {
  readonly cache: Cache<Lease>;
  readonly #context: TurnContext;
  readonly #key: Key;

  constructor(context: TurnContext, { slot: name }: Turn) {
    const { namespace, wake } = context;
    this.#context = context;
    this.#key = { namespace, name };
    this.cache = new Cache(context, { resource: Leases, scope: named(name, namespace), project: whole, wake });
  }

  /** Resolves to when it is next to be renewed, which is never if the slot is no longer this turn's. */
  async hold(turn: Turn): Promise<number> {
    const { clock } = this.#context;
    const slot = await this.#write(turn, this.#cached(), (held) => {
      const isCurrent =
        isSameJson(essenceOf(held.turn), essenceOf(turn)) && clock.now() < held.renewedAt + RENEW_INTERVAL;
      return isCurrent ? undefined : holdPatch(turn, clock.now());
    });
    return slot ? slot.renewedAt + RENEW_INTERVAL : NEVER;
  }

  /** By a consistent read, for the moments at which a lagging watch would do harm (G2). */
  async isStillHeld(turn: Turn): Promise<boolean> {
    return (await this.#write(turn, this.#key, () => undefined)) !== undefined;
  }

  async free(turn: Turn): Promise<void> {
    await this.#write(turn, this.#cached(), () =>
      freePatch(turn.outcome ?? "Aborted", this.#context.clock.now(), turn),
    );
  }

  #cached(): Lease | undefined {
    return [...this.cache.items.values()][0];
  }

  /** Never touches a slot that has gone to another turn. Resolves to the slot if it is this turn's afterwards. */
  async #write(
    turn: Turn,
    start: Lease | Key | undefined,
    change: (held: Slot) => Patch | undefined,
  ): Promise<Slot | undefined> {
    const { api, nodeName } = this.#context;
    const held = (lease: Lease | undefined): Slot | undefined => {
      const slot = lease && slotOf(lease);
      return isHeldFor(slot, nodeName, turn.id) ? slot : undefined;
    };
    const lease =
      start &&
      (await api.update(Leases, start, (current) => {
        const slot = held(current);
        return slot && change(slot);
      }));
    this.cache.observe(lease);
    return held(lease);
  }
}

/** What others read from the slot. The running commentary would only wake them. */
function essenceOf(turn: Turn | undefined): Partial<Turn> | undefined {
  return turn && { ...turn, soaking: undefined, waitingFor: undefined, detail: turn.stalled ? turn.detail : undefined };
}
