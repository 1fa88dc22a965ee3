import type { Pod } from "../../../shared/kube/objects.ts";
import { type App, isTied, keepsApart } from "../model/apps.ts";
import { appOf, isAppPod, isReady, podsOf } from "../model/pods.ts";
import { SHORTEST_TIMEOUT } from "../model/policies.ts";
import type { World } from "../model/world.ts";
import type { Turn, Turns } from "./turns.ts";

/** What one turn has met since its reservation. */
interface Met {
  reservedAt: number;
  /** The process that ran then. */
  agent: unknown;
  wasAlone: boolean;
  /** The fewest other nodes that were open and in no turn, and the most other turns. */
  fewestOpen: number;
  mostBeside: number;
  /** By name, the pods that have been on its node. */
  pods: Map<string, Pod>;
}

/** What has stood in the way of pods that are to move. */
export class Hindrances {
  readonly #world: World;
  readonly #met = new WeakMap<Turn, Met>();
  /** By app, when admission first and last refused it a pod, since it has been so strict. */
  readonly #refusals = new Map<string, { first: number; last: number; spell: number }>();

  constructor(world: World, turns: Turns) {
    this.#world = world;
    const { store, timeline, workloadControllers } = world;
    const review = () => {
      const [nodes, held] = [store.all("nodes"), [...turns.held.values()]];
      const open = nodes.filter(
        (it) => isReady(it) && !it.spec?.unschedulable && !held.some(({ node }) => node === it.metadata.name),
      );
      for (const met of held.flatMap((turn) => this.#met.get(turn) ?? [])) {
        met.wasAlone ||= nodes.length <= 1;
        met.fewestOpen = Math.min(met.fewestOpen, open.length);
        met.mostBeside = Math.max(met.mostBeside, held.length - 1);
      }
    };
    turns.listeners.reserved.push((turn) => {
      const here = store.all("pods").filter((pod) => pod.spec.nodeName === turn.node);
      const pods = new Map(here.map((pod) => [pod.metadata.name, pod]));
      this.#met.set(turn, {
        reservedAt: timeline.now,
        agent: world.machines.get(turn.node)?.agent,
        wasAlone: false,
        fewestOpen: Infinity,
        mostBeside: 0,
        pods,
      });
      review();
    });
    store.onChange("nodes", review);
    store.onChange("pods", ({ name, after }) => {
      if (!after || !isAppPod(after)) return;
      for (const turn of turns.held.values())
        if (turn.node === after.spec.nodeName) this.#met.get(turn)?.pods.set(name, after);
    });
    workloadControllers.on("refused", (app) => {
      if (!workloadControllers.showsRefusal(app)) return;
      const [earlier, { spell }] = [this.#refusals.get(app), workloadControllers];
      this.#refusals.set(app, {
        first: earlier?.spell === spell ? earlier.first : timeline.now,
        last: timeline.now,
        spell,
      });
    });
  }

  wasAlone(turn: Turn): boolean {
    return this.#met.get(turn)?.wasAlone ?? false;
  }

  /** Under `timeoutPolicy: Continue`: in this turn, or in an earlier one that waited for the app's new pod in vain. */
  hasTimedOut(app: string, turn: Turn): boolean {
    const { timeline, controllers, machines, furthestAhead } = this.#world;
    const { reservedAt, agent } = this.#met.get(turn) as Met;
    // A new process has only its wall clock to go by, and here no `Date` header corrects that.
    const elapsed = timeline.now - reservedAt + (machines.get(turn.node)?.agent === agent ? 0 : furthestAhead);
    const hasFailedBefore =
      controllers.hindered.has(app) && this.#world.statusOf(turn.node).history?.[0]?.outcome === "Aborted";
    return turn.rules.drain === "Continue" && (elapsed > SHORTEST_TIMEOUT || hasFailedBefore);
  }

  /** How many of the app's pods have been on the turn's node, or are tied to it. */
  hosted(app: string, turn: Turn): number {
    const seen = [...(this.#met.get(turn)?.pods ?? [])].flatMap(([name, pod]) => (appOf(pod) === app ? name : []));
    const tied = [...this.#world.workloads.homes].filter(
      ([name, node]) => node === turn.node && name.startsWith(`${app}-`),
    );
    return new Set([...seen, ...tied.map(([name]) => name)]).size;
  }

  /** Its controller says so still, or did during this turn. */
  isKnownToBeRefused(app: string, turn: Turn, horizon: number): boolean {
    const { workloadControllers } = this.#world;
    const refusal = this.#refusals.get(app);
    if (workloadControllers.strictness === 0 || refusal?.spell !== workloadControllers.spell) return false;
    const wasInThisTurn = refusal.first >= (this.#met.get(turn)?.reservedAt ?? 0);
    return (
      (wasInThisTurn && refusal.first < horizon) || (workloadControllers.showsRefusal(app) && refusal.last < horizon)
    );
  }

  /** Whether a replacement could have come first. Rota may remember a hindrance, so any earlier one counts. */
  couldSurge(name: string, turn: Turn): boolean {
    const { store, workloads, controllers, scenario } = this.#world;
    const [app, met] = [workloads.apps.get(name) as App, this.#met.get(turn) as Met];
    if (app.solo || isTied(app) || scenario.spareCpus !== undefined || controllers.hindered.has(name)) return false;
    if (this.hasTimedOut(name, turn)) return false;
    return met.fewestOpen > (keepsApart(app) ? podsOf(store, name).length + met.mostBeside : 0);
  }
}
