import { type CoordinatorOptions, prepareReplica } from "../../coordinator/start.ts";
import { serveHealth } from "../../shared/health-server.ts";
import { VERSION } from "../version.ts";
import { awaitCluster, type DaemonFlags, runDaemon } from "./lifecycle.ts";
import { limitHeapGrowth } from "./v8.ts";

export function runCoordinator(flags: DaemonFlags & CoordinatorOptions): Promise<void> {
  const createReplica = prepareReplica(flags, VERSION);
  return runDaemon("coordinator", flags, async (runtime, signal) => {
    const { identity, probes, run } = createReplica(runtime);
    if (flags.listen) await serveHealth(flags.listen, probes, signal);
    await awaitCluster(runtime, signal);
    runtime.log.info({ version: VERSION, identity }, "Started");
    limitHeapGrowth();
    await run(signal);
  });
}
