import { execa } from "execa";
import type { TestContext } from "vitest";
import type { Cluster } from "../rig/cluster.ts";
import { isolatedEnv } from "../rig/daemon.ts";
import type { MachineOptions } from "../rig/machine.ts";
import { RotaProcess } from "../rig/rota-process.ts";
import { simulate } from "../rig/simulate.ts";

/** The `rota.js` that each side runs. */
export interface Programs {
  agents: string;
  coordinator: string;
}

/** Today's manifests, with the right to reap, under these programs. It has no policy yet. */
export async function clusterRunning(
  t: TestContext,
  programs: Programs,
  nodes: Record<string, MachineOptions>,
): Promise<Cluster> {
  const scenario = { nodes, machines: { startAgent: false }, policy: null, reaping: true };
  const cluster = await simulate(t, { ...scenario, coordinator: false });
  const options = { name: "coordinator", role: "coordinator" as const, flags: [], proxied: false };
  cluster.coordinators.push(await RotaProcess.create(cluster.plane, options));
  await startAs(cluster, programs);
  for (const { name } of cluster.hosts) await cluster.untilPhase(name, "Idle");
  return cluster;
}

/** With SIGTERM, as a kubelet does. */
export async function stopAll(cluster: Cluster): Promise<void> {
  await Promise.all(cluster.processes.map((process) => process.stop()));
}

/** The agent of a machine that is down starts when the machine does. */
export async function startAs(cluster: Cluster, { agents, coordinator }: Programs): Promise<void> {
  for (const { agent } of cluster.hosts) agent.use(agents);
  const starting = [
    cluster.coordinator.use(coordinator),
    ...cluster.hosts.filter(({ up }) => up).map(({ agent }) => agent),
  ];
  for (const process of starting) process.start();
  for (const process of starting) {
    await cluster.until(`${process.name} is ready`, async () => (await process.probe("/readyz")) === 200, {
      interval: 250,
    });
  }
  await cluster.until("a coordinator leads", () => cluster.leader());
}

/** A policy of the node's name, for that node alone. */
export function setOwnPolicy(cluster: Cluster, node: string, spec: object = {}): Promise<void> {
  return cluster.setPolicy({ nodeSelector: { matchLabels: { "kubernetes.io/hostname": node } }, ...spec }, node);
}

/** Runs either release's `rota` as the administrator, and parses its JSON. */
export async function askAs({ plane }: Cluster, program: string, command: string): Promise<unknown> {
  const options = { env: isolatedEnv(), extendEnv: false, input: "", reject: false };
  const args = [...command.split(" "), "--output=json", `--kubeconfig=${plane.kubeconfig}`];
  const { stdout, stderr } = await execa(process.execPath, [program, ...args], options);
  if (!stdout) throw new Error(`rota ${command} failed: ${stderr}`);
  return JSON.parse(stdout);
}
