import { Pods } from "../../shared/kube/resources.ts";
import { inParallel } from "../../shared/parallel.ts";
import type { Cluster } from "../rig/cluster.ts";
import { type Benchmark, enteredAt, type Figure, formatted, percentile, spreadOf, timed } from "./figure.ts";
import { withCluster } from "./setup.ts";
import { cpuTimeOf } from "./usage.ts";

const PODS = 110;
const STOP_TIME = 1000;
const GUARDED_PODS = 20;

export const drain: Benchmark = {
  name: "drain",
  method: ({ of }) =>
    `A real agent drains a Deployment's ${of(PODS)} pods that each take ${STOP_TIME / 1000} s to stop, timed by its turn's record, while the real ` +
    "controllers replace them on another node: first a quarter at a time, as G9 demands, and then with no surge, all at once. A bare " +
    `client then evicts them all at once. Last, ${of(GUARDED_PODS, 3)} pods leave one by one through a PDB, timed from the ` +
    "watch event that shows it open to the one that shows a pod terminating.",
  run: ({ of }) =>
    withCluster({ nodes: ["paced", "full", "bare", "guarded", "spare"] }, async (cluster) => {
      await cluster.setPolicy({});
      const [, paced] = await fullNode(cluster, "paced", of(PODS));
      await cluster.setPolicy({ drain: { surge: { mode: "Never" } } });
      const [lag, whole] = await fullNode(cluster, "full", of(PODS));
      const bare = await withoutRota(cluster, of(PODS));
      await cluster.setPolicy({});
      return [
        lag,
        { ...paced, what: `${paced.what}, a quarter at a time`, target: undefined },
        { ...whole, what: `${whole.what}, all at once` },
        bare,
        { what: "All at once, against that", value: whole.value / bare.value, unit: "×", target: 1.2 },
        await throughPdb(cluster, of(GUARDED_PODS, 3)),
      ];
    }),
};

/** Cordons the other nodes meanwhile, since a preference would let some pods start there. */
async function deployOn(cluster: Cluster, node: string, replicas: number): Promise<void> {
  await cluster.kubectl("cordon", "spare");
  await cluster.deployment(node, { replicas, on: [node, "spare"] });
  await cluster.kubectl("uncordon", "spare");
}

async function fullNode(cluster: Cluster, node: string, replicas: number): Promise<[Figure, Figure]> {
  await deployOn(cluster, node, replicas);
  cluster.behave(node, { stopsAfter: STOP_TIME });
  await cluster.settle();
  const daemons = [cluster.plane.apiServer, cluster.plane.etcd, cluster.host(node).agent, cluster.coordinator];
  const cpuBefore = daemons.map(({ pid }) => cpuTimeOf(pid));
  await cluster.requestReboot(node);
  await untilEmpty(cluster, node);
  const emptyAt = Date.now();
  const cpu = daemons.map(
    ({ name, pid }, index) => `${name} ${formatted(cpuTimeOf(pid) - Number(cpuBefore[index]))} ms`,
  );
  const { timeline } = await cluster.untilTurnEnds(node);
  await cluster.kubectl("delete", `deployment/${node}`, "--cascade=foreground");
  const [began, ended] = [enteredAt(timeline, "Draining"), enteredAt(timeline, "AfterDrain")];
  return [
    { what: "From the last pod's going to the drain's end", value: ended - emptyAt, unit: "ms", target: 2000 },
    {
      what: `Whole drain of ${replicas} pods, less one pod's time`,
      value: ended - began - STOP_TIME,
      unit: "ms",
      target: 2000,
      detail: `CPU time: ${cpu.join(", ")}`,
    },
  ];
}

function untilEmpty(cluster: Cluster, node: string): Promise<unknown> {
  const isEmpty = (): boolean => cluster.pods(node).every(({ spec }) => spec.nodeName !== node);
  return cluster.until("the pods have gone", isEmpty, { interval: 5 });
}

/** What the control plane and the simulated kubelets need, whoever evicts. */
async function withoutRota(cluster: Cluster, replicas: number): Promise<Figure> {
  await deployOn(cluster, "bare", replicas);
  cluster.behave("bare", { stopsAfter: STOP_TIME });
  await cluster.kubectl("cordon", "bare");
  await cluster.settle();
  const took = await timed(async () => {
    await inParallel(cluster.pods("bare"), ({ metadata: { name, namespace } }) => {
      const eviction = { apiVersion: "policy/v1", kind: "Eviction", metadata: { name, namespace } };
      return cluster.api.post(Pods, { name, namespace }, "eviction", eviction);
    });
    await untilEmpty(cluster, "bare");
  });
  await cluster.kubectl("delete", "deployment/bare", "--cascade=foreground");
  await cluster.kubectl("uncordon", "bare");
  return { what: "The same evictions without Rota", value: took - STOP_TIME, unit: "ms" };
}

async function throughPdb(cluster: Cluster, replicas: number): Promise<Figure> {
  await deployOn(cluster, "guarded", replicas);
  await cluster.pdb("guarded", { maxUnavailable: 1 });
  cluster.behave("guarded", { readyAfter: 300 });
  const staying = (): number =>
    cluster.pods("guarded").filter(({ spec, metadata }) => spec.nodeName === "guarded" && !metadata.deletionTimestamp)
      .length;
  const isOpen = (): boolean => Boolean(cluster.mirror.pdbs.items.get("default/guarded")?.status?.disruptionsAllowed);
  const [openings, evictions] = [timesOf(cluster, isOpen), timesOf(cluster, staying)];
  await cluster.requestReboot("guarded");
  await cluster.untilTurnEnds("guarded");

  // The first pod finds the PDB open already.
  const opened = openings.filter(({ value }) => value);
  const delays = evictions.slice(1).flatMap(({ at }) => {
    const opening = opened.findLast((each) => each.at <= at);
    return opening ? at - opening.at : [];
  });
  const what = "Eviction after its PDB opens, slowest";
  return { what, value: percentile(delays, 100), unit: "ms", target: 250, detail: spreadOf(delays) };
}

/** A list that gains each new value of `read` from now on, with when it was seen. */
function timesOf<T>(cluster: Cluster, read: () => T): { value: T; at: number }[] {
  const changes: { value: T; at: number }[] = [];
  let last = read();
  cluster.mirror.onChange(() => {
    const value = read();
    if (value !== last) changes.push({ value, at: performance.now() });
    last = value;
  });
  return changes;
}
