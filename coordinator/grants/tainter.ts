import type { Patch } from "../../shared/kube/api.ts";
import type { Taint } from "../../shared/kube/objects.ts";
import { Nodes } from "../../shared/kube/resources.ts";
import { unless } from "../../shared/kube/transport.ts";
import { inParallel } from "../../shared/parallel.ts";
import type { Job } from "../failure-log.ts";
import type { Plan } from "../planner/grant/pass.ts";
import { taintPatch } from "../planner/grant/taints.ts";
import type { Round, Task, Term } from "../round.ts";

const tainting = (node: string): Job => ({ what: `change the soft taint of ${node}`, node });

function patchOf(name: string, taints: readonly Taint[] | undefined, { tainted, shunned }: Plan): Patch | undefined {
  return taintPatch(taints, tainted.has(name), shunned.has(name));
}

/** Keeps the soft taints on the nodes that the plan names, and off all others. */
export class Tainter implements Task {
  readonly name = "taints";
  readonly pause = 20;
  readonly #term: Term;
  readonly #inFlight = new Map<string, Promise<void>>();

  constructor(term: Term) {
    this.#term = term;
  }

  async run(round: Round): Promise<undefined> {
    await this.#settle(round, this.#term.view.nodes.items.keys());
  }

  /** Before a grant, so that the first drain's pods already avoid the nodes that come next. */
  async putInPlace(round: Round): Promise<void> {
    // A taint is only a hint, so no grant waits for one that has failed before, or that fails now.
    const { failures } = this.#term;
    const names = [...round.plan.tainted].filter((name) => failures.isEmpty || !failures.failureOf(tainting(name)));
    await this.#settle(round, names).catch(() => undefined);
  }

  async #settle({ plan }: Round, names: Iterable<string>): Promise<void> {
    const due = [...names].filter((name) => this.#patchFor(name, plan));
    await inParallel(due, (name) => {
      const write = this.#inFlight.get(name) ?? this.#write(name, plan).finally(() => this.#inFlight.delete(name));
      this.#inFlight.set(name, write);
      return write;
    });
  }

  #patchFor(name: string, plan: Plan): Patch | undefined {
    const node = this.#term.view.nodes.items.get(name);
    return node && patchOf(name, node.taints, plan);
  }

  async #write(name: string, plan: Plan): Promise<void> {
    const { api, failures, signal, view } = this.#term;
    const patch = this.#patchFor(name, plan);
    if (!patch || signal.aborted) return;
    await failures.attempt(tainting(name), async () => {
      const swapped = await unless(
        api.swap(Nodes, { name, resourceVersion: view.nodes.versionOf(name) }, patch),
        404,
        409,
      );
      view.nodes.observe(
        swapped ?? (await api.update(Nodes, { name }, ({ spec }) => patchOf(name, spec?.taints, plan))),
      );
    });
  }
}
