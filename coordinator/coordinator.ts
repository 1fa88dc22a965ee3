import type { Runtime } from "../shared/runtime.ts";
import { childOf } from "../shared/time/alarm.ts";
import { Election } from "./election.ts";
import { Leadership, type LeadershipOptions } from "./leadership.ts";
import { ClusterView } from "./view/cluster-view.ts";
import { keepWarm } from "./warm-up.ts";

/** One replica. It follows the cluster while it stands by, so that it can grant as soon as it is elected. */
export class Coordinator {
  readonly #runtime: Runtime;
  readonly #options: LeadershipOptions;
  readonly #election: Election;
  readonly #view: ClusterView;
  #leadership?: Leadership;

  constructor(runtime: Runtime, options: LeadershipOptions) {
    this.#runtime = runtime;
    this.#options = options;
    this.#election = new Election(runtime, options.identity);
    this.#view = new ClusterView(runtime);
  }

  /** Unset while it stands by. */
  get leadership(): Leadership | undefined {
    return this.#leadership;
  }

  /** Why it is not ready, or undefined if it is. */
  get problem(): string | undefined {
    return this.#election.problem ?? this.#view.problem;
  }

  run(signal: AbortSignal): Promise<void> {
    this.#view.follow(signal);
    let standingBy = this.#standBy(signal);
    return this.#election.run((term) => {
      standingBy.abort();
      this.#leadership = new Leadership(this.#runtime, this.#view, this.#options, term);
      term.addEventListener("abort", () => {
        this.#leadership = undefined;
        standingBy = this.#standBy(signal);
      });
      void this.#leadership.run();
    }, signal);
  }

  #standBy(signal: AbortSignal): AbortController {
    const standingBy = childOf(signal);
    void keepWarm(this.#view, this.#runtime.clock, standingBy.signal);
    return standingBy;
  }
}
