import type { Turn } from "../../shared/api/node-reboot.ts";
import { phaseSince } from "../../shared/api/turn.ts";
import { conditionOf } from "../../shared/kube/objects.ts";
import { NEVER } from "../../shared/time/alarm.ts";
import { formatDuration, parseDuration } from "../../shared/time/duration.ts";
import type { Moment, TurnContext } from "../turn/context.ts";
import { at, ended, type Progress, stalled, visitOf, type Wait, waiting } from "../turn/transitions.ts";
import { abortTroubles, evictedWorkloads, type Judge, soakTroubles, type Trouble } from "./health.ts";
import { podHealthsOf } from "./pod-health.ts";
import { LOOK_UP_INTERVAL, type Surveyor } from "./surveyor.ts";

/** A soak that is healthy from the start still begins a moment after its phase does. That is no timeout. */
const START_ALLOWANCE = 2_000;

/** The last wait of a turn, which keeps the next node from going while this one's workloads recover (G4). */
export class Soak {
  readonly #context: TurnContext;
  readonly #surveyor: Surveyor;
  /** On the monotonic clock and only in memory: nobody vouches for the time in which the agent was away. */
  #healthy?: { spell: string; since: number };

  constructor(context: TurnContext, surveyor: Surveyor) {
    this.#context = context;
    this.#surveyor = surveyor;
  }

  /** Whatever was not seen may have been a flap. */
  interrupt(): void {
    this.#healthy = undefined;
  }

  step(moment: Moment): Promise<Progress> {
    const { policySpec, baseline } = moment.turn;
    const duration = Math.max(parseDuration(policySpec.soak.minDuration), baseline?.minSoak ?? 0);
    return this.#await(moment, soakTroubles, duration);
  }

  /** The end of an abort: what the drain evicted has to be Ready again. */
  async recover(moment: Moment): Promise<Progress> {
    const { turn } = moment;
    if (!turn.drain) return ended(turn, false);
    // An eviction that has just landed may not have reached the watch.
    await this.#context.pods.refresh();
    if (evictedWorkloads(turn, podHealthsOf(this.#context.pods.items.values())).length === 0) return ended(turn, false);
    return this.#await(moment, abortTroubles, 0);
  }

  async #await({ turn, now }: Moment, judge: Judge, duration: number): Promise<Progress> {
    const { clock } = this.#context;
    const { timeout, timeoutPolicy } = turn.policySpec.soak;
    let troubles = await this.#troubles(turn, judge);
    const spell = this.#spellOf(turn);
    if (troubles.length === 0 && this.#healthy?.spell !== spell) this.#healthy = { spell, since: clock.monotonic() };
    const left = duration - (clock.monotonic() - (this.#healthy?.since ?? 0));
    if (troubles.length === 0 && left <= 0) {
      await this.#surveyor.catchUp();
      troubles = await this.#troubles(turn, judge);
      if (troubles.length === 0)
        return spell === this.#spellOf(turn) ? ended(turn, turn.phase === "Soaking") : at(turn);
    }
    if (troubles.length > 0) this.interrupt();

    const deadline = phaseSince(turn) + duration + parseDuration(timeout);
    const isHealthy = troubles.length === 0;
    const wait = waitOf(troubles, duration);
    const lookUpAt = troubles.some(({ workload, resident }) => workload ?? resident) ? now + LOOK_UP_INTERVAL : NEVER;
    const wakeAt = isHealthy ? clock.now() + left : lookUpAt;
    if (isHealthy && wakeAt <= deadline + START_ALLOWANCE) {
      return waiting({ ...turn, soaking: this.#surveyor.incarnations().sort() }, wait, wakeAt);
    }
    if (now < deadline) return waiting(turn, wait, Math.min(wakeAt, deadline));
    if (timeoutPolicy === "Continue") return ended(turn, false);
    const detail = `It has not recovered within soak.timeout (${timeout}). ${wait.detail}`;
    return stalled(turn, { ...wait, detail }, wakeAt);
  }

  /** Names one unbroken stretch. A flap that came and went between two looks still shows in the condition's time. */
  #spellOf(turn: Turn): string {
    const { nodes, nodeName } = this.#context;
    return `${visitOf(turn)} ${conditionOf(nodes.items.get(nodeName)?.status, "Ready")?.lastTransitionTime}`;
  }

  async #troubles(turn: Turn, judge: Judge): Promise<Trouble[]> {
    const { nodes, nodeName } = this.#context;
    const node = nodes.items.get(nodeName);
    if (!node) return [{ message: "The Node is gone." }];
    const troubles = await this.#surveyor.troubles(turn, node, judge);
    return this.#surveyor.problem
      ? [{ message: `Its workloads cannot be watched (${this.#surveyor.problem}).` }]
      : troubles;
  }
}

function waitOf(troubles: readonly Trouble[], duration: number): Wait {
  if (troubles.length === 0) {
    return {
      waitingFor: "Soak",
      detail: `Healthy. It has to stay so for ${formatDuration(duration)} without a break.`,
    };
  }
  const messages = troubles.slice(0, 3).map(({ message }) => message);
  return { waitingFor: "Recovery", detail: messages.join(" ") };
}
