import { expect, test } from "vitest";
import { isQueueing } from "../../shared/api/reasons.ts";
import type { Cluster } from "../rig/cluster.ts";
import { simulate } from "../rig/simulate.ts";
import { deployment } from "../rig/workloads.ts";

/** `IMPACT_SEEDS=1-12` tries more. */
const [FIRST, LAST = FIRST] = (process.env.IMPACT_SEEDS ?? "2").split("-").map(Number);
const SEEDS = Array.from({ length: LAST - FIRST + 1 }, (_, index) => FIRST + index);
const NODES = ["a", "b", "c", "d", "e"];
const CPUS = 8;
const FULLNESS = [0.5, 0.65, 0.8, 0.95];
const BUDGETS = [1, 2, 3, 5, 2];

/** Adds workloads until they request this share of the CPUs. It leaves out one for which the scheduler has no room. */
async function fill(cluster: Cluster, seed: number, share: number): Promise<string[]> {
  let state = seed * 7919;
  const pick = <T>(choices: readonly T[]): T => {
    state = (Math.imul(state, 1664525) + 1013904223) >>> 0;
    return choices[Math.floor((state / 2 ** 32) * choices.length)];
  };
  const apps: string[] = [];
  for (let left = NODES.length * CPUS * share, tries = 0; left >= 0.5 && tries < 60; tries++) {
    const [name, replicas, cpus] = [`app${tries}`, pick([1, 2, 2, 3, 3, 4, 8]), pick([0.25, 0.5, 1, 1.5, 2])];
    const form = pick(["rolling", "rolling", "rolling", "recreate", "apart", "set", "disks"]);
    const pdb = pick([undefined, undefined, { maxUnavailable: 1 }, { maxUnavailable: "50%" }]);
    if (replicas * cpus > left || (replicas > 3 && form !== "rolling")) continue;
    const apart = [{ topologyKey: "kubernetes.io/hostname", labelSelector: { matchLabels: { app: name } } }];
    const affinity = { podAntiAffinity: { requiredDuringSchedulingIgnoredDuringExecution: apart } };
    const options = { replicas, cpu: `${cpus}`, spec: form === "apart" ? { affinity } : undefined };
    const free = NODES.filter((node) => freeOn(cluster, node) >= cpus);
    const places = free.reduce((sum, node) => sum + Math.floor(freeOn(cluster, node) / cpus), 0);
    if ((form === "apart" || form === "disks" ? free.length : places) < replicas) continue;

    if (form === "set") await cluster.statefulSet(name, options);
    else if (form === "disks") await cluster.statefulSet(name, { ...options, localDisks: free.slice(0, replicas) });
    else {
      const manifest = deployment(name, options);
      const strategy = form === "recreate" ? { type: "Recreate" } : undefined;
      await cluster.create({ ...manifest, spec: { ...(manifest.spec as object), strategy } });
    }
    await cluster.until(`${name} serves`, () => cluster.serving(name) === replicas);
    if (pdb) await cluster.pdb(name, pdb);
    cluster.behave(name, { readyAfter: 200 });
    apps.push(name);
    left -= replicas * cpus;
  }
  return apps;
}

function freeOn(cluster: Cluster, node: string): number {
  const cpusOf = (text = "0"): number => (text.endsWith("m") ? Number.parseInt(text, 10) / 1000 : Number(text));
  return cluster.mirror
    .podsOn(node)
    .flatMap(({ spec }) => spec.containers ?? [])
    .reduce((free, { resources }) => free - cpusOf(resources?.requests?.cpu), CPUS);
}

/**
 * Every node has rebooted, or has waited for a while for something that no turn will end, or has given a turn up because
 * the scheduler put small pods where a large one had to go.
 */
async function untilNothingMoves(cluster: Cluster): Promise<void> {
  const isKept = (node: string): boolean =>
    cluster.why(node).some(({ cause }) => cause === "SurgeFailed") ||
    cluster.why(node).some((reason) => !isQueueing(reason) && reason.cause !== "AwaitingCapacity" && !reason.until);
  const isStill = (): boolean =>
    cluster.slotHolders().length === 0 && NODES.every((node) => cluster.host(node).reboots.length > 0 || isKept(node));
  for (let before = -1; before !== cluster.rebootOrder().length || !isStill(); await cluster.settle()) {
    await cluster.until("nothing moves", isStill, { timeout: 300_000 });
    before = cluster.rebootOrder().length;
  }
}

test.for(SEEDS)(
  "no workload fares worse than rota impact said, in cluster %i",
  { timeout: 600_000 },
  async (seed, t) => {
    const [share, maxUnavailable] = [FULLNESS[seed % FULLNESS.length], BUDGETS[seed % BUDGETS.length]];
    const policy = { maxUnavailable, drain: { surge: { noRoomTimeout: "1s", readyTimeout: "30s" } } };
    const cluster = await simulate(t, { nodes: NODES, policy });
    const apps = await fill(cluster, seed, share);
    await cluster.until("the PDBs have counted their pods", () =>
      [...cluster.mirror.pdbs.items.values()].every(({ status }) => status.currentHealthy === status.expectedPods),
    );
    const { workloads } = JSON.parse((await cluster.rota("impact", "--workloads-in", "default", "-o", "json")).stdout);
    const counts = new Map(apps.map((app) => [app, cluster.record(() => cluster.serving(app))]));

    await Promise.all(NODES.map((node) => cluster.requestReboot(node)));
    await untilNothingMoves(cluster);

    const results = workloads.map((said) => ({ ...said, fewest: Math.min(...(counts.get(said.name) ?? [])) }));
    const gloomy = results.filter(({ fewest, fewestReady }) => fewest > fewestReady);
    const blocking = results.filter(({ impact }) => impact === "Blocks");
    const kept = NODES.filter((node) => cluster.host(node).reboots.length === 0);
    if (process.env.IMPACT_SEEDS)
      console.log(
        `Cluster ${seed}, ${share * 100}% full, budget ${maxUnavailable}: too gloomy for ${gloomy.length} of ${apps.length} ` +
          `(${gloomy.map(({ reason }) => reason)}). ${blocking.length} were said to block, and ${kept.length} nodes stayed.`,
      );
    expect(results.map(({ name }) => name).sort()).toEqual(apps.toSorted());
    expect(results.filter(({ fewest, fewestReady }) => fewest < fewestReady)).toEqual([]);
    if (blocking.length === 0 && kept.length > 0) expect(JSON.stringify(workloads)).toMatch(/Room is tight|TightRoom/);
  },
);
