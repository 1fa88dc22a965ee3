import { runRota } from "../rig/cluster.ts";
import { type Benchmark, formatted, median, repeat, spreadOf, timed } from "./figure.ts";
import { succeeding } from "./help.ts";
import { LARGE_CLUSTER, largeCluster } from "./large-cluster.ts";
import { timeListing, withSeededPlane } from "./seeded-plane.ts";

const NODES = 1000;
const PODS_A_NODE = 6;

export const forecast: Benchmark = {
  name: "forecast",
  method: ({ of }) =>
    `Runs the built \`rota plan\` on a real API server with ${formatted(of(NODES))} nodes and ` +
    `${formatted(of(NODES) * PODS_A_NODE)} pods, for a policy that takes one node at a time. ${LARGE_CLUSTER}`,
  run({ of }) {
    const collections = largeCluster(of(NODES), of(NODES) * PODS_A_NODE);
    return withSeededPlane(collections, async ({ api, kubeconfig }) => {
      const listing = await repeat(3, () => timeListing(api, collections));
      const times = await repeat(3, () => timed(() => succeeding(runRota(["plan"], { KUBECONFIG: kubeconfig }))));
      return [
        { what: "rota plan", value: median(times), unit: "ms", detail: spreadOf(times) },
        { what: "Listing the objects", value: median(listing), unit: "ms", detail: spreadOf(listing) },
        { what: "The plan against the listing", value: median(times) / median(listing), unit: "×", target: 1.3 },
      ];
    });
  },
};
