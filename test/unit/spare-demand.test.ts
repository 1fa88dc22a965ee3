import { expect, test } from "vitest";
import { demandOf } from "../../coordinator/spare/demand.ts";
import type { Labels, PodSpec, Volume } from "../../shared/kube/objects.ts";
import { nodeInfoOf } from "../../shared/model/cluster/node.ts";
import { type PodInfo, podInfoOf } from "../../shared/model/cluster/pod.ts";
import { claimInfoOf, volumeInfoOf } from "../../shared/model/cluster/storage.ts";
import { Filters } from "../../shared/model/placement/filters.ts";
import { PlacementIndex } from "../../shared/model/placement/placement-index.ts";
import { Room } from "../../shared/model/placement/room.ts";
import { appPod, metadataOf } from "./spare-fixtures.ts";

const [HOST, ZONE] = ["kubernetes.io/hostname", "topology.kubernetes.io/zone"];
const NODES = ["a1", "a2", "b1", "b2", "c1", "c2"];
const inZones = (...values: string[]) => ({ matchExpressions: [{ key: ZONE, operator: "In", values }] });
const ofApp = (app: string, topologyKey: string) => ({ topologyKey, labelSelector: { matchLabels: { app } } });
const apart = (...terms: ReturnType<typeof ofApp>[]): PodSpec => ({
  affinity: { podAntiAffinity: { requiredDuringSchedulingIgnoredDuringExecution: terms } },
});
const SPREAD = {
  topologySpreadConstraints: [{ ...ofApp("web", ZONE), maxSkew: 1, whenUnsatisfiable: "DoNotSchedule" }],
};
const CLAIMING = { volumes: [{ name: "data", persistentVolumeClaim: { claimName: "data" } }] };

/** Where the first pod's placeholder may go. The node "b2" is in the zone "b". */
function placesOf(pods: [PodInfo, ...PodInfo[]], volume?: { labels?: Labels; spec?: Volume["spec"] }): string[] {
  const index = new PlacementIndex();
  for (const name of NODES) {
    const metadata = metadataOf(name, { labels: { [HOST]: name, [ZONE]: name.charAt(0), size: name.charAt(1) } });
    index.setNode(nodeInfoOf({ metadata, status: { allocatable: { pods: "10" } } }));
  }
  for (const pod of pods) index.setPod(pod);
  if (volume) {
    index.setClaim(claimInfoOf({ metadata: metadataOf("data", { namespace: "default" }), spec: { volumeName: "v" } }));
    index.setVolume(volumeInfoOf({ metadata: metadataOf("v", { labels: volume.labels }), spec: volume.spec }));
  }
  const spec = demandOf(pods[0], index);
  const filters = new Filters(podInfoOf({ metadata: metadataOf("p", { namespace: "spare" }), spec }), new Room(index));
  return filters.pool.hosts.flatMap((host) => (filters.clashOn(host) ? [] : host.name)).sort();
}

test("a placeholder asks for what the pod does, with its tolerations", () => {
  const requests = { cpu: "1500m", memory: "1Gi", "example.com/gpu": "1" };
  const tolerations = [{ key: "gpu", operator: "Exists" }];
  const containers = [{ resources: { requests } }, { resources: { requests: { cpu: "1" } } }];
  const demand = demandOf(appPod("web-1", "a1", { containers, tolerations }), new PlacementIndex());
  expect([demand.requests, demand.tolerations]).toEqual([{ ...requests, cpu: "2500m" }, tolerations]);
});

test("it keeps off the pod's node, without the node affinity that Karpenter would refuse", () => {
  expect(placesOf([appPod("web-1", "a1"), appPod("db-1", "b1")])).toEqual(NODES.slice(1));
  expect(demandOf(appPod("web-1", "a1"), new PlacementIndex()).affinity?.nodeAffinity).toBeUndefined();
});

test("it meets the pod's node rules and its volume's zone at once", () => {
  const nodeSelectorTerms = [inZones("a"), inZones("b"), {}];
  const affinity = { nodeAffinity: { requiredDuringSchedulingIgnoredDuringExecution: { nodeSelectorTerms } } };
  const pod = appPod("web-1", "b1", { ...CLAIMING, affinity, nodeSelector: { size: "2" } });
  expect(placesOf([pod])).toEqual(["a2", "b2"]);
  const nodeAffinity = { required: { nodeSelectorTerms: [inZones("b", "c")] } };
  expect(placesOf([pod], { spec: { nodeAffinity } })).toEqual(["b2"]);
  expect(placesOf([pod], { labels: { "failure-domain.beta.kubernetes.io/zone": "b__c" } })).toEqual(["b2"]);
});

test("it keeps from the pods that the real one must, and with those that it must", () => {
  const others = [appPod("db-1", "b1"), appPod("web-2", "c1", {}, { member: "2" })];
  const pod = (spec: PodSpec) => appPod("web-1", "a1", spec, { member: "1" });
  expect(placesOf([pod(apart(ofApp("web", HOST), ofApp("db", ZONE))), ...others])).toEqual(["a2", "c2"]);
  const podAffinity = { requiredDuringSchedulingIgnoredDuringExecution: [ofApp("db", ZONE)] };
  expect(placesOf([pod({ affinity: { podAffinity } }), ...others])).toEqual(["b1", "b2"]);
});

test.for([apart(ofApp("web", ZONE)), SPREAD])(
  "it takes an empty zone if there is one, and else its own: %j",
  (spec) => {
    const [a, b, c] = [appPod("web-1", "a1", spec), appPod("web-2", "b1", spec), appPod("web-3", "c1", spec)];
    expect(placesOf([a, b])).toEqual(["c1", "c2"]);
    expect(placesOf([a, b, c])).toEqual(["a2"]);
  },
);
