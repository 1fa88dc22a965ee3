import { PHASE } from "../../shared/api/names.ts";
import type { Api } from "../../shared/kube/api.ts";
import type { KubeObject } from "../../shared/kube/objects.ts";
import { Leases, Nodes, Pods, RebootPolicies } from "../../shared/kube/resources.ts";
import { runRota } from "../rig/cluster.ts";
import type { ControlPlane } from "../rig/control-plane.ts";
import type { Daemon } from "../rig/daemon.ts";
import { sleep, until } from "../rig/wait.ts";
import { type Benchmark, type Figure, formatted, median, repeat, spreadOf, timed } from "./figure.ts";
import { succeeding } from "./help.ts";
import { startCoordinator } from "./hosted-fleet.ts";
import { HELD_SLOT, LARGE_CLUSTER, largeCluster } from "./large-cluster.ts";
import { PATIENCE, timeListing, withSeededPlane } from "./seeded-plane.ts";
import { cpuTimeOf, memoryOf } from "./usage.ts";

const NODES = 5000;
/** A minute's worth, which at the full size is a dozen passes. */
const CHANGES = 1200;
const CHANGE_INTERVAL = 50;
const OFFERS = 5;
const OFFER_INTERVAL = 2_000;

export const scale: Benchmark = {
  name: "scale",
  method: ({ of, storedPods }) =>
    `The real coordinator and command on a real API server, whose etcd is seeded with ${formatted(of(NODES))} nodes and ` +
    `${formatted(storedPods)} pods, and then with a tenth of both. No agents run. Ready is from the process's start until it has stored what its first ` +
    `plan found. The list is of the same kinds, all at once, parsed and dropped. ${LARGE_CLUSTER}`,
  async run({ of, storedPods }) {
    const full = await figuresAt(of(NODES), storedPods, of(CHANGES));
    const nodes = of(NODES / 10, 10);
    const tenth = await figuresAt(nodes, Math.round((storedPods * nodes) / of(NODES)), of(CHANGES));
    return [
      ...full,
      ...tenth.map((figure) => ({ ...figure, what: `At ${nodes} nodes: ${figure.what}`, target: undefined })),
    ];
  },
};

function figuresAt(nodes: number, pods: number, changes: number): Promise<Figure[]> {
  const collections = largeCluster(nodes, pods);
  return withSeededPlane(collections, async (plane) => {
    const timeRota = (command: string): Promise<number> =>
      timed(() => succeeding(runRota([command], { KUBECONFIG: plane.kubeconfig })));
    const listing = await timeListing(plane.api, collections);
    const status = await repeat(5, () => timeRota("status"));
    const impact = await timeRota("impact");
    return [
      { what: "Listing the objects", value: listing / 1000, unit: "s" },
      { what: "rota status", value: median(status), unit: "ms", target: 2000, detail: spreadOf(status) },
      { what: "rota impact, against listing", value: impact / listing, unit: "×", target: 1.5 },
      ...(await coordinatorFigures(plane, listing, changes)),
    ];
  });
}

async function coordinatorFigures(plane: ControlPlane, listing: number, changes: number): Promise<Figure[]> {
  const { api } = plane;
  const began = performance.now();
  const coordinator = await startCoordinator(plane);
  try {
    const hasPlanned = async (): Promise<boolean> => {
      coordinator.assertAlive();
      return (await api.get(RebootPolicies, { name: "default" }))?.status !== undefined;
    };
    await until("the coordinator has planned", hasPlanned, PATIENCE);
    const ready = performance.now() - began;
    const cpuToReady = `${formatted(cpuTimeOf(coordinator.pid) / 1000)} s of CPU time`;
    await untilQuiet(coordinator);
    const pods = await api.list(Pods, { namespace: "team-0" });
    const busy = await shareOfCore(coordinator, () => changePods(api, pods, changes));
    const tables = await repeat(OFFERS, () => timed(() => api.table(Nodes)));
    const offers = await repeat(OFFERS, async () => {
      await sleep(OFFER_INTERVAL);
      return timeOffer(api);
    });
    const { peak, resident } = memoryOf(coordinator.pid);
    const [afterStop, afterCrash] = await timeFailovers(plane, coordinator);
    const podSize = `Pods are ${formatted(JSON.stringify(pods[0]).length / 1024)} KiB of JSON`;
    return [
      {
        what: "Coordinator, peak resident memory",
        value: peak,
        unit: "MiB",
        target: 512,
        detail: `${formatted(resident)} MiB at the end. ${podSize}`,
      },
      { what: "Coordinator ready", value: ready / 1000, unit: "s", detail: cpuToReady },
      { what: "Ratio", value: ready / listing, unit: "×", target: 2 },
      {
        what: `Its CPU while ${1000 / CHANGE_INTERVAL} pods change a second`,
        value: busy,
        unit: "% of a core",
        target: 5,
      },
      { what: "Slot freed to next offer", value: median(offers), unit: "ms", target: 250, detail: spreadOf(offers) },
      { what: "One bare read of the Nodes' readiness", value: median(tables), unit: "ms", detail: spreadOf(tables) },
      { what: "Leader stopped to its standby's first offer", value: afterStop, unit: "ms", target: 2000 },
      { what: "Leader killed to its standby's first offer", value: afterCrash, unit: "ms", target: 12_000 },
    ];
  } finally {
    await coordinator.dispose();
  }
}

async function shareOfCore({ pid }: Daemon, during: () => Promise<unknown>): Promise<number> {
  const before = cpuTimeOf(pid);
  const took = await timed(during);
  return ((cpuTimeOf(pid) - before) / took) * 100;
}

/** It first has to tell the nodes behind closed PDBs why they wait. */
async function untilQuiet(coordinator: Daemon): Promise<void> {
  await until(
    "the coordinator is quiet",
    async () => (await shareOfCore(coordinator, () => sleep(1000))) < 3,
    PATIENCE,
  );
}

/** A label is among what the coordinator keeps, so none of these changes is hidden from it. */
async function changePods(api: Api, pods: readonly KubeObject[], count: number): Promise<void> {
  await repeat(count, (index) => {
    const { metadata } = pods[index % pods.length] as KubeObject;
    return Promise.all([
      api.patch(Pods, metadata, { metadata: { labels: { change: String(index) } } }),
      sleep(CHANGE_INTERVAL),
    ]);
  });
}

async function timeOffer(api: Api): Promise<number> {
  await api.patch(Leases, HELD_SLOT, { metadata: { labels: { [PHASE]: null } }, spec: { holderIdentity: "" } });
  const isOffered = async (): Promise<boolean> =>
    (await api.get(Leases, HELD_SLOT))?.metadata.labels?.[PHASE] === "Offered";
  return timed(() => until("the slot is offered", isOffered, { ...PATIENCE, interval: 10 }));
}

/** After a clean stop, and then after a crash. The slot is freed once the leader has exited, so only the standby can offer it. */
async function timeFailovers(plane: ControlPlane, first: Daemon): Promise<[number, number]> {
  const standbys: Daemon[] = [];
  const timeUntilStandbyOffers = async (end: () => Promise<unknown>): Promise<number> => {
    const standby = await startCoordinator(plane, `standby-${standbys.length}`);
    standbys.push(standby);
    await until("the standby is ready", async () => (await standby.probe("/readyz")) === 200, PATIENCE);
    return timed(async () => {
      await end();
      await timeOffer(plane.api);
    });
  };
  try {
    return [
      await timeUntilStandbyOffers(() => first.stop()),
      await timeUntilStandbyOffers(async () => standbys[0]?.kill()),
    ];
  } finally {
    for (const standby of standbys) await standby.kill();
  }
}
