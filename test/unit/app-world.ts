import { pdbInfoOf } from "../../coordinator/planner/pdb/pdb-info.ts";
import { FEATURES } from "../../shared/api/features.ts";
import type { Deployment, PdbSpec, Pod } from "../../shared/kube/objects.ts";
import { deploymentInfoOf, statefulSetInfoOf } from "../../shared/rules/apps.ts";
import { type PodInfo, podInfoOf } from "../../shared/rules/pods.ts";
import { iso } from "../../shared/time/clock.ts";
import { deployment, member, metadata, replica, statefulSet } from "./app-fixtures.ts";
import { World } from "./snapshots.ts";

const at = (name: string, labels = {}) => ({ labels: { "kubernetes.io/hostname": name, ...labels } });

/** Nodes a to d, whose agents have every feature. d is in the pool "other" if a policy asks. */
export class AppWorld extends World {
  readonly pods = new Map<string, PodInfo>();

  constructor(policy: object = {}) {
    super({ a: at("a"), b: at("b"), c: at("c"), d: at("d", { pool: "other" }) }, policy);
    for (const name of this.nodes.keys()) this.setFeatures(name, [...FEATURES]);
  }

  setFeatures(name: string, features?: string[]) {
    const { host } = this.status(name);
    this.report(name, { host: host && { ...host, features } });
  }

  put(...pods: Pod[]) {
    for (const pod of pods.map(podInfoOf)) {
      this.workloads.setPod(pod, this.pods.get(pod.name));
      this.pods.set(pod.name, pod);
    }
  }

  /** One letter for each member's node. */
  addSet(name: string, nodes: string) {
    this.put(...[...nodes].map((node, index) => member(`${name}-${index}`, node)));
    this.workloads.apps.setStatefulSet(statefulSetInfoOf(statefulSet(name, { replicas: nodes.length })));
  }

  /** "web", with one pod on a. */
  addWeb(spec: Partial<Deployment["spec"]> = {}, generation = 1) {
    this.put(replica("web-0", "a"));
    this.workloads.apps.setDeployment(deploymentInfoOf(deployment("web", spec, generation)));
  }

  /** Over one healthy pod. */
  addClosedPdb(app: string, spec: PdbSpec, desiredHealthy = 1) {
    const status = { observedGeneration: 1, disruptionsAllowed: 0, currentHealthy: 1, desiredHealthy, expectedPods: 1 };
    const selector = { matchLabels: { app } };
    this.workloads.setPdb(pdbInfoOf({ metadata: metadata(app), spec: { selector, ...spec }, status }));
    const templates = new Map([
      [`uid-${app}-abc`, { app }],
      [`uid-${app}`, { app }],
    ]);
    Object.assign(this.workloads.coverages.get(`default/${app}`) ?? {}, { wantedPods: 1, templates });
  }

  /** The node's drain has recorded these pods. */
  drain(node: string, ...pods: string[]) {
    const targets = pods.map((name) => ({
      uid: `uid-${name}`,
      name: `default/${name}`,
      owner: this.pods.get(name)?.owner?.uid,
    }));
    this.enter(node, "Draining");
    this.setTurn(node, { ...this.turn(node), drain: { targets, volumes: [], windows: [] } });
  }

  causes(name: string) {
    return this.why(name).map(({ cause }) => cause);
  }

  ignore(node: string) {
    const overrides = [{ nodes: [node], ignore: ["workloads" as const], until: iso(this.now + 1000) }];
    this.state = { ...this.state, overrides };
  }
}
