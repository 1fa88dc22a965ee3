import { Counter, Gauge, Histogram, Registry } from "prom-client";
import type { Failure } from "../../shared/api/failures.ts";
import { type Outcome, TURN_PHASES } from "../../shared/api/phases.ts";
import { type EndedTurn, EndedTurns } from "../ended-turns.ts";
import type { PdbFinding } from "../planner/pdb/audit.ts";
import type { Round, Task } from "../round.ts";
import { addFleetGauges, NO_POLICY_LABEL } from "./fleet-gauges.ts";

const AGENT_OUTCOMES: Outcome[] = ["Completed", "RolledBack", "Aborted"];
const PHASE_BUCKETS = [1, 5, 15, 30, 60, 120, 300, 600, 900, 1800, 3600, 7200];

/** One replica's metrics. Only the leader reports on the cluster, so that a sum over replicas counts nothing twice. */
export class CoordinatorMetrics {
  /** What outlives a scrape. */
  readonly registry = new Registry();
  readonly #leader = new Gauge({
    name: "rota_leader",
    help: "1 on the replica that leads, and 0 on the others.",
    registers: [this.registry],
  });
  readonly #planning = new Gauge({
    name: "rota_planning",
    help: "1 on a leader whose view of the cluster is in sync. Without that it decides nothing.",
    registers: [this.registry],
  });
  readonly #failures = new Gauge({
    name: "rota_leader_failures",
    help: "What the leader keeps failing to do, such as lifting a taint, up to 100. rota doctor lists it.",
    registers: [this.registry],
  });
  readonly #turns = new Counter({
    name: "rota_turns_total",
    help: "Turns that ended while this replica led: Completed, RolledBack or Aborted.",
    labelNames: ["policy", "outcome"],
    registers: [this.registry],
  });
  readonly #phases = new Histogram({
    name: "rota_phase_duration_seconds",
    help: "How long those turns spent in each phase.",
    labelNames: ["phase"],
    buckets: PHASE_BUCKETS,
    registers: [this.registry],
  });
  readonly #notifications = new Counter({
    name: "rota_notifications_total",
    help: "Notifications that were sent, or dropped for good.",
    labelNames: ["sink", "result"],
    registers: [this.registry],
  });

  constructor(version: string) {
    const info = { name: "rota_build_info", help: "Always 1.", labelNames: ["version"], registers: [this.registry] };
    new Gauge(info).set({ version }, 1);
    // Here and below, because `increase` misses the first event of a series that did not start at 0.
    for (const phase of TURN_PHASES) this.#phases.zero({ phase });
  }

  readonly countNotification = (sink: string, result: "sent" | "dropped"): void => {
    this.#notifications.inc({ sink, result });
  };

  /** For one term of leadership. */
  turnCounter(): Task {
    const ended = new EndedTurns();
    return {
      name: "metrics",
      pause: 500,
      run: async (round) => {
        for (const policy of round.plan.fleet.pools.keys())
          for (const outcome of AGENT_OUTCOMES) this.#turns.inc({ policy, outcome }, 0);
        for (const turn of ended.take(round)) this.#count(turn);
        return undefined;
      },
    };
  }

  scrape(
    leadership: { round?: Round; findings: PdbFinding[]; failures?: readonly Failure[] } | undefined,
    now: number,
  ): Promise<string> {
    const registry = Registry.merge([this.registry]);
    this.#leader.set(leadership ? 1 : 0);
    this.#planning.set(leadership?.round ? 1 : 0);
    this.#failures.set(leadership?.failures?.length ?? 0);
    if (leadership?.round)
      addFleetGauges(registry, { plan: leadership.round.plan, findings: leadership.findings, now });
    return registry.metrics();
  }

  #count({ fleetNode, turn: { outcome, timeline, endedAt } }: EndedTurn): void {
    this.#turns.inc({ policy: fleetNode.pool?.policy.name ?? NO_POLICY_LABEL, outcome });
    for (const [index, { phase, at }] of timeline.entries()) {
      const seconds = (Date.parse(timeline[index + 1]?.at ?? endedAt) - Date.parse(at)) / 1000;
      // A node's clock may step at its boot.
      if (seconds >= 0) this.#phases.observe({ phase }, seconds);
    }
  }
}
