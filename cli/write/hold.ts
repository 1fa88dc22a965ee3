import { attributed } from "../../shared/api/attribution.ts";
import { HOLD } from "../../shared/api/names.ts";
import { readState } from "../../shared/api/state.ts";
import { UserError } from "../../shared/errors.ts";
import type { Node } from "../../shared/kube/objects.ts";
import { unless } from "../../shared/kube/transport.ts";
import { overridesAt } from "../../shared/rules/lifts.ts";
import { plainText } from "../../shared/text.ts";
import { nodeChoice } from "../node-choice.ts";
import type { Session } from "../session.ts";
import { nothingToDo, runChange, type WriteFlags } from "./change.ts";
import { annotator, listOfNodes, MOST_NAMED, nameOf } from "./nodes.ts";
import { whoAsks } from "./who.ts";

interface HoldFlags extends WriteFlags {
  selector?: string;
  reason?: string;
}

export function hold(names: string[], flags: HoldFlags): Promise<void> {
  const readChosen = nodeChoice("hold", names, flags.selector);
  return runChange(flags, async (session) => {
    const { api } = session;
    const [nodes, who] = await Promise.all([readChosen(api), whoAsks(session, flags.reason)]);
    const reason = plainText(flags.reason ?? "") || "held with rota hold";
    return {
      steps: [`hold ${listOfNodes(nodes)} (${reason})`],
      warnings: ["A held node starts no turn. A turn that has not rebooted yet aborts."],
      notes: [`To let go, run: rota unhold ${flags.selector ? `-l '${flags.selector}'` : names.join(" ")}`],
      apply: (progress) =>
        progress.plan("hold the nodes", nodes, nameOf, annotator(api, attributed(HOLD, { value: reason, who })))(),
      andThen: () => requireInForce(session, nodes),
    };
  });
}

/** Whoever holds a node relies on it, so a hold that an override lifts is a failure. */
async function requireInForce({ api, clock, namespace }: Session, nodes: Node[]): Promise<void> {
  const state = await unless(readState(api, namespace), 403);
  const overrides = state && overridesAt(state, clock.now());
  const lifted = nodes.filter((node) => overrides?.get(nameOf(node))?.some(({ ignore }) => ignore.includes("holds")));
  if (lifted.length === 0) return;
  throw new UserError(
    `The hold is set, but an override lifts holds on ${listOfNodes(lifted)}. To make it count, run: rota request --cancel ${lifted.length > MOST_NAMED ? "--all" : lifted.map(nameOf).join(" ")}`,
  );
}

export function unhold(names: string[], flags: HoldFlags): Promise<void> {
  const readChosen = nodeChoice("unhold", names, flags.selector);
  return runChange(flags, async ({ api }) => {
    const nodes = await readChosen(api);
    const held = nodes.filter(({ metadata }) => metadata.annotations?.[HOLD] !== undefined);
    const notes = nodes
      .filter((node) => !held.includes(node))
      .slice(0, MOST_NAMED)
      .map(({ metadata: { name } }) => `${name} has no hold of its own. If a pod holds it, see: rota why ${name}`);
    if (held.length === 0) return nothingToDo(...notes);
    return {
      steps: held.map(
        ({ metadata }) => `lift the hold on ${metadata.name} (${plainText(metadata.annotations?.[HOLD] ?? "")})`,
      ),
      notes,
      apply: (progress) => progress.plan("lift the holds", held, nameOf, annotator(api, attributed(HOLD)))(),
    };
  });
}
