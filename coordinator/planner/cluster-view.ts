import { STATE_CONFIG_MAP } from "../../shared/api/names.ts";
import { type NodeReboot, nodeRebootOf } from "../../shared/api/node-reboot.ts";
import type { RebootPolicy } from "../../shared/api/policy.ts";
import { type Slot, slotOf } from "../../shared/api/slot.ts";
import { EMPTY_STATE, type State, stateOf } from "../../shared/api/state.ts";
import { messageOf } from "../../shared/errors.ts";
import { Cache, type CacheOptions, named } from "../../shared/kube/cache.ts";
import {
  type Claim,
  type ConfigMap,
  type Deployment,
  type KubeObject,
  keyOf,
  type Lease,
  type Node,
  type Pdb,
  type Pod,
  type StatefulSet,
} from "../../shared/kube/objects.ts";
import * as resources from "../../shared/kube/resources.ts";
import {
  type DeploymentInfo,
  deploymentInfoOf,
  isShareable,
  type StatefulSetInfo,
  statefulSetInfoOf,
} from "../../shared/rules/apps.ts";
import { type PodInfo, podInfoOf } from "../../shared/rules/pods.ts";
import { type NamespaceInfo, namespaceInfoOf } from "../../shared/rules/workload-rules.ts";
import type { Runtime } from "../../shared/runtime.ts";
import { plainText } from "../../shared/text.ts";
import { type PdbInfo, pdbInfoOf } from "./pdb/pdb-info.ts";
import { type Policy, policyOf } from "./policies.ts";
import { type NodeInfo, nodeInfoOf, type Snapshot } from "./snapshot.ts";
import { identityOf, StandIns } from "./stand-ins.ts";
import { Workloads } from "./workloads.ts";

/** What a snapshot holds beyond the cluster's objects. */
export type Extras = Pick<Snapshot, "gates" | "maxUnavailable" | "mayReap">;

const RECENT_TURNS = 3;
/** A hung watch hides changes for this long at most. */
const WATCH_SECONDS = 45;
const EVER_CHANGING = new Set(
  [resources.Pods, resources.Pdbs, resources.Deployments, resources.StatefulSets, resources.Claims].map(
    ({ plural }) => plural,
  ),
);

/** The cluster as the planner sees it. Each cache can be listed once, or kept current. */
export class ClusterView {
  readonly workloads = new Workloads();
  readonly nodes: Cache<Node, NodeInfo>;
  readonly reboots: Cache<NodeReboot>;
  readonly slots: Cache<Lease, Slot>;
  readonly policies: Cache<RebootPolicy, Policy>;
  readonly state: Cache<ConfigMap, State>;
  readonly namespaces: Cache<KubeObject, NamespaceInfo>;
  readonly pdbs: Cache<Pdb, PdbInfo>;
  readonly pods: Cache<Pod, PodInfo>;
  readonly deployments: Cache<Deployment, DeploymentInfo>;
  readonly statefulSets: Cache<StatefulSet, StatefulSetInfo>;
  readonly claims: Cache<Claim, string>;
  /** Called after any change, and when a cache goes in or out of sync. A routine one is to an application's object. */
  onChange?: (isRoutine: boolean) => void;
  readonly #standIns = new StandIns();

  constructor(runtime: Pick<Runtime, "api" | "clock" | "namespace">) {
    const { namespace } = runtime;
    const { setNamespace, setPdb, setPod } = this.workloads;
    const cache = <T extends KubeObject, V>(options: Omit<CacheOptions<T, V>, "wake">): Cache<T, V> => {
      const isRoutine = EVER_CHANGING.has(options.resource.plural);
      return new Cache(runtime, { ...options, wake: () => this.onChange?.(isRoutine), watchSeconds: WATCH_SECONDS });
    };
    const projectNode = (node: Node): NodeInfo => nodeInfoOf(node, this.nodes.items.get(node.metadata.name));

    this.nodes = cache(
      this.#standIns.for(
        { resource: resources.Nodes, project: projectNode },
        (node) => ({ metadata: { ...identityOf(node), labels: node.metadata.labels } }),
        ({ metadata }) => ({ node: metadata.name }),
      ),
    );
    this.reboots = cache({
      resource: resources.NodeReboots,
      project: withRecentHistory,
      unreadable: ({ metadata }, error) => ({ metadata, unreadable: plainText(messageOf(error)) }),
    });
    this.slots = cache({ resource: resources.Leases, scope: { namespace }, project: slotOf });
    this.policies = cache({ resource: resources.RebootPolicies, project: policyOf });
    this.state = cache({ resource: resources.ConfigMaps, scope: named(STATE_CONFIG_MAP, namespace), project: stateOf });
    this.namespaces = cache(
      this.#standIns.for(
        { resource: resources.Namespaces, project: namespaceInfoOf, onChange: setNamespace },
        (object) => ({ metadata: identityOf(object) }),
        ({ metadata }) => ({ namespace: metadata.name }),
      ),
    );
    this.pdbs = cache(
      this.#standIns.for(
        { resource: resources.Pdbs, project: pdbInfoOf, onChange: setPdb },
        (pdb) => ({ metadata: identityOf(pdb), spec: {} }),
        ({ metadata }) => ({ namespace: metadata.namespace }),
      ),
    );
    this.pods = cache(
      this.#standIns.for(
        { resource: resources.Pods, project: podInfoOf, onChange: setPod },
        (pod) => ({ metadata: identityOf(pod), spec: { nodeName: pod.spec.nodeName } }),
        ({ spec }) => ({ node: spec.nodeName ?? "" }),
      ),
    );

    const { setDeployment, setStatefulSet, setShareableClaim } = this.workloads.apps;
    const inItsNamespace = ({ metadata }: KubeObject) => ({ namespace: metadata.namespace });
    this.deployments = cache(
      this.#standIns.for(
        { resource: resources.Deployments, project: deploymentInfoOf, onChange: setDeployment },
        (deployment) => ({ metadata: identityOf(deployment), spec: { template: { spec: {} } } }),
        inItsNamespace,
      ),
    );
    this.statefulSets = cache(
      this.#standIns.for(
        { resource: resources.StatefulSets, project: statefulSetInfoOf, onChange: setStatefulSet },
        (set) => ({ metadata: identityOf(set), spec: {} }),
        inItsNamespace,
      ),
    );
    const projectClaim = (claim: Claim): string | undefined => (isShareable(claim) ? keyOf(claim.metadata) : undefined);
    this.claims = cache({ resource: resources.Claims, project: projectClaim, onChange: setShareableClaim });
  }

  /** Why nothing may be decided now, or undefined while every cache is in sync. */
  get problem(): string | undefined {
    return this.#all().find((cache) => cache.problem)?.problem;
  }

  /** Nothing is wrong, but not every cache has had its first list. */
  get isStarting(): boolean {
    return this.#all().every((cache) => cache.isStarting || !cache.problem);
  }

  follow(signal: AbortSignal): void {
    for (const cache of this.#all()) void cache.run(signal);
  }

  /** Its maps are the caches' own, so it is a snapshot only until the next `await`. */
  snapshot(extras: Extras): Snapshot {
    return {
      ...extras,
      nodes: this.nodes.items,
      reboots: this.reboots.items,
      slots: [...this.slots.items.values()],
      policies: [...this.policies.items.values()],
      state: [...this.state.items.values()][0] ?? EMPTY_STATE,
      workloads: this.workloads,
      unreadable: this.#standIns.list(),
    };
  }

  #all(): Pick<Cache<KubeObject>, "problem" | "isStarting" | "run">[] {
    const { nodes, reboots, slots, policies, state, namespaces, pdbs, pods, deployments, statefulSets, claims } = this;
    return [nodes, reboots, slots, policies, state, namespaces, pdbs, pods, deployments, statefulSets, claims];
  }
}

/** Only `rota history` needs the earlier turns, and thousands of nodes' would take most of the coordinator's memory. */
function withRecentHistory(reboot: NodeReboot): NodeReboot {
  const { status } = reboot;
  const isLong = Array.isArray(status?.history) && status.history.length > RECENT_TURNS;
  return nodeRebootOf(
    isLong ? { ...reboot, status: { ...status, history: status.history?.slice(0, RECENT_TURNS) } } : reboot,
  );
}
