import type { TestContext } from "vitest";
import { Cluster, type CoordinatorOptions } from "./cluster.ts";
import type { ControlPlane, ControlPlaneOptions } from "./control-plane.ts";
import type { MachineOptions } from "./machine.ts";
import { borrowPlane } from "./plane-pool.ts";

export interface Scenario {
  /** Names, or names with what sets each machine apart. */
  nodes: string[] | Record<string, MachineOptions>;
  /** For every machine. */
  machines?: MachineOptions;
  /** The spec of the policy "default", whose soak is 0s unless it says otherwise. `null` applies no policy. */
  policy?: Parameters<Cluster["setPolicy"]>[0] | null;
  /** By default one runs off the cluster. `inPods` ties them to their Deployment's pods, and `false` starts none. */
  coordinator?: false | (CoordinatorOptions & { inPods?: boolean });
  /** Also installs manifests/reaping. */
  reaping?: boolean;
  /** Any value costs a control plane of the test's own. */
  controlPlane?: ControlPlaneOptions;
}

/** A cluster for the length of one test. It returns once every agent has reported and a coordinator leads. */
export async function simulate(t: TestContext, scenario: Scenario): Promise<Cluster> {
  const { nodes, machines, policy = {}, coordinator = {} } = scenario;
  const cluster = closeAfter(t, await Cluster.on(await installedPlane(t, scenario.controlPlane)));
  if (scenario.reaping) await cluster.kubectl("apply", "-k", "manifests/reaping");
  if (policy) await cluster.setPolicy(policy);
  if (coordinator !== false && coordinator.inPods) cluster.runCoordinatorsInPods(coordinator);
  else if (coordinator) await cluster.startCoordinator(coordinator);
  const specs = Array.isArray(nodes) ? nodes.map((name) => [name, {}] as const) : Object.entries(nodes);
  await Promise.all(specs.map(([name, own]) => cluster.addMachine(name, { ...machines, ...own })));
  if (coordinator) await cluster.until("a coordinator leads", () => cluster.leader());
  return cluster;
}

/** Closes the cluster when the test ends, and describes it if the test has failed. */
export function closeAfter(t: TestContext, cluster: Cluster): Cluster {
  // These run last to first, so the cluster closes before its control plane is wiped.
  t.onTestFinished(async ({ task }) => {
    let failed = task.result?.state === "fail";
    try {
      if (!failed) cluster.assertSound();
    } catch (error) {
      failed = true;
      throw error;
    } finally {
      if (failed || process.env.RIG_LOGS) console.log(describe(cluster));
      await cluster.close();
    }
  });
  return cluster;
}

/** A control plane with Rota's manifests installed and nothing running, for the length of one test. */
export async function installedPlane(t: TestContext, options?: ControlPlaneOptions): Promise<ControlPlane> {
  const { plane, giveBack } = await borrowPlane(options);
  t.onTestFinished(giveBack);
  return plane;
}

function describe(cluster: Cluster): string {
  const hosts = cluster.hosts.map(({ name, up, reboots }) => {
    const { turn, ...status } = cluster.status(name);
    const pods = cluster.mirror.podsOn(name).map(({ metadata }) => metadata.name);
    const state = { up, cordoned: cluster.isCordoned(name), reboots, pods };
    return `===== ${name} =====\n${JSON.stringify({ ...state, ...status, turn: turn && { ...turn, policySpec: undefined } })}`;
  });
  const logs = cluster.processes.map((daemon) => daemon.tail(process.env.RIG_LOGS ? 10_000 : 40));
  return [`Slot holders: ${cluster.slotHolders().join(", ") || "none"}`, ...hosts, ...logs].join("\n");
}
