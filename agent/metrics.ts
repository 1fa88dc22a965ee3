import { Gauge, Registry } from "prom-client";
import type { NodeRebootStatus } from "../shared/api/node-reboot.ts";
import { PHASES } from "../shared/api/phases.ts";
import { conditionOf } from "../shared/kube/objects.ts";

/** The node's own status, restated for one scrape. */
export function agentMetrics(status: NodeRebootStatus): Registry {
  const registry = new Registry();
  const gauge = (name: string, help: string, labelNames: string[] = []): Gauge =>
    new Gauge({ name: `rota_agent_${name}`, help, labelNames, registers: [registry] });
  const { host } = status;

  const info = gauge("info", "Always 1. The agent's version and the host's.", ["version", "os", "os_version"]);
  if (host) info.set({ version: host.agentVersion, os: host.os ?? "", os_version: host.version ?? "" }, 1);
  const phases = gauge("phase", "1 for the node's phase, and 0 for the others.", ["phase"]);
  for (const phase of PHASES) phases.set({ phase }, Number(phase === status.phase));
  gauge("reboot_required", "1 if the node needs a reboot, 0 if not, and NaN if that is not known.").set(
    rebootRequired(status),
  );
  gauge("stalled", "1 while the node needs a person.").set(Number(conditionOf(status, "Stalled")?.status === "True"));
  gauge("boot_time_seconds", "When the host booted, in Unix time.").set(Date.parse(host?.bootedAt ?? "") / 1000);
  return registry;
}

function rebootRequired(status: NodeRebootStatus): number {
  if (status.need) return 1;
  return conditionOf(status, "RebootRequired")?.status === "False" ? 0 : Number.NaN;
}
