import { deadNodeAdvice, type Ruling, verdictOnRelease } from "../../coordinator/planner/index.ts";
import { ClusterView } from "../../coordinator/view/index.ts";
import { attributed } from "../../shared/api/attribution.ts";
import { MAINTENANCE } from "../../shared/api/names.ts";
import { PHASE_RULES } from "../../shared/api/phases.ts";
import { freePatch, type Releaser, releasePatch, type Slot, slotOf } from "../../shared/api/slot.ts";
import { UserError } from "../../shared/errors.ts";
import { Leases, Nodes } from "../../shared/kube/resources.ts";
import { nodeInfoOf } from "../../shared/model/cluster/node.ts";
import { unknownNodes } from "../node-choice.ts";
import { hasCrds, NO_EXTRAS, readFleet } from "../read/cluster.ts";
import { requireInstallation, type Session } from "../session.ts";
import { nothingToDo, runChange, type WriteFlags } from "./change.ts";
import { annotator } from "./nodes.ts";
import { resumeCommand, scopeOf } from "./pause.ts";
import { whoAsks } from "./who.ts";

export function release(name: string, flags: WriteFlags & { reason?: string }): Promise<void> {
  return runChange(flags, async (session) => {
    const { api, clock } = session;
    if (!name) throw new UserError("Name the node whose slot to free. See who holds one with: rota status");
    const view = new ClusterView(session);
    const [node] = await Promise.all([api.get(Nodes, { name }), view.slots.refresh()]);
    const held = [...view.slots.items.values()].filter(({ holder }) => holder === name);
    const advice = deadNodeAdvice(name, node && nodeInfoOf(node).controlPlane);
    if (held.length === 0) {
      if (!node) throw unknownNodes([name]);
      await requireInstallation(session);
      return nothingToDo(`${name} holds no slot.`, advice);
    }
    // A verdict weighs what other nodes have shown. A slot can be freed also where the CRDs are gone.
    await readFleet(view, await hasCrds(api));
    const rulings = held.map((slot) => verdictOnRelease(slot, view.snapshot(NO_EXTRAS), clock.now()));
    // Or it would only ask for its next maintenance turn.
    const maintained = held.some(({ turn }) => turn?.maintenance) ? node : undefined;
    return {
      steps: [
        ...held.map(freeingStep),
        ...(maintained ? [`end the maintenance of ${name}, and so uncordon it at once`] : []),
        ...rulings.flatMap((ruling) => (ruling?.verdict.halts ? haltingStep(ruling) : [])),
      ],
      warnings: [
        held.some(({ turn }) => !turn || !PHASE_RULES[turn.phase].mayHaveRebooted)
          ? `${name} has not rebooted yet. Its agent will abort the turn${maintained ? "" : ", and ask for another"}.`
          : `The turn ends without its soak, so ${name} has not proved healthy.`,
        ...rulings.flatMap((ruling) => (ruling ? consequenceOf(ruling) : [])),
      ],
      notes: [advice],
      apply: async () => {
        const who = await whoAsks(session, flags.reason);
        for (const [index, slot] of held.entries())
          await freeSlot(session, slot, { ...who, verdict: rulings[index]?.verdict ?? { halts: false } });
        if (maintained) await annotator(api, attributed(MAINTENANCE))(maintained);
      },
    };
  });
}

function haltingStep({ verdict, scope }: Ruling): string {
  return `halt ${scopeOf(scope)}, because ${verdict.reason}`;
}

function consequenceOf({ verdict: { halts, strike }, scope }: Ruling): string {
  if (halts) return `This halts it until you run: ${resumeCommand(scope)}`;
  const spared = `This will not halt ${scopeOf(scope)}, so the next node may start.`;
  return strike
    ? `${spared} It counts as one failure (${strike.reason}), and a second would be blamed on the update.`
    : spared;
}

export function freeingStep({ name, holder, turn, state }: Slot): string {
  return `free the slot ${name}, held by ${holder} (${turn?.phase ?? state})`;
}

/** Frees the turn that the person saw. The slot may have gone to another while they were reading. */
export async function freeSlot({ api, clock }: Session, seen: Slot, who?: Releaser): Promise<void> {
  await api.update(Leases, seen, (lease) => {
    const slot = slotOf(lease);
    const isSameTurn = slot?.holder === seen.holder && slot.grant?.id === seen.grant?.id;
    if (!isSameTurn) return undefined;
    return who ? releasePatch(seen, who, clock.now()) : freePatch("Released", clock.now());
  });
}
