import { randomUUID } from "node:crypto";
import { hostname } from "node:os";
import { Coordinator } from "../../coordinator/coordinator.ts";
import { CoordinatorMetrics } from "../../coordinator/metrics/metrics.ts";
import { notifiers } from "../../coordinator/notifications/notifier.ts";
import { type SinkOptions, sinksOf } from "../../coordinator/notifications/sinks.ts";
import type { Amount } from "../../shared/api/policy.ts";
import { serveHealth } from "../../shared/health-server.ts";
import { VERSION } from "../version.ts";
import { awaitCluster, type DaemonFlags, runDaemon } from "./lifecycle.ts";
import { limitHeapGrowth } from "./v8.ts";

interface CoordinatorFlags extends DaemonFlags, SinkOptions {
  maxUnavailable?: Amount;
}

export function runCoordinator(flags: CoordinatorFlags): Promise<void> {
  const sinks = sinksOf(flags);
  return runDaemon("coordinator", flags, async (runtime, signal) => {
    const identity = `${hostname()}_${randomUUID().slice(0, 8)}`;
    const metrics = new CoordinatorMetrics(VERSION);
    const coordinator = new Coordinator(runtime, {
      identity,
      maxUnavailable: flags.maxUnavailable,
      duties: (term) => [metrics.turnCounter(), ...notifiers(term, sinks, metrics.countNotification)],
    });
    const scrape = (): Promise<string> => metrics.scrape(coordinator.leadership, runtime.clock.now());
    if (flags.listen) await serveHealth(flags.listen, { problem: () => coordinator.problem, metrics: scrape }, signal);
    await awaitCluster(runtime, signal);
    runtime.log.info({ version: VERSION, identity }, "Started");
    limitHeapGrowth();
    await coordinator.run(signal);
  });
}
