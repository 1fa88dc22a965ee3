import { LEADER_LEASE } from "../../shared/api/names.ts";
import type { Blocker } from "../../shared/api/reasons.ts";
import type { Grant } from "../../shared/api/slot.ts";
import { versionSkewBlocker } from "../../shared/api/version-skew.ts";
import { Leases } from "../../shared/kube/resources.ts";
import type { Runtime } from "../../shared/runtime.ts";

const FIRST_CHECK_AFTER = 2_000;
/** Every waiting agent of a fleet may be asking, so a long wait asks no more often than this. */
const LONGEST_CHECK_INTERVAL = 30_000;

/**
 * Why the agent declined a coordinator of another version (G7). As an obstacle it also ends that coordinator's offers,
 * each of which would keep a slot from other nodes. It lasts while that coordinator leads.
 */
export class DeclinedOffer {
  readonly #runtime: Runtime;
  readonly #agentVersion: string;
  readonly #wake: () => void;
  #declined?: { grant: Grant; at: number; checkAt: number };

  constructor(runtime: Runtime, agentVersion: string, wake: () => void) {
    this.#runtime = runtime;
    this.#agentVersion = agentVersion;
    this.#wake = wake;
  }

  note(grant: Grant): void {
    if (this.#declined) return;
    const at = this.#runtime.clock.monotonic();
    this.#declined = { grant, at, checkAt: at + FIRST_CHECK_AFTER };
    this.#wake();
  }

  async obstacles(): Promise<Blocker[]> {
    const { api, clock, namespace } = this.#runtime;
    const declined = this.#declined;
    if (!declined) return [];
    const now = clock.monotonic();
    if (now >= declined.checkAt) {
      declined.checkAt = now + Math.min(now - declined.at, LONGEST_CHECK_INTERVAL);
      // Forgetting is safe, since the next offer is judged afresh. Remembering could outlast the upgrade.
      const lease = await api.get(Leases, { namespace, name: LEADER_LEASE }).catch(() => undefined);
      if (lease?.spec?.holderIdentity !== declined.grant.by) this.#declined = undefined;
    }
    return this.#declined ? [versionSkewBlocker(this.#agentVersion, declined.grant.coordinatorVersion)] : [];
  }
}
