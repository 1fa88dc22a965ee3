import type { Api } from "../../shared/kube/api.ts";
import { conditionOf, microTime, type Node } from "../../shared/kube/objects.ts";
import { Leases, Nodes } from "../../shared/kube/resources.ts";
import { Alarm } from "../../shared/time/alarm.ts";
import { SystemClock } from "../../shared/time/clock.ts";
import type { HostRoot } from "./host-root.ts";
import { inSeconds } from "./pod-runtime.ts";
import type { Surroundings } from "./pod-worker.ts";

export interface NodeSpec {
  labels?: Record<string, string>;
  annotations?: Record<string, string>;
  taints?: { key: string; value?: string; effect: string }[];
  /** Default 8. */
  cpu?: string;
  /** Over the defaults: 32Gi of memory and 250 pods. */
  allocatable?: Record<string, string>;
}

const HEARTBEAT = 10_000;
const RETRY = 200;

/** The half of a kubelet that speaks for the Node. */
export class NodeReporter {
  /** What the kubelet says of its node. */
  ready = true;
  readonly #name: string;
  readonly #root: HostRoot;
  readonly #cluster: Surroundings;

  constructor(name: string, root: HostRoot, cluster: Surroundings) {
    this.#name = name;
    this.#root = root;
    this.#cluster = cluster;
  }

  async register({ labels, annotations, taints, cpu = "8", allocatable }: NodeSpec): Promise<void> {
    const { api } = this.#cluster;
    const name = this.#name;
    const standard = { "kubernetes.io/hostname": name, "kubernetes.io/os": "linux", "kubernetes.io/arch": "amd64" };
    const capacity = { cpu, memory: "32Gi", pods: "250", ...allocatable };
    const node = await api.create(Nodes, {
      metadata: { name, labels: { ...standard, ...labels }, annotations },
      spec: { taints },
      status: { capacity, allocatable: capacity, ...this.#status(undefined) },
    });
    this.#cluster.mirror.nodes.observe(node);
    const ownerReferences = [{ apiVersion: "v1", kind: "Node", name, uid: node.metadata.uid }];
    const metadata = { ...this.#lease(), ownerReferences };
    await api.create(Leases, { metadata, spec: { holderIdentity: name, leaseDurationSeconds: 40 } });
  }

  /** Like a real kubelet, it does not register again when its Node is deleted. */
  async run(signal: AbortSignal): Promise<void> {
    const { api, mirror } = this.#cluster;
    const alarm = new Alarm(new SystemClock());
    const stopListening = mirror.onChange(alarm.ring);
    for (let nextBeat = 0; !signal.aborted; ) {
      let deadline = Date.now() + HEARTBEAT;
      try {
        const node = mirror.nodes.items.get(this.#name);
        if (node && !this.#isCurrent(node)) {
          mirror.nodes.observe(await api.patch(Nodes, node.metadata, { status: this.#status(node) }, STATUS));
        }
        if (node && Date.now() >= nextBeat) {
          await api.patch(Leases, this.#lease(), { spec: { renewTime: microTime(Date.now()) } });
          nextBeat = Date.now() + HEARTBEAT;
        }
        if (node) deadline = nextBeat;
      } catch {
        deadline = Date.now() + RETRY;
      }
      await alarm.wait(deadline, signal);
    }
    stopListening();
  }

  #isCurrent({ status }: Node): boolean {
    const ready = conditionOf(status, "Ready")?.status;
    return status?.nodeInfo?.bootID === this.#root.bootId && ready === (this.ready ? "True" : "False");
  }

  #status(node: Node | undefined): object {
    const now = inSeconds(Date.now());
    const status = this.ready ? "True" : "False";
    const before = conditionOf(node?.status, "Ready");
    const lastTransitionTime = before?.status === status ? before.lastTransitionTime : now;
    const reason = this.ready ? "KubeletReady" : "KubeletNotReady";
    const osImage = `Flatcar Container Linux ${this.#root.version} (simulated)`;
    return {
      conditions: [{ type: "Ready", status, reason, lastHeartbeatTime: now, lastTransitionTime }],
      nodeInfo: { bootID: this.#root.bootId, machineID: this.#root.machineId, osImage, kubeletVersion: "v1.34.0" },
    };
  }

  #lease(): { name: string; namespace: string } {
    return { name: this.#name, namespace: "kube-node-lease" };
  }
}

const STATUS = { subresource: "status" };

/** What the node controller writes after 50 s without a heartbeat. */
export async function markUnreachable(api: Api, name: string): Promise<void> {
  const lastTransitionTime = inSeconds(Date.now());
  const conditions = [{ type: "Ready", status: "Unknown", reason: "NodeStatusUnknown", lastTransitionTime }];
  await api.patch(Nodes, { name }, { status: { conditions } }, STATUS);
}
