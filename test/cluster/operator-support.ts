import type { TestContext } from "vitest";
import { isReady, type Labels, type OwnerReference, type Pod } from "../../shared/kube/objects.ts";
import { Pods, resource } from "../../shared/kube/resources.ts";
import { unless } from "../../shared/kube/transport.ts";
import type { Cluster } from "../rig/cluster.ts";
import { sleep } from "../rig/wait.ts";
import * as build from "../rig/workloads.ts";
import { pdbOf } from "./drain-support.ts";

/** How long a stand-in takes to open up. The reaper would have acted long before. */
const THINKING_TIME = 1500;

/** What the stand-ins for operators share: a custom resource, pods and PDBs of its own, and a loop. */
export class StandIn {
  /** Whether it has made it safe for the pod that it guards to go. */
  opened = false;
  readonly #cluster: Cluster;
  readonly #reconcilers: (() => unknown)[] = [];

  constructor(t: TestContext, cluster: Cluster) {
    this.#cluster = cluster;
    let running = true;
    const loop = (async () => {
      while (running) {
        for (const reconcile of this.#reconcilers) await reconcile();
        await sleep(50);
      }
    })();
    t.onTestFinished(async () => {
      running = false;
      await loop;
    });
  }

  /** Defines the kind and makes one object of it, with a `scale` if it has a spec. Returns a reference to that as a controller. */
  async resource(kind: string, spec?: { replicas: unknown }): Promise<OwnerReference> {
    const { api } = this.#cluster;
    const [group, plural] = ["stand-in.example.com", `${kind.toLowerCase()}s`];
    const schema = { openAPIV3Schema: { type: "object", "x-kubernetes-preserve-unknown-fields": true } };
    const subresources = spec && { scale: { specReplicasPath: ".spec.replicas", statusReplicasPath: ".status.n" } };
    const versions = [{ name: "v1", served: true, storage: true, schema, subresources }];
    await this.#cluster.create({
      apiVersion: "apiextensions.k8s.io/v1",
      kind: "CustomResourceDefinition",
      metadata: { name: `${plural}.${group}` },
      spec: { group, scope: "Namespaced", names: { kind, plural }, versions },
    });
    const apiVersion = `${group}/v1`;
    await this.#cluster.until(`${kind} is served`, () => api.discover(apiVersion, kind));
    const { metadata } = await api.create(resource(apiVersion, kind, plural), {
      metadata: { name: "main", namespace: "default" },
      spec,
    });
    return { apiVersion, kind, name: "main", uid: metadata.uid, controller: true };
  }

  /** Makes the pod, and makes it again whenever it is missing. Its app is its name without the number. */
  async keepPod(name: string, owner: OwnerReference, on: string | string[]): Promise<Pod> {
    this.#reconcilers.push(() => this.pod(name) ?? unless(this.createPod(name, owner, on), 409));
    return this.untilReady(name);
  }

  createPod(name: string, owner: OwnerReference, on: string | string[]): Promise<void> {
    const pod = build.barePod(name, { on, labels: { app: name.replace(/-\d+$/, "") } });
    return this.#cluster.create({ ...pod, metadata: { ...pod.metadata, ownerReferences: [owner] } });
  }

  pod(name: string): Pod | undefined {
    return this.#cluster.mirror.pods.items.get(`default/${name}`);
  }

  untilReady(name: string): Promise<Pod> {
    return this.#cluster.until(`${name} is Ready`, () => {
      const pod = this.pod(name);
      return pod && isReady(pod) && pod;
    });
  }

  async label(name: string, labels: Record<string, string | null>): Promise<void> {
    const { api, mirror } = this.#cluster;
    mirror.pods.observe(await api.patch(Pods, { name, namespace: "default" }, { metadata: { labels } }));
  }

  /** The PDB "guard", which allows no disruption of these healthy pods. */
  async closedPdb(matchLabels: Labels, pods: number, owner?: OwnerReference): Promise<void> {
    const pdb = build.pdb("guard", {});
    const metadata = { ...pdb.metadata, ownerReferences: owner && [owner] };
    await this.#cluster.create({ ...pdb, metadata, spec: { selector: { matchLabels }, minAvailable: pods } });
    await this.#cluster.until(
      "the PDB is counted",
      () => pdbOf(this.#cluster, "guard")?.status?.currentHealthy === pods,
    );
  }

  /** Acts once, a while after the cue. */
  openWhen(cue: () => boolean, open: () => unknown): void {
    this.#reconcilers.push(async () => {
      if (this.opened || !cue()) return;
      await sleep(THINKING_TIME);
      this.opened = true;
      await open();
    });
  }
}
