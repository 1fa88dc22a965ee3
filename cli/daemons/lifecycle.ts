import { setMaxListeners } from "node:events";
import { messageOf, UserError } from "../../shared/errors.ts";
import type { Address } from "../../shared/health-server.ts";
import { connect, requireCrds } from "../../shared/kube/connect.ts";
import { hasCode } from "../../shared/kube/transport.ts";
import { createLogger } from "../../shared/log.ts";
import type { Runtime } from "../../shared/runtime.ts";
import { retryDelay } from "../../shared/time/retry.ts";
import type { ClusterFlags } from "../flags.ts";

export interface DaemonFlags extends ClusterFlags {
  listen?: Address;
  logLevel: string;
}

/** Every step is resumable, so nothing is lost by not waiting for one. */
const SHUTDOWN_DEADLINE = 500;

/** As PID 1 a process ignores SIGTERM unless it handles it, and that would hold up the host's shutdown. */
export async function runDaemon(
  component: string,
  flags: DaemonFlags,
  run: (runtime: Runtime, signal: AbortSignal) => Promise<void>,
): Promise<void> {
  const { api, clock } = connect(flags);
  const log = createLogger(component, flags.logLevel);
  const stop = new AbortController();
  setMaxListeners(0, stop.signal);
  for (const name of ["SIGTERM", "SIGINT"]) {
    process.on(name, () => {
      log.info({ signal: name }, "Stopping");
      stop.abort();
      setTimeout(() => process.exit(0), SHUTDOWN_DEADLINE);
    });
  }
  await run({ api, clock, log, namespace: flags.namespace }, stop.signal);
  process.exit(0);
}

/** A wrong set-up ends the process. An API server that is away does not: it may be on the node that has just rebooted. */
export async function awaitCluster({ api, clock, log }: Runtime, signal: AbortSignal): Promise<void> {
  for (let failures = 1; !signal.aborted; failures++) {
    try {
      return await requireCrds(api);
    } catch (error) {
      if (error instanceof UserError || hasCode(error, 401)) throw error;
      log.warn({ error: messageOf(error) }, "Waiting for the API server");
      await clock.sleep(retryDelay(failures), signal);
    }
  }
}
