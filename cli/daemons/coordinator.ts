import { randomUUID } from "node:crypto";
import { hostname } from "node:os";
import { Coordinator } from "../../coordinator/coordinator.ts";
import type { Amount } from "../../shared/api/policy.ts";
import { serveHealth } from "../../shared/health-server.ts";
import { VERSION } from "../version.ts";
import { awaitCluster, type DaemonFlags, runDaemon } from "./lifecycle.ts";

interface CoordinatorFlags extends DaemonFlags {
  maxUnavailable?: Amount;
}

export function runCoordinator(flags: CoordinatorFlags): Promise<void> {
  return runDaemon("coordinator", flags, async (runtime, signal) => {
    const identity = `${hostname()}_${randomUUID().slice(0, 8)}`;
    const coordinator = new Coordinator(runtime, { identity, maxUnavailable: flags.maxUnavailable });
    if (flags.listen)
      await serveHealth(flags.listen, { problem: () => coordinator.problem, metrics: async () => "" }, signal);
    await awaitCluster(runtime, signal);
    runtime.log.info({ version: VERSION, identity }, "Started");
    await coordinator.run(signal);
  });
}
