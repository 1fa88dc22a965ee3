import type { Deployment, PdbSpec, Pod } from "../../shared/kube/objects.ts";
import { groupBy } from "../../shared/maps.ts";
import { pdbInfoOf } from "../../shared/model/cluster/pdb.ts";
import { type PodInfo, podInfoOf } from "../../shared/model/cluster/pod.ts";
import { deploymentInfoOf, statefulSetInfoOf, workloadRefOf } from "../../shared/model/cluster/workload.ts";
import { tagOf } from "../../shared/model/disruption/running-turn.ts";
import { iso } from "../../shared/time/clock.ts";
import { deployment, member, metadata, type PodOptions, replica, statefulSet } from "./app-fixtures.ts";
import { World } from "./snapshots.ts";

const at = (name: string, labels = {}) => ({ labels: { "kubernetes.io/hostname": name, ...labels } });

export const WIDE = { maxUnavailable: 9 };
export const RECREATE = { strategy: { type: "Recreate" } };
export const PARALLEL = { podManagementPolicy: "Parallel" };
export const allowances = (world, key) =>
  world.plan().grants.map(({ node, terms }) => [node, terms.allowances[tagOf(key)]]);

/** Nodes a to d, unless others are named. d is in the pool "other" if a policy asks. */
export class AppWorld extends World {
  readonly pods = new Map<string, PodInfo>();

  constructor(policy: object = {}, nodes = "abcd", cpus?: number) {
    super(
      Object.fromEntries(
        [...nodes].map((name) => [name, { ...at(name, name === "d" ? { pool: "other" } : {}), cpus }]),
      ),
      policy,
    );
  }

  put(...pods: Pod[]) {
    for (const pod of pods.map(podInfoOf)) {
      this.cluster.setPod(pod, this.pods.get(pod.name));
      this.pods.set(pod.name, pod);
    }
  }

  /** One letter for each member's node. */
  addSet(name: string, nodes: string, spec: object = {}, pods?: PodOptions) {
    this.put(...[...nodes].map((node, index) => member(`${name}-${index}`, node, pods)));
    this.cluster.setWorkload(statefulSetInfoOf(statefulSet(name, { replicas: nodes.length, ...spec })));
  }

  addDeployment(name: string, nodes: string, spec: object = {}, pods?: PodOptions, status?: Deployment["status"]) {
    this.put(...[...nodes].map((node, index) => replica(`${name}-${index}`, node, pods)));
    this.cluster.setWorkload(deploymentInfoOf({ ...deployment(name, { replicas: nodes.length, ...spec }), status }));
  }

  /** "web", with one pod on a. */
  addWeb(spec: Partial<Deployment["spec"]> = {}, generation = 1) {
    this.put(replica("web-0", "a"));
    this.cluster.setWorkload(deploymentInfoOf(deployment("web", spec, generation)));
  }

  /** Over one healthy pod. */
  addClosedPdb(app: string, spec: PdbSpec, desiredHealthy = 1) {
    const status = { observedGeneration: 1, disruptionsAllowed: 0, currentHealthy: 1, desiredHealthy, expectedPods: 1 };
    const selector = { matchLabels: { app } };
    this.cluster.setPdb(pdbInfoOf({ metadata: metadata(app), spec: { selector, ...spec }, status }));
    const templates = new Map([
      [`uid-${app}-abc`, { app }],
      [`uid-${app}`, { app }],
    ]);
    Object.assign(this.cluster.coverages.get(`default/${app}`) ?? {}, { wantedPods: 1, templates });
  }

  /** The node's drain has recorded these pods. */
  drain(node: string, ...pods: string[]) {
    const targets = pods.map((name) => ({
      uid: `uid-${name}`,
      name: `default/${name}`,
      owner: this.pods.get(name)?.owner?.uid,
    }));
    const byWorkload = groupBy(
      pods.map((name) => this.pods.get(name) as PodInfo),
      ({ workload }) => workload,
    );
    const workloads = [...byWorkload.values()].map((own) => ({
      ...workloadRefOf(own[0]),
      uid: "",
      pods: own.map(({ name }) => name),
      ready: [...(this.cluster.workloadOf(own[0])?.pods ?? [])].filter(({ ready }) => ready).length,
    }));
    const baseline = { workloads, residents: [], incarnations: [], minSoak: 0 };
    this.enter(node, "Draining");
    this.setTurn(node, { ...this.turn(node), baseline, drain: { targets, volumes: [], windows: [] } });
  }

  ignore(node: string) {
    const overrides = [{ nodes: [node], ignore: ["workloads" as const], until: iso(this.now + 1000) }];
    this.state = { ...this.state, overrides };
  }
}
