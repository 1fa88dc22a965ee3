import { Nodes } from "../../shared/kube/resources.ts";
import { allowRemediationPatch } from "../../shared/marks/node.ts";
import { inParallel } from "../../shared/parallel.ts";
import type { Round, Term } from "../round.ts";

/** Gives medik8s back the nodes whose turn has stalled or lost its slot. On a machine that stays down, no agent can. */
export async function allowRemediation({ api, failures, view }: Term, { plan }: Round): Promise<undefined> {
  const moving = new Set(plan.fleet.heldSlots.flatMap(({ slot, stall }) => (stall ? [] : slot.holder)));
  const due = [...plan.fleet.fleetNodes.values()].filter(({ node }) => node.barsRemediation && !moving.has(node.name));
  await inParallel(due, ({ node: { name } }) =>
    failures.attempt({ what: `let medik8s remediate ${name}`, node: name }, async () =>
      view.nodes.observe(await api.update(Nodes, { name }, allowRemediationPatch)),
    ),
  );
}
