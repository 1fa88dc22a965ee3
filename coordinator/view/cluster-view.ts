import { STATE_CONFIG_MAP } from "../../shared/api/names.ts";
import type { NodeReboot } from "../../shared/api/node-reboot.ts";
import type { RebootPolicy } from "../../shared/api/policy.ts";
import { type Slot, slotOf } from "../../shared/api/slot.ts";
import { EMPTY_STATE, type State, stateOf } from "../../shared/api/state.ts";
import { nodeRebootOf } from "../../shared/api/stored-status.ts";
import { messageOf } from "../../shared/errors.ts";
import { Cache, type CacheOptions, named } from "../../shared/kube/cache.ts";
import type { BatchJob } from "../../shared/kube/jobs.ts";
import type {
  Claim,
  ConfigMap,
  CsiNode,
  Deployment,
  KubeObject,
  Lease,
  Node,
  Pdb,
  Pod,
  StatefulSet,
  Volume,
  VolumeAttachment,
} from "../../shared/kube/objects.ts";
import * as resources from "../../shared/kube/resources.ts";
import { Cluster } from "../../shared/model/cluster/cluster.ts";
import { interned } from "../../shared/model/cluster/interned.ts";
import { type JobInfo, jobInfoOf } from "../../shared/model/cluster/job.ts";
import { type NodeInfo, nodeInfoOf } from "../../shared/model/cluster/node.ts";
import { type PdbInfo, pdbInfoOf } from "../../shared/model/cluster/pdb.ts";
import { type PodInfo, podInfoOf } from "../../shared/model/cluster/pod.ts";
import {
  type AttachmentInfo,
  attachmentInfoOf,
  type ClaimInfo,
  claimInfoOf,
  type VolumeInfo,
  type VolumeLimits,
  volumeInfoOf,
  volumeLimitsOf,
} from "../../shared/model/cluster/storage.ts";
import { deploymentInfoOf, statefulSetInfoOf, type WorkloadInfo } from "../../shared/model/cluster/workload.ts";
import { PlacementIndex } from "../../shared/model/placement/placement-index.ts";
import { type NamespaceInfo, namespaceInfoOf } from "../../shared/rules/workload-rules.ts";
import type { Runtime } from "../../shared/runtime.ts";
import { plainText } from "../../shared/text.ts";
import { RECENT_TURNS, type Snapshot } from "../planner/fleet/snapshot.ts";
import { type Policy, policyOf } from "../planner/policy/policies.ts";
import { bareMetadataOf, StandIns } from "./stand-ins.ts";
import { WorkloadLookup } from "./workload-lookup.ts";

/** What a snapshot holds beyond the cluster's objects. */
export type Extras = Pick<
  Snapshot,
  "gates" | "maxUnavailable" | "mayReap" | "coordinatorVersion" | "spares" | "mostGrants"
>;

/** A hung watch hides changes for this long at most. */
const WATCH_SECONDS = 45;
const EVER_CHANGING = new Set(
  [
    resources.Pods,
    resources.Pdbs,
    resources.Deployments,
    resources.StatefulSets,
    resources.Jobs,
    resources.Claims,
    resources.Volumes,
    resources.CsiNodes,
    resources.VolumeAttachments,
  ].map(({ plural }) => plural),
);

/** The cluster as the planner sees it. Each cache can be listed once, or kept current. */
export class ClusterView {
  readonly placement = new PlacementIndex();
  readonly cluster = new Cluster(this.placement);
  readonly nodes: Cache<Node, NodeInfo>;
  readonly reboots: Cache<NodeReboot>;
  readonly slots: Cache<Lease, Slot>;
  readonly policies: Cache<RebootPolicy, Policy>;
  readonly state: Cache<ConfigMap, State>;
  readonly namespaces: Cache<KubeObject, NamespaceInfo>;
  readonly pdbs: Cache<Pdb, PdbInfo>;
  readonly pods: Cache<Pod, PodInfo>;
  readonly deployments: Cache<Deployment, WorkloadInfo>;
  readonly statefulSets: Cache<StatefulSet, WorkloadInfo>;
  readonly jobs: Cache<BatchJob, JobInfo>;
  readonly claims: Cache<Claim, ClaimInfo>;
  readonly volumes: Cache<Volume, VolumeInfo>;
  readonly volumeLimits: Cache<CsiNode, VolumeLimits>;
  readonly attachments: Cache<VolumeAttachment, AttachmentInfo>;
  /** Called after any change, and when a cache goes in or out of sync. A routine one is to an application's object. */
  onChange?: (isRoutine: boolean) => void;
  onSlotFreed?: () => void;
  readonly #standIns = new StandIns();
  readonly #lookup: WorkloadLookup;

  constructor(runtime: Pick<Runtime, "api" | "clock" | "namespace">) {
    const { namespace } = runtime;
    const { setClaim, setNamespace, setPdb, setPod, setWorkload } = this.cluster;
    const { setAttachment, setNode, setVolume, setVolumeLimits } = this.placement;
    this.#lookup = new WorkloadLookup(runtime, this.cluster);
    const cache = <T extends KubeObject, V>(options: Omit<CacheOptions<T, V>, "wake">): Cache<T, V> => {
      const isRoutine = EVER_CHANGING.has(options.resource.plural);
      const wake = (): void => {
        this.#lookup.alarm.ring();
        this.onChange?.(isRoutine);
      };
      return new Cache(runtime, { ...options, wake, watchSeconds: WATCH_SECONDS });
    };
    const projectNode = (node: Node): NodeInfo => nodeInfoOf(node, this.nodes.items.get(node.metadata.name));

    this.nodes = cache(
      this.#standIns.for(
        { resource: resources.Nodes, project: projectNode, onChange: setNode },
        (node) => ({ metadata: { ...bareMetadataOf(node), labels: node.metadata.labels } }),
        ({ metadata }) => ({ node: metadata.name }),
      ),
    );
    this.reboots = cache({
      resource: resources.NodeReboots,
      project: withRecentHistory,
      unreadable: ({ metadata }, error) => ({ metadata, unreadable: plainText(messageOf(error)) }),
    });
    this.slots = cache({
      resource: resources.Leases,
      scope: { namespace },
      project: slotOf,
      onChange: (slot, previous) => {
        if (previous && previous.state !== "Free" && (slot?.state ?? "Free") === "Free") this.onSlotFreed?.();
      },
    });
    this.policies = cache({ resource: resources.RebootPolicies, project: policyOf });
    this.state = cache({ resource: resources.ConfigMaps, scope: named(STATE_CONFIG_MAP, namespace), project: stateOf });
    this.namespaces = cache(
      this.#standIns.for(
        { resource: resources.Namespaces, project: namespaceInfoOf, onChange: setNamespace },
        (object) => ({ metadata: bareMetadataOf(object) }),
        ({ metadata }) => ({ namespace: metadata.name }),
      ),
    );
    this.pdbs = cache(
      this.#standIns.for(
        { resource: resources.Pdbs, project: pdbInfoOf, onChange: setPdb },
        (pdb) => ({ metadata: bareMetadataOf(pdb), spec: {} }),
        ({ metadata }) => ({ namespace: metadata.namespace }),
      ),
    );
    this.pods = cache(
      this.#standIns.for(
        { resource: resources.Pods, project: podInfoOf, onChange: setPod },
        (pod) => ({ metadata: bareMetadataOf(pod), spec: { nodeName: pod.spec.nodeName } }),
        ({ spec }) => ({ node: spec.nodeName ?? "" }),
      ),
    );

    const inItsNamespace = ({ metadata }: KubeObject) => ({ namespace: metadata.namespace });
    this.deployments = cache(
      this.#standIns.for(
        { resource: resources.Deployments, project: deploymentInfoOf, onChange: setWorkload },
        (deployment) => ({ metadata: bareMetadataOf(deployment), spec: { template: { spec: {} } } }),
        inItsNamespace,
      ),
    );
    this.statefulSets = cache(
      this.#standIns.for(
        { resource: resources.StatefulSets, project: statefulSetInfoOf, onChange: setWorkload },
        (set) => ({ metadata: bareMetadataOf(set), spec: {} }),
        inItsNamespace,
      ),
    );
    this.jobs = cache({ resource: resources.Jobs, project: jobInfoOf, onChange: this.cluster.setJob });
    this.claims = cache({ resource: resources.Claims, project: claimInfoOf, onChange: setClaim });
    this.volumes = cache({ resource: resources.Volumes, project: volumeInfoOf, onChange: setVolume });
    this.volumeLimits = cache({ resource: resources.CsiNodes, project: volumeLimitsOf, onChange: setVolumeLimits });
    this.attachments = cache({
      resource: resources.VolumeAttachments,
      project: attachmentInfoOf,
      onChange: setAttachment,
    });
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
    const isRolling = (): boolean => [...this.reboots.items.values()].some(({ status }) => status?.need);
    void this.#lookup.run({ isInSync: () => !this.problem, isRolling, wake: () => this.onChange?.(true) }, signal);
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
      cluster: this.cluster,
      placement: this.placement,
      unreadable: this.#standIns.list(),
    };
  }

  #all(): Pick<Cache<KubeObject>, "problem" | "isStarting" | "run">[] {
    const { nodes, reboots, slots, policies, state, namespaces, pdbs, pods, deployments, statefulSets } = this;
    const storage = [this.claims, this.volumes, this.volumeLimits, this.attachments];
    const workloads = [deployments, statefulSets, this.jobs];
    return [nodes, reboots, slots, policies, state, namespaces, pdbs, pods, ...workloads, ...storage];
  }
}

/** Only `rota history` needs the earlier turns, and thousands of nodes' would take most of the coordinator's memory. */
function withRecentHistory(reboot: NodeReboot): NodeReboot {
  const { status } = reboot;
  const isLong = Array.isArray(status?.history) && status.history.length > RECENT_TURNS;
  const kept = nodeRebootOf(
    isLong ? { ...reboot, status: { ...status, history: status.history?.slice(0, RECENT_TURNS) } } : reboot,
  );
  const need = kept.status?.need;
  // A pass compares every node's, and need not read a list that they share.
  if (need) need.sources = interned(need.sources);
  return kept;
}
