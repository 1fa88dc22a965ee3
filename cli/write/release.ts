import { deadNodeAdvice } from "../../coordinator/planner/index.ts";
import { type Attribution, attributed } from "../../shared/api/attribution.ts";
import { MAINTENANCE } from "../../shared/api/names.ts";
import { PHASE_RULES } from "../../shared/api/phases.ts";
import { freePatch, releasePatch, type Slot, slotOf, slotsOf } from "../../shared/api/slot.ts";
import { UserError } from "../../shared/errors.ts";
import { Leases, Nodes } from "../../shared/kube/resources.ts";
import { requireInstallation, type Session, unknownNodes } from "../session.ts";
import { nothingToDo, runChange, type WriteFlags } from "./change.ts";
import { annotator } from "./nodes.ts";
import { whoAsks } from "./who.ts";

export function release(name: string, flags: WriteFlags & { reason?: string }): Promise<void> {
  return runChange(flags, async (session) => {
    const { api, namespace } = session;
    if (!name) throw new UserError("Name the node whose slot to free. See who holds one with: rota status");
    const [leases, node] = await Promise.all([api.list(Leases, { namespace }), api.get(Nodes, { name })]);
    const held = slotsOf(leases).filter(({ holder }) => holder === name);
    if (held.length === 0) {
      if (!node) throw unknownNodes([name]);
      await requireInstallation(session);
      return nothingToDo(`${name} holds no slot.`, deadNodeAdvice(name));
    }
    // Or it would only ask for its next maintenance turn.
    const maintained = held.some(({ turn }) => turn?.maintenance) ? node : undefined;
    return {
      steps: [
        ...held.map(freeingStep),
        ...(maintained ? [`end the maintenance of ${name}, and so uncordon it at once`] : []),
      ],
      warnings: held.some(({ turn }) => !turn || !PHASE_RULES[turn.phase].mayHaveRebooted)
        ? [`${name} has not rebooted yet. Its agent will abort the turn${maintained ? "" : ", and ask for another"}.`]
        : [`The next node may then start, although ${name} has not proved healthy.`, ...held.flatMap(canaryWarning)],
      notes: [deadNodeAdvice(name)],
      apply: async () => {
        const who = await whoAsks(session, flags.reason);
        for (const slot of held) await freeSlot(session, slot, who);
        if (maintained) await annotator(api, attributed(MAINTENANCE))(maintained);
      },
    };
  });
}

function canaryWarning({ holder, turn }: Slot): string[] {
  if (turn?.maintenance || !(turn?.targetVersion || turn?.staged)) return [];
  return [`If ${holder} is unhealthy and no node has proven ${turn.targetVersion ?? "its update"}, this halts that.`];
}

export function freeingStep({ name, holder, turn, state }: Slot): string {
  return `free the slot ${name}, held by ${holder} (${turn?.phase ?? state})`;
}

/** Frees the turn that the person saw. The slot may have gone to another while they were reading. */
export async function freeSlot({ api, clock }: Session, seen: Slot, who?: Attribution): Promise<void> {
  await api.update(Leases, seen, (lease) => {
    const slot = slotOf(lease);
    const isSameTurn = slot?.holder === seen.holder && slot.grant?.id === seen.grant?.id;
    if (!isSameTurn) return undefined;
    return who ? releasePatch(seen, who, clock.now()) : freePatch("Released", clock.now());
  });
}
