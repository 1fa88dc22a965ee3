import { hash } from "node:crypto";
import type { Container, PodSpec } from "../../shared/kube/objects.ts";
import * as resources from "../../shared/kube/resources.ts";

/** Small, crowded clusters, with so few labels and values that the rules of their pods often meet. */

export interface Manifest {
  resource: resources.Resource;
  metadata: { name: string; namespace?: string; labels?: object; annotations?: object };
  spec: Record<string, unknown> & Pick<PodSpec, "volumes">;
  /** Written once the object exists. */
  status?: object;
  isTerminating?: boolean;
}

export const NAMESPACES = { shop: { team: "red" }, bank: { team: "red" }, lab: { team: "blue" } };
export const CORDON = { key: "node.kubernetes.io/unschedulable", effect: "NoSchedule" };
const HOST = "kubernetes.io/hostname";
const ZONE = "topology.kubernetes.io/zone";
const ZONES = ["z1", "z2", "z3"];
const APPS = ["web", "db", "cache", "queue"];
const DRIVER = "disk.example.com";
const GPU = "example.com/gpu";
const CLAIMS = 10;

export class RandomCluster {
  readonly #seed: number;
  readonly #minor: string;
  readonly #nodes: string[];
  /** The ReadWriteOncePod claims, and whether a bound pod has each yet. No cluster lets a second one have it. */
  readonly #exclusive = new Map<string, boolean>();
  /** The nodes' host ports that a bound pod has. A kubelet would refuse a second one. */
  readonly #takenPorts = new Set<string>();
  #draws = 0;

  constructor(seed: number, minor: string) {
    this.#seed = seed;
    this.#minor = minor;
    this.#nodes = Array.from({ length: this.#between(2, 9) }, (_, at) => `node-${at}`);
  }

  /** Everything but the pods to place. They are bound without the scheduler, so some break their own rules. */
  objects(): Manifest[] {
    const podsPerNode = this.#between(1, 6);
    const storage = this.#some(CLAIMS, CLAIMS, (at) => this.#storage(at)).flat();
    const bound = this.#nodes.flatMap((node) =>
      this.#some(podsPerNode - 1, podsPerNode + 1, (at) => this.#boundPod(`${node}-pod-${at}`, node)),
    );
    return [
      ...this.#nodes.flatMap((name) => [this.#node(name), ...this.#some(0, 1, () => this.#csiNode(name))]),
      ...storage,
      // Older schedulers do not look at VolumeAttachments.
      ...this.#some(0, this.#minor >= "1.32" ? 3 : 0, (at) => this.#attachment(at)),
      ...this.#some(0, 3, (at) => this.#pdb(at)),
      ...this.#some(0, 2, (at) => this.#nominee(at)),
      ...bound,
    ];
  }

  probe(name: string): Manifest {
    const pod = this.#pod(name, 0.25);
    const ephemeral = { volumeClaimTemplate: { spec: claimSpec("ReadWriteOnce") } };
    const beyondJudging = this.#pick([
      { schedulerName: "other" },
      { volumes: [{ name: "data", persistentVolumeClaim: { claimName: "unbound" } }] },
      { volumes: [{ name: "scratch", ephemeral }] },
    ]);
    return { ...pod, spec: { ...pod.spec, ...this.#maybe(0.02, () => beyondJudging) } };
  }

  #node(name: string): Manifest {
    const unschedulable = this.#chance(0.15);
    const taint = { key: "dedicated", value: this.#pick(["a", "b"]) };
    const effect = this.#pick(["NoSchedule", "NoExecute", "PreferNoSchedule"]);
    const labels = {
      [HOST]: name,
      [ZONE]: this.#maybe(0.9, () => this.#pick(ZONES)),
      disk: this.#maybe(0.7, () => this.#pick(["ssd", "hdd"])),
      cores: this.#pick(["4", "8", "16", "1.5"]),
    };
    const allocatable = {
      cpu: this.#pick(["2", "3500m", "4"]),
      memory: this.#pick(["4Gi", "6G", "8Gi"]),
      pods: this.#pick(["5", "110", "110", "110"]),
      "ephemeral-storage": "10Gi",
      [GPU]: this.#maybe(0.4, () => "2"),
    };
    const taints = [...(this.#chance(0.2) ? [{ ...taint, effect }] : []), ...(unschedulable ? [CORDON] : [])];
    const status = { allocatable, capacity: allocatable };
    return { resource: resources.Nodes, metadata: { name, labels }, spec: { unschedulable, taints }, status };
  }

  #csiNode(name: string): Manifest {
    const drivers = [
      { name: DRIVER, nodeID: name, allocatable: this.#maybe(0.9, () => ({ count: this.#between(1, 2) })) },
    ];
    return { resource: resources.CsiNodes, metadata: { name }, spec: { drivers } };
  }

  #storage(at: number): Manifest[] {
    const name = `data-${at}`;
    const mode = this.#pick(["ReadWriteOnce", "ReadWriteMany", "ReadWriteOncePod"]);
    if (mode === "ReadWriteOncePod") this.#exclusive.set(name, false);
    const zoneLabel = this.#pick([ZONE, "failure-domain.beta.kubernetes.io/zone"]);
    const labels = this.#maybe(0.25, () => ({ [zoneLabel]: this.#pick(["z1", "z2__z3"]) }));
    const volume = {
      accessModes: [mode],
      capacity: { storage: "1Gi" },
      csi: { driver: at === 7 ? "other.example.com" : DRIVER, volumeHandle: `handle-${at % (CLAIMS - 1)}` },
      // In early patches of 1.30 and 1.31, a term that names a host shuts out the nodes that only another lets in.
      nodeAffinity: this.#maybe(0.35, () => ({ required: this.#nodeTerms(this.#minor >= "1.32" ? 2 : 1) })),
    };
    const annotations = { "pv.kubernetes.io/bind-completed": "yes" };
    return [
      { resource: resources.Volumes, metadata: { name, labels }, spec: volume },
      {
        resource: resources.Claims,
        metadata: { name, namespace: "shop", annotations },
        spec: { ...claimSpec(mode), volumeName: name },
      },
    ];
  }

  #attachment(at: number): Manifest {
    const spec = {
      attacher: DRIVER,
      nodeName: this.#pick(this.#nodes),
      source: { persistentVolumeName: `data-${at + 1}` },
    };
    return { resource: resources.VolumeAttachments, metadata: { name: `attachment-${at}` }, spec };
  }

  #pdb(at: number): Manifest {
    return {
      resource: resources.Pdbs,
      metadata: { name: `pdb-${at}`, namespace: "shop" },
      spec: { maxUnavailable: 1, selector: { matchLabels: { app: this.#pick(APPS) } } },
      status: { disruptionsAllowed: this.#between(0, 1), currentHealthy: 1, desiredHealthy: 1, expectedPods: 1 },
    };
  }

  /** It may not preempt, so the scheduler leaves its nomination alone. */
  #nominee(at: number): Manifest {
    const pod = this.#pod(`nominee-${at}`, 0.1);
    const spec = { ...pod.spec, preemptionPolicy: "Never", volumes: undefined };
    return { ...pod, spec, status: { nominatedNodeName: this.#pick(this.#nodes) } };
  }

  #boundPod(name: string, nodeName: string): Manifest {
    const pod = this.#pod(name, 0.1);
    const requests = { cpu: this.#pick(["100m", "1"]) };
    const resized = {
      conditions: this.#maybe(0.4, () => [{ type: "PodResizePending", status: "True", reason: "Infeasible" }]),
      containerStatuses: [{ name: "main-0", resources: { requests }, allocatedResources: requests }],
    };
    // An older kubelet does not resize, and reports no resources.
    const statuses = this.#minor >= "1.33" ? [{ phase: "Succeeded" }, resized, resized] : [{ phase: "Succeeded" }];
    const status = this.#maybe(0.15, () => this.#pick(statuses));
    const volumes = pod.spec.volumes?.filter(({ persistentVolumeClaim }) => {
      const claim = persistentVolumeClaim?.claimName ?? "";
      const isTaken = this.#exclusive.get(claim);
      if (isTaken === false) this.#exclusive.set(claim, true);
      return !isTaken;
    });
    for (const container of [pod.spec.containers, pod.spec.initContainers ?? []].flat() as Container[]) {
      container.ports = container.ports?.filter(({ hostPort, protocol = "TCP" }) => {
        const port = `${nodeName} ${hostPort} ${protocol}`;
        return !this.#takenPorts.has(port) && this.#takenPorts.add(port);
      });
    }
    return { ...pod, spec: { ...pod.spec, nodeName, volumes }, status, isTerminating: !status && this.#chance(0.08) };
  }

  /** `odds` is about the chance that it has any one kind of rule. */
  #pod(name: string, odds: number): Manifest {
    const namespace = this.#pick(["shop", "shop", "shop", "bank", "lab"]);
    const required = <T>(chance: number, make: () => T) =>
      this.#maybe(chance, () => ({ requiredDuringSchedulingIgnoredDuringExecution: make() }));
    const claim = (at: number) => ({
      name: `data-${at}`,
      persistentVolumeClaim: { claimName: `data-${this.#between(0, CLAIMS - 1)}` },
    });
    const hasOwnRequests = this.#chance(0.05);
    const spec = {
      priority: this.#pick([-10, -1, 0, 0, 0, 100, 1000]),
      preemptionPolicy: this.#maybe(0.1, () => "Never"),
      containers: this.#some(1, 2, (at) => this.#container(`main-${at}`, at === 0, hasOwnRequests)),
      initContainers: this.#maybe(0.2, () =>
        this.#some(1, 3, (at) => ({
          ...this.#container(`init-${at}`, false, hasOwnRequests),
          ports: this.#maybe(0.2, () => [{ containerPort: 81, hostPort: 81, hostIP: `10.0.0.${at}` }]),
          restartPolicy: this.#maybe(0.5, () => "Always"),
        })),
      ),
      resources: hasOwnRequests ? { requests: { cpu: this.#pick(["700m", "2"]) } } : undefined,
      overhead: this.#maybe(0.1, () => ({ cpu: "250m", memory: "120Mi" })),
      nodeSelector: this.#maybe(odds / 2, () => this.#pick([{ disk: "ssd" }, { [ZONE]: this.#pick(ZONES) }])),
      tolerations: this.#maybe(0.35, () => this.#some(1, 2, () => this.#toleration())),
      affinity: {
        nodeAffinity: required(odds, () => this.#nodeTerms(2)),
        podAffinity: required(odds / 2, () => this.#some(1, 2, () => this.#podTerm())),
        podAntiAffinity: required(odds, () => this.#some(1, 2, () => this.#podTerm())),
      },
      topologySpreadConstraints: this.#maybe(odds * 1.4, () =>
        this.#pick([[HOST], [ZONE], [HOST, ZONE], ["disk", ZONE]]).map((key) => this.#spread(key)),
      ),
      volumes: namespace === "shop" ? this.#maybe(0.3, () => this.#some(1, 2, claim)) : undefined,
    };
    const labels = { app: this.#pick(APPS), revision: this.#maybe(0.7, () => this.#pick(["r1", "r2"])) };
    return { resource: resources.Pods, metadata: { name, namespace, labels }, spec };
  }

  #container(name: string, mayListen: boolean, isUnsized: boolean): object {
    const limits = this.#maybe(0.05, () => ({ [GPU]: "1" }));
    const requests = {
      cpu: isUnsized ? undefined : this.#maybe(0.85, () => this.#pick(["0", "0.1", "250m", "500m", "1", "1500m"])),
      memory: this.#maybe(0.7, () => this.#pick(["128Mi", "500M", "1Gi", "2e9"])),
      "ephemeral-storage": this.#maybe(0.1, () => "4Gi"),
    };
    const port = {
      containerPort: 80,
      hostPort: this.#pick([80, 80, 81]),
      protocol: this.#pick(["TCP", "TCP", "UDP"]),
      hostIP: this.#maybe(0.4, () => this.#pick(["0.0.0.0", "10.0.0.1", "10.0.0.2"])),
    };
    return {
      name,
      image: "app",
      resources: { requests, limits },
      ports: mayListen && this.#chance(0.25) ? [port] : [],
    };
  }

  #toleration(): object {
    return this.#pick([
      { operator: "Exists" },
      { key: CORDON.key, operator: "Exists", effect: "NoSchedule" },
      { key: "dedicated", operator: "Exists" },
      { key: "dedicated", value: "a" },
      { key: "dedicated", value: "b", effect: "NoExecute" },
    ]);
  }

  #nodeTerms(most: number): object {
    const expression = (): object =>
      this.#pick([
        { key: ZONE, operator: this.#pick(["In", "NotIn"]), values: [this.#pick(ZONES), this.#pick(ZONES)] },
        { key: HOST, operator: "In", values: [this.#pick(this.#nodes)] },
        { key: "disk", operator: this.#pick(["Exists", "DoesNotExist"]) },
        { key: "cores", operator: this.#pick(["Gt", "Lt"]), values: ["6"] },
      ]);
    const field = { key: "metadata.name", operator: this.#pick(["In", "NotIn"]), values: [this.#pick(this.#nodes)] };
    const term = (): object => ({
      matchExpressions: this.#maybe(0.85, () => this.#some(1, 2, expression)),
      matchFields: this.#maybe(0.15, () => [field]),
    });
    return { nodeSelectorTerms: this.#some(1, most, term) };
  }

  #selector(): object | undefined {
    const app = { matchLabels: { app: this.#pick(APPS) } };
    const values = [this.#pick(APPS), this.#pick(APPS)];
    const several = { matchExpressions: [{ key: "app", operator: this.#pick(["In", "In", "NotIn"]), values }] };
    const labelled = { matchExpressions: [{ key: "revision", operator: "Exists" }] };
    return this.#pick([app, app, app, app, several, several, several, labelled, {}, undefined]);
  }

  #podTerm(): object {
    const labelSelector = this.#selector();
    const mayAddKeys = labelSelector && !JSON.stringify(labelSelector).includes("revision");
    return {
      topologyKey: this.#pick([HOST, HOST, ZONE, "disk"]),
      labelSelector,
      namespaces: this.#maybe(0.15, () => [this.#pick(Object.keys(NAMESPACES))]),
      namespaceSelector: this.#maybe(0.2, () =>
        this.#pick([{}, { matchLabels: { team: this.#pick(["red", "blue"]) } }]),
      ),
      [this.#pick(["matchLabelKeys", "mismatchLabelKeys"])]: mayAddKeys
        ? this.#maybe(0.2, () => ["revision"])
        : undefined,
    };
  }

  #spread(topologyKey: string): object {
    const labelSelector = this.#selector();
    const mayAddKeys = labelSelector && !JSON.stringify(labelSelector).includes("revision");
    const isHard = this.#chance(0.9);
    return {
      topologyKey,
      labelSelector,
      maxSkew: this.#pick([1, 1, 1, 2]),
      whenUnsatisfiable: isHard ? "DoNotSchedule" : "ScheduleAnyway",
      minDomains: isHard ? this.#maybe(0.2, () => this.#between(2, 4)) : undefined,
      matchLabelKeys: mayAddKeys ? this.#maybe(0.2, () => ["revision"]) : undefined,
      nodeAffinityPolicy: this.#maybe(0.4, () => this.#pick(["Honor", "Ignore"])),
      nodeTaintsPolicy: this.#maybe(0.5, () => this.#pick(["Honor", "Honor", "Ignore"])),
    };
  }

  #between(least: number, most: number): number {
    const draw = Number.parseInt(hash("md5", `${this.#seed} ${this.#draws++}`).slice(0, 8), 16);
    return least + (draw % (most - least + 1));
  }

  #chance(odds: number): boolean {
    return this.#between(1, 1000) <= odds * 1000;
  }

  #pick<T>(choices: readonly T[]): T {
    return choices[this.#between(0, choices.length - 1)] as T;
  }

  #maybe<T>(odds: number, make: () => T): T | undefined {
    return this.#chance(odds) ? make() : undefined;
  }

  #some<T>(least: number, most: number, make: (at: number) => T): T[] {
    return Array.from({ length: this.#between(least, most) }, (_, at) => make(at));
  }
}

function claimSpec(mode: string): object {
  return { accessModes: [mode], resources: { requests: { storage: "1Gi" } } };
}
