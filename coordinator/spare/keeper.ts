import { isDeepStrictEqual } from "node:util";
import { SPARE_LEASE } from "../../shared/api/names.ts";
import { isSameJson } from "../../shared/json.ts";
import { keyOf } from "../../shared/kube/objects.ts";
import { Events, Nodes, Pods } from "../../shared/kube/resources.ts";
import { unless } from "../../shared/kube/transport.ts";
import { groupBy } from "../../shared/maps.ts";
import { deletePlaceholder, type PlaceholderSettings, placeholderFor } from "../../shared/marks/placeholder.ts";
import type { PodInfo } from "../../shared/model/cluster/pod.ts";
import { inParallel } from "../../shared/parallel.ts";
import { iso } from "../../shared/time/clock.ts";
import type { Job } from "../failure-log.ts";
import type { Round, Task, Term } from "../round.ts";
import { type CapacityAsk, loadAsks, saveAsks } from "./asks.ts";
import { decideSpares, nextAskAt, type SpareDecision, type SpareFacts } from "./decide.ts";
import { demandOf } from "./demand.ts";
import { podsScaledUpFor } from "./scale-up.ts";

const EVENTS_INTERVAL = 2_000;
const REMEMBERING: Job = { what: `keep its requests for spare capacity on the Lease ${SPARE_LEASE}` };
const LISTENING: Job = { what: "read the autoscaler's Events, so noRoomTimeout may run out while a node starts" };

/** Asks an autoscaler for the room that nodes wait for, by placeholder pods. */
export class SpareKeeper implements Task {
  readonly name = "spare capacity";
  readonly pause = 250;
  /** For the planner. */
  spares: SpareDecision["spares"] = new Map();
  readonly #term: Term;
  readonly #settings: PlaceholderSettings;
  /** Undefined until this term has looked for the last one's. */
  #asks?: readonly CapacityAsk[];
  /** Undefined while this term does not know. */
  #stored?: readonly CapacityAsk[];
  /** `at` is on the monotonic clock. */
  #heard = { scaledUpFor: new Set<string>(), at: Number.NEGATIVE_INFINITY };

  constructor(term: Term, settings: PlaceholderSettings) {
    this.#term = term;
    this.#settings = settings;
  }

  async run(round: Round): Promise<number> {
    const term = this.#term;
    const { api, clock, failures, view } = term;
    // Without the record a failover only begins the waits again, so nothing is held up for it.
    if (!this.#asks) await failures.attempt(REMEMBERING, async () => (this.#stored = await loadAsks(term)));
    this.#asks ??= this.#stored ?? [];
    // The cluster's index leaves out finished pods, and those must be deleted too.
    const placeholders: PodInfo[] = [];
    for (const pod of view.pods.items.values())
      if (pod.shape.spareFor && pod.namespace === this.#settings.namespace) placeholders.push(pod);
    const isAnyPending = placeholders.some(({ node }) => !node);
    if (isAnyPending) await this.#listen();

    const { scaledUpFor } = this.#heard;
    const facts = { ...factsOf(round), placeholders, scaledUpFor, asks: this.#asks, now: clock.now() };
    const { asks, spares, add, remove, wakeAt } = decideSpares(facts);
    this.#asks = asks;
    if (!isDeepStrictEqual(spares, this.spares)) term.replan();
    this.spares = spares;
    for (const ask of asks) this.#tell(ask);

    if (!isSameJson(asks, this.#stored)) {
      await failures.attempt(REMEMBERING, async () => {
        this.#stored = undefined;
        await saveAsks(term, asks);
        this.#stored = asks;
      });
    }
    await inParallel(remove, (pod) =>
      failures.attempt({ what: `delete the placeholder ${keyOf(pod)}` }, () => deletePlaceholder(api, pod)),
    );
    await inParallel(
      groupBy(add, ({ node }) => node),
      ([node, pods]) => failures.attempt(this.#asking(node), () => this.#create(pods)),
    );
    return isAnyPending ? Math.min(wakeAt, clock.now() + EVENTS_INTERVAL) : wakeAt;
  }

  async #listen(): Promise<void> {
    const { api, clock, failures } = this.#term;
    if (clock.monotonic() - this.#heard.at < EVENTS_INTERVAL) return;
    await failures.attempt(LISTENING, async () => {
      // Without the scheduler's Warnings, which are most of them.
      const events = await api.list(Events, { namespace: this.#settings.namespace, fieldSelector: "type=Normal" });
      this.#heard = { scaledUpFor: podsScaledUpFor(events), at: clock.monotonic() };
    });
  }

  async #create(pods: PodInfo[]): Promise<void> {
    const { api, view } = this.#term;
    for (const pod of pods) {
      const placeholder = placeholderFor(pod, demandOf(pod, view.placement), this.#settings);
      view.pods.observe(await unless(api.create(Pods, placeholder), 409));
    }
  }

  #asking(node: string): Job {
    const fix = `Apply Rota's manifests again, and look at the quota and the webhooks of the namespace ${this.#settings.namespace}. Or set drain.spareCapacity: Never.`;
    return { what: `ask for spare capacity for ${node}`, node, fix };
  }

  #tell(ask: CapacityAsk): void {
    const { failures, recorder, view } = this.#term;
    const object = view.nodes.items.get(ask.node);
    if (!object) return;
    const notice = { resource: Nodes, object, occasion: String(ask.askedAt) };
    if (ask.gaveUpAt === undefined) {
      const message = `Its pods lack room elsewhere, so Rota asks for a new node by placeholder pods in ${this.#settings.namespace}.`;
      recorder.record({ ...notice, type: "Normal", reason: "SpareCapacityAsked", message });
    } else {
      const refusal = failures.failureOf(this.#asking(ask.node))?.message ?? "";
      const message = `Rota has withdrawn its request for a new node, and may ask again at ${iso(nextAskAt(ask))}. ${refusal}`;
      recorder.record({ ...notice, type: "Warning", reason: "SpareCapacityGivenUp", message });
    }
  }
}

function factsOf({ snapshot, plan }: Round): Omit<SpareFacts, "placeholders" | "scaledUpFor" | "asks" | "now"> {
  const { cluster, nodes, placement } = snapshot;
  const turns = new Map(
    plan.fleet.heldSlots
      .filter(({ slot: { turn }, stall }) => !stall && (!turn || ["BeforeReboot", "Draining"].includes(turn.phase)))
      .map(({ slot }) => [slot.holder, slot.turn]),
  );
  for (const { node } of plan.grants) turns.set(node, undefined);
  return {
    wanted: plan.wantsRoom,
    turns,
    isWaiting: (node) => plan.waiting.has(node),
    isCordoned: (node) => nodes.get(node)?.cordoned ?? false,
    podsOn: (node) => cluster.on(node).pods,
    unscheduled: placement.pods.waiting,
  };
}
