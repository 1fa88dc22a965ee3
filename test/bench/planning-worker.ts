import { limitHeapGrowth } from "../../cli/daemons/v8.ts";
import { plan, planFirstGrants } from "../../coordinator/planner/grant/plan.ts";
import { pdbsNeedingTemplates } from "../../coordinator/planner/pdb/exemption.ts";
import { ClusterView } from "../../coordinator/view/cluster-view.ts";
import { DEFAULT_NAMESPACE } from "../../shared/api/names.ts";
import { Api } from "../../shared/kube/api.ts";
import type { Request, Transport } from "../../shared/kube/transport.ts";
import { Alarm, NEVER } from "../../shared/time/alarm.ts";
import { SystemClock } from "../../shared/time/clock.ts";
import { largeCluster } from "./large-cluster.ts";

/** Runs in a process of its own, so that its heap holds one cluster and nothing else. */

export interface PlanningResult {
  /** In milliseconds. The first pass is apart, as it sums up every node's pods. */
  firstPass: number;
  passes: number[];
  cpuAPass: number;
  /** Of passes in which the slot is free, so that a node's pods are counted and placed. */
  grantingPasses: number[];
  waiting: number;
  /** In MiB. */
  liveHeap: number;
  peakResident: number;
}

const PASSES = 100;
const [nodes = 0, pods = 0] = process.argv.slice(2).map(Number);
const collections = largeCluster(nodes, pods);

/** Goes through JSON as the wire does, or equal strings would be shared for free. */
const transport: Transport = {
  async send({ plural, query }: Request) {
    const { count = 0, at } = collections.find(({ resource }) => resource.plural === plural) ?? {};
    const from = Number(query?.continue ?? 0);
    const to = Math.min(from + Number(query?.limit), count);
    const items = Array.from({ length: to - from }, (_, index) => JSON.parse(JSON.stringify(at?.(from + index))));
    return { metadata: { resourceVersion: "1", continue: to < count ? String(to) : undefined }, items };
  },
  watch: () => new Promise(() => undefined),
};

limitHeapGrowth();
const clock = new SystemClock();
const alarm = new Alarm(clock);
const following = new AbortController();
const { signal } = following;
const view = new ClusterView({ api: new Api(transport), clock, namespace: DEFAULT_NAMESPACE });
view.onChange = alarm.ring;
view.follow(signal);
while (view.problem) await alarm.wait(NEVER, signal);
following.abort();
for (const coverage of pdbsNeedingTemplates(view.cluster))
  coverage.templates = new Map([...coverage.pods].map(({ owner, labels }) => [owner?.uid ?? "", labels]));

let waiting = 0;
function timePass(): number {
  const began = performance.now();
  waiting = plan(view.snapshot({ gates: new Map(), mayReap: false }), clock.now()).waiting.size;
  return performance.now() - began;
}

const firstPass = timePass();
const cpuBefore = process.cpuUsage();
const passes = Array.from({ length: PASSES }, timePass);
const { user, system } = process.cpuUsage(cpuBefore);
const grantingPasses = Array.from({ length: PASSES / 5 }, () => {
  const began = performance.now();
  const { grants } = planFirstGrants(
    { ...view.snapshot({ gates: new Map(), mayReap: false }), slots: [] },
    clock.now(),
  );
  if (grants.length !== 1) throw new Error(`The planner gave the free slot to ${grants.length} nodes.`);
  return performance.now() - began;
});
globalThis.gc?.();
const result: PlanningResult = {
  firstPass,
  passes,
  cpuAPass: (user + system) / 1000 / PASSES,
  grantingPasses,
  waiting,
  liveHeap: process.memoryUsage().heapUsed / 2 ** 20,
  peakResident: process.resourceUsage().maxRSS / 1024,
};
console.log(JSON.stringify(result));
