import { failuresPatch } from "../shared/api/failures.ts";
import { expiryOf } from "../shared/api/leader.ts";
import { LEADER_LEASE } from "../shared/api/names.ts";
import { messageOf } from "../shared/errors.ts";
import { Cache, named, whole } from "../shared/kube/cache.ts";
import { type Lease, microTime } from "../shared/kube/objects.ts";
import { Leases } from "../shared/kube/resources.ts";
import type { Runtime } from "../shared/runtime.ts";
import { Alarm, childOf } from "../shared/time/alarm.ts";
import { SlotClock } from "./clock-steps.ts";

const LEASE_DURATION = 10_000;
const RENEW_INTERVAL = 2_500;
const RETRY_INTERVAL = 1_000;

/** Keeps coordinators from working against each other. It is not mutual exclusion, and no guarantee rests on it. */
export class Election {
  readonly #runtime: Runtime;
  readonly #identity: string;
  readonly #alarm: Alarm;
  readonly #lease: Cache<Lease>;
  readonly #steps: SlotClock;
  #term?: AbortController;
  #renewedAt = Number.NEGATIVE_INFINITY;

  constructor(runtime: Runtime, identity: string) {
    this.#runtime = runtime;
    this.#identity = identity;
    this.#alarm = new Alarm(runtime.clock);
    this.#steps = new SlotClock(runtime.clock);
    const scope = named(LEADER_LEASE, runtime.namespace);
    this.#lease = new Cache(runtime, { resource: Leases, scope, project: whole, wake: this.#alarm.ring });
  }

  get problem(): string | undefined {
    return this.#lease.problem;
  }

  /** Calls `lead` at the start of each term, with a signal that aborts at its end. */
  async run(lead: (term: AbortSignal) => void, signal: AbortSignal): Promise<void> {
    const { clock, log } = this.#runtime;
    void this.#lease.run(signal);
    while (!signal.aborted) {
      const wakeAt = await this.#campaign().catch((error) => {
        log.warn({ error: messageOf(error) }, "Could not take or renew the leader's Lease");
        return clock.now() + RETRY_INTERVAL;
      });
      const leads = this.#holds() && clock.monotonic() - this.#renewedAt < LEASE_DURATION;
      if (leads && !this.#term && !signal.aborted) {
        log.info({ identity: this.#identity }, "Leading");
        this.#term = childOf(signal);
        lead(this.#term.signal);
      } else if (!leads && this.#term) {
        log.warn("No longer leading");
        this.#term.abort();
        this.#term = undefined;
      }
      await this.#alarm.wait(wakeAt, signal);
    }
    await this.#resign();
  }

  #current(): Lease | undefined {
    return [...this.#lease.items.values()][0];
  }

  #holds(): boolean {
    return this.#current()?.spec?.holderIdentity === this.#identity;
  }

  /** Until when another replica leads. A step of the clock neither deposes it nor lets a dead one keep the Lease. */
  #rivalLeadsUntil(lease: Lease | undefined): number {
    const { holderIdentity, renewTime } = lease?.spec ?? {};
    if (!holderIdentity || holderIdentity === this.#identity || !renewTime) return 0;
    const renewedAt = Date.parse(renewTime);
    return expiryOf(lease) - renewedAt + this.#steps.correct("renewal", renewedAt);
  }

  async #campaign(): Promise<number> {
    const { api, clock, namespace } = this.#runtime;
    const lease = this.#current();
    const now = clock.now();
    const began = clock.monotonic();
    if (!this.#holds() && this.#lease.problem) return now + RETRY_INTERVAL;
    const rivalUntil = this.#rivalLeadsUntil(lease);
    if (now < rivalUntil) return rivalUntil;
    if (this.#holds() && began - this.#renewedAt < RENEW_INTERVAL)
      return now + this.#renewedAt + RENEW_INTERVAL - began;

    const spec = {
      holderIdentity: this.#identity,
      leaseDurationSeconds: LEASE_DURATION / 1000,
      renewTime: microTime(now),
      ...(!this.#holds() && { acquireTime: microTime(now) }),
    };
    const patch = this.#term ? { spec } : { ...failuresPatch(this.#identity, []), spec };
    const mayTake = (current: Lease): boolean => this.#rivalLeadsUntil(current) <= clock.now();
    const written = lease && (await api.update(Leases, lease, (current) => (mayTake(current) ? patch : undefined)));
    this.#lease.observe(written ?? (await api.create(Leases, { metadata: { name: LEADER_LEASE, namespace }, spec })));
    if (this.#holds()) this.#renewedAt = began;
    return now + RENEW_INTERVAL;
  }

  /** Lets the other replica take over at once. If this fails, it takes over when the Lease runs out. */
  async #resign(): Promise<void> {
    const lease = this.#current();
    if (!lease || !this.#holds()) return;
    await this.#runtime.api.swap(Leases, lease.metadata, { spec: { holderIdentity: "" } }).catch(() => undefined);
  }
}
