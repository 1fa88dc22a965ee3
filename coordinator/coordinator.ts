import type { Runtime } from "../shared/runtime.ts";
import { Election } from "./leader.ts";
import { Leadership, type LeadershipOptions } from "./leadership.ts";

/** One replica: it stands by, and leads when it is elected. */
export class Coordinator {
  readonly #runtime: Runtime;
  readonly #options: LeadershipOptions;
  readonly #election: Election;
  #leadership?: Leadership;

  constructor(runtime: Runtime, options: LeadershipOptions) {
    this.#runtime = runtime;
    this.#options = options;
    this.#election = new Election(runtime, options.identity);
  }

  /** Unset while it stands by. */
  get leadership(): Leadership | undefined {
    return this.#leadership;
  }

  /** Why it is not ready, or undefined if it is. */
  get problem(): string | undefined {
    return this.#election.problem ?? this.#leadership?.problem;
  }

  run(signal: AbortSignal): Promise<void> {
    return this.#election.run((term) => {
      this.#leadership = new Leadership(this.#runtime, this.#options, term);
      term.addEventListener("abort", () => {
        this.#leadership = undefined;
      });
      void this.#leadership.run();
    }, signal);
  }
}
