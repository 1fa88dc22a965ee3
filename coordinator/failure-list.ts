import { type Failure, failuresPatch } from "../shared/api/failures.ts";
import { LEADER_LEASE } from "../shared/api/names.ts";
import { isSameJson } from "../shared/json.ts";
import { Leases } from "../shared/kube/resources.ts";
import type { Runtime } from "../shared/runtime.ts";

/** A deposed leader's late write may replace the list, and a person may delete the Lease. */
const REWRITE_AFTER = 5_000;

/** Keeps what the leader fails to do on its Lease (G7). */
export class FailureList {
  readonly #runtime: Pick<Runtime, "api" | "clock" | "namespace">;
  readonly #identity: string;
  /** Unset after a write that failed, for it may have been stored all the same. */
  #stored?: readonly Failure[] = [];
  /** On the monotonic clock. */
  #rewriteAt = 0;

  constructor(runtime: Pick<Runtime, "api" | "clock" | "namespace">, identity: string) {
    this.#runtime = runtime;
    this.#identity = identity;
  }

  /** Resolves to the time at which to call it again, if nothing changes. */
  async publish(failures: readonly Failure[]): Promise<number | undefined> {
    const { api, clock, namespace } = this.#runtime;
    const isDue = failures.length > 0 && clock.monotonic() >= this.#rewriteAt;
    if (isDue || !isSameJson(failures, this.#stored)) {
      this.#stored = undefined;
      await api.patch(Leases, { namespace, name: LEADER_LEASE }, failuresPatch(this.#identity, failures));
      this.#stored = failures;
      this.#rewriteAt = clock.monotonic() + REWRITE_AFTER;
    }
    return failures.length > 0 ? clock.now() + this.#rewriteAt - clock.monotonic() : undefined;
  }
}
