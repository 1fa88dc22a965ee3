import { messageOf } from "../../shared/errors.ts";
import type { Patch } from "../../shared/kube/api.ts";
import { Nodes } from "../../shared/kube/resources.ts";
import { unless } from "../../shared/kube/transport.ts";
import { inParallel } from "../../shared/parallel.ts";
import { taintPatch } from "../planner/taints.ts";
import type { Round, Task, Term } from "../round.ts";

const RETRY_INTERVAL = 10_000;

/** Keeps the soft taint on the nodes that the plan names, and off all others. */
export class Tainter implements Task {
  readonly name = "taints";
  readonly pause = 20;
  readonly #term: Term;
  readonly #inFlight = new Map<string, Promise<void>>();
  readonly #retryAt = new Map<string, number>();

  constructor(term: Term) {
    this.#term = term;
  }

  async run(round: Round): Promise<number | undefined> {
    await this.#settle(round, this.#term.view.nodes.items.keys());
    return this.#retryAt.size > 0 ? this.#term.clock.now() + RETRY_INTERVAL : undefined;
  }

  /** Before a grant, so that the first drain's pods already avoid the nodes that come next. */
  async putInPlace(round: Round): Promise<void> {
    await this.#settle(round, round.plan.tainted);
  }

  async #settle({ plan }: Round, names: Iterable<string>): Promise<void> {
    // Not the round's time: in a quiet cluster no new round comes, and the retry would never be due.
    const now = this.#term.clock.now();
    for (const [name, time] of this.#retryAt) if (time <= now) this.#retryAt.delete(name);
    const due = [...names].filter((name) => !this.#retryAt.has(name) && this.#patchFor(name, plan.tainted.has(name)));
    await inParallel(due, (name) => {
      const write =
        this.#inFlight.get(name) ??
        this.#write(name, plan.tainted.has(name)).finally(() => this.#inFlight.delete(name));
      this.#inFlight.set(name, write);
      return write;
    });
  }

  #patchFor(name: string, wanted: boolean): Patch | undefined {
    const node = this.#term.view.nodes.items.get(name);
    return node && taintPatch(node.taints, wanted);
  }

  /** A taint is only a hint, so a Node that refuses it holds up no turn. */
  async #write(name: string, wanted: boolean): Promise<void> {
    const { api, clock, log, signal, view } = this.#term;
    const patch = this.#patchFor(name, wanted);
    if (!patch || signal.aborted) return;
    try {
      const swapped = await unless(
        api.swap(Nodes, { name, resourceVersion: view.nodes.versionOf(name) }, patch),
        404,
        409,
      );
      view.nodes.observe(
        swapped ?? (await api.update(Nodes, { name }, ({ spec }) => taintPatch(spec?.taints, wanted))),
      );
    } catch (error) {
      this.#retryAt.set(name, clock.now() + RETRY_INTERVAL);
      log.warn({ node: name, error: messageOf(error) }, "Could not change a Node's taint");
    }
  }
}
