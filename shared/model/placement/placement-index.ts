import { isDeepStrictEqual } from "node:util";
import type { LabelSelector, Labels } from "../../kube/objects.ts";
import { matches } from "../../kube/selectors.ts";
import { ensure } from "../../maps.ts";
import type { NodeInfo } from "../cluster/node.ts";
import { isTerminating, type PodInfo } from "../cluster/pod.ts";
import type { PodTerm } from "../cluster/shape.ts";
import type { AttachmentInfo, ClaimInfo, VolumeInfo, VolumeLimits } from "../cluster/storage.ts";
import { emptyHost, type SchedulerNode, seat, traitsOf, unseat } from "./host.ts";
import { NodeSample } from "./node-sample.ts";
import { PodIndex } from "./pod-index.ts";

interface NamespaceLabels {
  name: string;
  labels?: Labels;
}

interface PdbSelector {
  key: string;
  namespace: string;
  ownSelector?: LabelSelector;
}

/** All that the scheduler knows, indexed as it changes. The setters may be called in any order. */
export class PlacementIndex {
  /** Changes only when a placement could. A Room is good for as long as this stays the same. */
  version = 0;
  readonly pods = new PodIndex();
  readonly claims = new Map<string, ClaimInfo>();
  readonly volumes = new Map<string, VolumeInfo>();
  readonly volumeLimits = new Map<string, VolumeLimits>();
  /** By node, and then by their own names. */
  readonly attachments = new Map<string, Map<string, AttachmentInfo>>();
  /** How many bound pods have each priority, apart from placeholders. */
  readonly priorities = new Map<number, number>();
  readonly #nodes = new Map<string, SchedulerNode>();
  /** What holds the pods of a node that has gone, or has not been seen yet. */
  readonly #absent = new Map<string, SchedulerNode>();
  readonly #namespaces = new Map<string, Labels | undefined>();
  readonly #pdbs = new Map<string, Map<string, PdbSelector>>();
  #pool: NodeSample | undefined;

  readonly setPod = (next: PodInfo | undefined, previous?: PodInfo): void => {
    if (previous) this.#indexPod(previous, "delete");
    if (next) this.#indexPod(next, "add");
    if (!isPlacedAlike(next, previous)) this.version++;
  };

  readonly setNode = (next: NodeInfo | undefined, previous?: NodeInfo): void => {
    const name = (next ?? previous)?.name ?? "";
    const host = this.host(name) ?? this.#absent.get(name) ?? emptyHost(name);
    if (!next || !this.#nodes.has(name) || !isDeepStrictEqual(host.labels, next.labels)) this.#pool = undefined;
    this.#nodes.delete(name);
    this.#absent.delete(name);
    if (next) this.#nodes.set(name, Object.assign(host, traitsOf(next)));
    else if (host.pods.length > 0) this.#absent.set(name, host);
    this.#compare(next, previous, (node) => ({ ...traitsOf(node), softTaints: undefined }));
  };

  readonly setNamespace = (next: NamespaceLabels | undefined, previous?: NamespaceLabels): void => {
    if (previous) this.#namespaces.delete(previous.name);
    if (next) this.#namespaces.set(next.name, next.labels);
    this.#compare(next, previous, ({ labels }) => labels);
  };

  readonly setClaim = (next: ClaimInfo | undefined, previous?: ClaimInfo): void =>
    this.#replace(this.claims, next, previous, ({ key }) => key);

  readonly setVolume = (next: VolumeInfo | undefined, previous?: VolumeInfo): void =>
    this.#replace(this.volumes, next, previous, ({ name }) => name);

  readonly setVolumeLimits = (next: VolumeLimits | undefined, previous?: VolumeLimits): void =>
    this.#replace(this.volumeLimits, next, previous, ({ node }) => node);

  readonly setAttachment = (next: AttachmentInfo | undefined, previous?: AttachmentInfo): void => {
    refile(this.attachments, next, previous, ({ node, name }) => [node, name]);
    this.#compare(next, previous, (attachment) => attachment);
  };

  /** PDBs steer the scheduler's choice of victims. */
  readonly setPdb = (next: PdbSelector | undefined, previous?: PdbSelector): void => {
    refile(this.#pdbs, next, previous, ({ namespace, key }) => [namespace, key]);
    this.#compare(next, previous, ({ ownSelector }) => ownSelector);
  };

  get pool(): NodeSample {
    this.#pool ??= NodeSample.of(this.#nodes.values());
    return this.#pool;
  }

  host(name: string): SchedulerNode | undefined {
    return this.#nodes.get(name);
  }

  hasPdb({ namespace, labels }: PodInfo): boolean {
    return [...(this.#pdbs.get(namespace)?.values() ?? [])].some(({ ownSelector }) => matches(ownSelector, labels));
  }

  selectsNamespace({ namespaces, namespaceSelector }: PodTerm, namespace: string): boolean {
    return namespaces.includes(namespace) || matches(namespaceSelector, this.#namespaces.get(namespace));
  }

  selects(term: PodTerm, { namespace, labels }: PodInfo): boolean {
    return matches(term.selector, labels) && this.selectsNamespace(term, namespace);
  }

  #indexPod(pod: PodInfo, action: "add" | "delete"): void {
    if (pod.phase === "Finished") return;
    this.pods.change(pod, action);
    if (!pod.node) return;
    const host = this.host(pod.node) ?? ensure(this.#absent, pod.node, () => emptyHost(pod.node));
    (action === "add" ? seat : unseat)(host, pod);
    if (host.pods.length === 0) this.#absent.delete(pod.node);
    if (pod.shape.spareFor) return;
    const count = (this.priorities.get(pod.shape.priority) ?? 0) + (action === "add" ? 1 : -1);
    if (count > 0) this.priorities.set(pod.shape.priority, count);
    else this.priorities.delete(pod.shape.priority);
  }

  #replace<T>(map: Map<string, T>, next: T | undefined, previous: T | undefined, keyOf: (item: T) => string): void {
    if (previous) map.delete(keyOf(previous));
    if (next) map.set(keyOf(next), next);
    this.#compare(next, previous, (item) => item);
  }

  #compare<T>(next: T | undefined, previous: T | undefined, whatMatters: (item: T) => unknown): void {
    if (!isDeepStrictEqual(next && whatMatters(next), previous && whatMatters(previous))) this.version++;
  }
}

function isPlacedAlike(a: PodInfo | undefined, b: PodInfo | undefined): boolean {
  const counts = (pod: PodInfo | undefined): pod is PodInfo => pod !== undefined && pod.phase !== "Finished";
  if (!counts(a) || !counts(b)) return counts(a) === counts(b);
  return (
    a.node === b.node &&
    a.uid === b.uid &&
    isTerminating(a) === isTerminating(b) &&
    isDeepStrictEqual(a.shape, b.shape) &&
    isDeepStrictEqual(a.labels, b.labels)
  );
}

function refile<T>(
  groups: Map<string, Map<string, T>>,
  next: T | undefined,
  previous: T | undefined,
  placeOf: (item: T) => [group: string, key: string],
): void {
  if (previous) {
    const [group, key] = placeOf(previous);
    groups.get(group)?.delete(key);
    if (groups.get(group)?.size === 0) groups.delete(group);
  }
  if (next) {
    const [group, key] = placeOf(next);
    ensure(groups, group, () => new Map<string, T>()).set(key, next);
  }
}
