import type { PodSpec } from "../../shared/kube/objects.ts";
import { pdbInfoOf } from "../../shared/model/cluster/pdb.ts";
import { podInfoOf } from "../../shared/model/cluster/pod.ts";
import { deploymentInfoOf, statefulSetInfoOf } from "../../shared/model/cluster/workload.ts";
import { barePod, deployment, member, metadata, replica, statefulSet } from "../unit/app-fixtures.ts";
import { CONTROL_PLANE, World, ZONE } from "../unit/snapshots.ts";

export const PAPER_FLEET =
  "Nodes have 16 CPUs, 60% of them requested, by 26 application pods and 4 DaemonSet pods on average. Three are the " +
  "control plane. Of the application pods, 12% are single replicas, 28% in Deployments of 2 or 3, 15% in Deployments " +
  "of 8, 28% in Deployments of 4 or 20 whose PDB lets a quarter go, 3% in pairs that cannot be surged, and 14% in " +
  "StatefulSets of 3, 5 or 12 with one member to a node, half of them tied to it.";

/** What the benchmark knows of a workload, apart from Rota's model. */
export interface App {
  name: string;
  nodes: string[];
  /** How many of its pods may be gone at once. */
  mayLose: number;
  /** A replacement may come first, so that it need lose none. */
  maySurge: boolean;
}

interface Kind {
  /** Of a hundred application pods. */
  share: number;
  replicas: number;
  mayLose: number;
  form: "Rolling" | "UnderPdb" | "Recreate" | "Set" | "TiedSet";
}

const KINDS: Kind[] = [
  { share: 12, replicas: 1, mayLose: 0, form: "Rolling" },
  { share: 16, replicas: 2, mayLose: 1, form: "Rolling" },
  { share: 12, replicas: 3, mayLose: 1, form: "Rolling" },
  { share: 15, replicas: 8, mayLose: 2, form: "Rolling" },
  { share: 14, replicas: 4, mayLose: 1, form: "UnderPdb" },
  { share: 14, replicas: 20, mayLose: 5, form: "UnderPdb" },
  { share: 3, replicas: 2, mayLose: 1, form: "Recreate" },
  { share: 5, replicas: 3, mayLose: 1, form: "Set" },
  { share: 5, replicas: 3, mayLose: 1, form: "TiedSet" },
  { share: 2, replicas: 5, mayLose: 1, form: "Set" },
  { share: 2, replicas: 12, mayLose: 1, form: "TiedSet" },
];
const HOSTNAME = "kubernetes.io/hostname";
const [APP_PODS, DAEMONS, MILLICPUS] = [26, 4, [50, 100, 250, 500, 850]];

/** The same for the same size. Every node has an update staged. */
export function paperFleet(size: number): { world: World; apps: App[]; pods: number } {
  let seed = size;
  const random = (below: number): number => {
    seed = (Math.imul(seed, 1664525) + 1013904223) >>> 0;
    return Math.floor((seed / 2 ** 32) * below);
  };
  const names = Array.from({ length: size }, (_, index) => `node-${index}`);
  const labelsOf = (name: string, index: number) => ({
    ...{ [HOSTNAME]: name, [ZONE]: `zone-${index % 3}` },
    ...(index < 3 && CONTROL_PLANE),
  });
  const world = new World(Object.fromEntries(names.map((name, i) => [name, { labels: labelsOf(name, i), cpus: 16 }])));
  const { cluster } = world;
  const used = new Map(names.map((name) => [name, 0]));
  const asking = (cpu: number): PodSpec =>
    ({ containers: [{ resources: { requests: { cpu: `${cpu}m` } } }] }) as PodSpec;
  const apps: App[] = [];

  const add = ({ replicas, mayLose, form }: Kind): void => {
    const [name, cpu = 0] = [`app${apps.length}`, MILLICPUS[random(MILLICPUS.length)]];
    const nodes: string[] = [];
    while (nodes.length < Math.min(replicas, size - 1)) {
      const [node] = [names[random(size)], names[random(size)]].sort((a, b) => used.get(a) - used.get(b));
      if (!nodes.includes(node) && used.set(node, used.get(node) + cpu)) nodes.push(node);
    }
    apps.push({ name, nodes, mayLose, maySurge: form === "Rolling" });
    const selector = { matchLabels: { app: name } };
    // Real apps are in many namespaces, and a new PDB is tried on every pod of its own.
    const namespace = `team-${apps.length >> 4}`;
    const housed = <T extends { metadata: object }>(object: T): T => ({
      ...object,
      metadata: { ...object.metadata, namespace },
    });
    const isSet = form === "Set" || form === "TiedSet";
    const spec = { replicas: nodes.length, strategy: form === "Recreate" ? { type: form } : undefined };
    cluster.setWorkload(
      isSet ? statefulSetInfoOf(housed(statefulSet(name, spec))) : deploymentInfoOf(housed(deployment(name, spec))),
    );
    if (form === "UnderPdb") {
      const counts = {
        expectedPods: spec.replicas,
        currentHealthy: spec.replicas,
        desiredHealthy: spec.replicas - mayLose,
      };
      const status = { ...counts, observedGeneration: 1, disruptionsAllowed: mayLose };
      cluster.setPdb(
        pdbInfoOf(housed({ metadata: metadata(name), spec: { selector, maxUnavailable: mayLose }, status })),
      );
    }
    const apart = [{ topologyKey: HOSTNAME, labelSelector: selector }];
    const affinity = { podAntiAffinity: { requiredDuringSchedulingIgnoredDuringExecution: apart } };
    for (const [index, node] of nodes.entries()) {
      const rules = form === "TiedSet" ? { nodeSelector: { [HOSTNAME]: node } } : isSet && { affinity };
      const pod = (isSet ? member : replica)(`${name}-${index}`, node, { spec: { ...asking(cpu), ...rules } });
      cluster.setPod(podInfoOf(housed(pod)));
    }
  };
  for (const kind of KINDS)
    for (let count = (size * APP_PODS * kind.share) / 100 / kind.replicas; count >= 0.5; count--) add(kind);

  for (let daemon = 0; daemon < DAEMONS; daemon++) {
    const name = `daemon${daemon}`;
    const ownerReferences = [{ apiVersion: "apps/v1", kind: "DaemonSet", name, uid: name, controller: true }];
    for (const node of names)
      cluster.setPod(podInfoOf(barePod(`${name}-${node}`, node, { spec: asking(125) }, { ownerReferences })));
  }
  world.stage("2.0");
  return { world, apps, pods: apps.reduce((sum, { nodes }) => sum + nodes.length, size * DAEMONS) };
}
