import { resolve } from "node:path";
import { Agent } from "../../agent/agent.ts";
import { type HostOptions, openHost } from "../../agent/host/local-host.ts";
import { type Address, serveHealth } from "../../shared/health-server.ts";
import { VERSION } from "../version.ts";
import { awaitCluster, type DaemonFlags, runDaemon } from "./lifecycle.ts";
import { keepProcessSmall, saveCompileCache } from "./v8.ts";

interface AgentFlags extends DaemonFlags, Omit<HostOptions, "dbusAddress" | "sources"> {
  nodeName: string;
  dbusAddress?: string;
  rebootSource: (HostOptions["sources"][number] | "none")[];
  fleetlockListen?: Address;
  fluoCompat?: boolean;
}

export function runAgent(flags: AgentFlags): Promise<void> {
  const { nodeName, hostRoot, listen, fleetlockListen, fluoCompat = false } = flags;
  return runDaemon("agent", flags, async (base, signal) => {
    const runtime = { ...base, log: base.log.child({ node: nodeName }) };
    const { clock, log } = runtime;
    const options: HostOptions = {
      ...flags,
      dbusAddress: flags.dbusAddress ?? `unix:path=${resolve(hostRoot, "run/dbus/system_bus_socket")}`,
      sources: flags.rebootSource.filter((source) => source !== "none"),
    };
    let agent: Agent | undefined;
    // Loaded on the first scrape, so that an agent that nobody scrapes does not pay for the library.
    const metrics = async (): Promise<string> =>
      (await import("../../agent/metrics.ts")).agentMetrics(agent?.status ?? {}).metrics();
    const probes = { problem: () => (agent ? agent.problem : "starting"), metrics };
    if (listen) await serveHealth(listen, probes, signal);
    const [host] = await Promise.all([
      openHost(options, { clock, log, signal, onChange: () => agent?.wake() }),
      awaitCluster(runtime, signal),
    ]);
    await host.boot();
    agent = new Agent(runtime, host, { nodeName, version: VERSION, fluoCompat });
    if (fleetlockListen) {
      const { serveFleetLock } = await import("../../agent/host/fleetlock.ts");
      const { askToReboot } = agent;
      // Zincati names no version, and the need should have one from its start.
      const ask: typeof askToReboot = () => host.refresh().then(askToReboot);
      await serveFleetLock({ listen: fleetlockListen, hostRoot, ask, log, signal });
    }
    log.info({ version: VERSION, readings: host.readings() }, "Started");
    saveCompileCache();
    keepProcessSmall();
    await agent.run(signal);
  });
}
