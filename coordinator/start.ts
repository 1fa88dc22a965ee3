import { randomUUID } from "node:crypto";
import { hostname } from "node:os";
import type { Amount } from "../shared/api/policy-fields.ts";
import type { Probes } from "../shared/health-server.ts";
import type { Runtime } from "../shared/runtime.ts";
import { Coordinator } from "./coordinator.ts";
import { CoordinatorMetrics } from "./metrics/metrics.ts";
import { notifiers } from "./notifications/notifier.ts";
import { leaseOutbox } from "./notifications/outbox.ts";
import { type SinkOptions, sinksOf } from "./notifications/sinks.ts";
import { teamNoticeTask } from "./status/move-notices.ts";

export interface CoordinatorOptions extends SinkOptions {
  maxUnavailable?: Amount;
  spareNamespace?: string;
  spareImage?: string;
}

export interface Replica {
  identity: string;
  probes: Probes;
  run(signal: AbortSignal): Promise<void>;
}

/** Checks the options at once, and gives what puts a replica together once there is a connection. */
export function prepareReplica(options: CoordinatorOptions, version: string): (runtime: Runtime) => Replica {
  const sinks = sinksOf(options);
  return (runtime) => {
    const identity = `${hostname()}_${randomUUID().slice(0, 8)}`;
    const metrics = new CoordinatorMetrics(version);
    const coordinator = new Coordinator(runtime, {
      identity,
      version,
      maxUnavailable: options.maxUnavailable,
      spareNamespace: options.spareNamespace,
      spareImage: options.spareImage,
      tasks: (term) => [
        metrics.turnCounter(),
        teamNoticeTask(term),
        ...notifiers(term, sinks, metrics.countNotification, (sink) => leaseOutbox(term, sink)),
      ],
    });
    const probes: Probes = {
      problem: () => coordinator.problem,
      metrics: () => metrics.scrape(coordinator.leadership, runtime.clock.now()),
    };
    return { identity, probes, run: (signal) => coordinator.run(signal) };
  };
}
