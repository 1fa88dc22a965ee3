import type { NodeSelectorTerm, PodAffinityTerm, Requirement } from "../../shared/kube/objects.ts";
import type { Demand } from "../../shared/marks/placeholder.ts";
import type { PodInfo } from "../../shared/model/cluster/pod.ts";
import { quantityText } from "../../shared/model/cluster/quantity.ts";
import type { PodTerm } from "../../shared/model/cluster/shape.ts";
import { ZONE_LABELS } from "../../shared/model/cluster/storage.ts";
import { Filters } from "../../shared/model/placement/filters.ts";
import type { PlacementIndex } from "../../shared/model/placement/placement-index.ts";
import { Room } from "../../shared/model/placement/room.ts";

const HOSTNAME = "kubernetes.io/hostname";
/** Terms multiply with each volume. Leaving some out only narrows where the placeholder may go. */
const MOST_TERMS = 64;

/** What a placeholder must ask for, so that the pod's replacement can go wherever the placeholder does. */
export function demandOf(pod: PodInfo, index: PlacementIndex): Demand {
  const { requests, nodeRule, tolerations, affinity = [], antiAffinity = [], spreads = [] } = pod.shape;
  const filters = new Filters(pod, new Room(index));
  // A placeholder lacks the pod's labels and namespace, and stands beside it. So these rules cannot simply be copied.
  const apart = antiAffinity.filter((term) => term.topologyKey !== HOSTNAME && index.selects(term, pod));
  const domains = [...apart, ...spreads.filter(({ topologyKey }) => topologyKey !== HOSTNAME)].flatMap(
    (term) => emptiestDomains(term, filters) ?? [],
  );
  const zones = filters.volumes.flatMap(({ zones = {} }) =>
    Object.entries(zones).map(([key, values]) => ({ key: ZONE_LABELS.get(key) ?? key, operator: "In", values })),
  );
  const nodeSelectorTerms = allOf([
    nodeRule?.terms,
    ...filters.volumes.map((volume) => volume.nodeRule?.terms),
    ...[...zones, ...domains].map((requirement) => [{ matchExpressions: [requirement] }]),
  ]);
  // This keeps it off the pod's node. Karpenter would ignore a pod whose node affinity named that node.
  const itself = { topologyKey: HOSTNAME, selector: { matchLabels: pod.labels }, namespaces: [pod.namespace] };
  const amounts = Object.entries(requests).filter(([name]) => name !== "pods");
  return {
    requests: Object.fromEntries(amounts.map(([name, amount]) => [name, quantityText(name, amount)])),
    nodeSelector: nodeRule?.labels,
    tolerations,
    affinity: {
      nodeAffinity: nodeSelectorTerms && { requiredDuringSchedulingIgnoredDuringExecution: { nodeSelectorTerms } },
      podAffinity: required(affinity),
      podAntiAffinity: required([itself, ...antiAffinity.filter((term) => !apart.includes(term))]),
    },
  };
}

/** Where a replacement keeps the pods apart, both before and after the old one leaves. Its own domain wins a tie. */
function emptiestDomains(term: PodTerm, filters: Filters): Requirement | undefined {
  const { pod, pool, room } = filters;
  const key = term.topologyKey;
  const tally = room.tallyOf(term);
  const counts = new Map<string, number>();
  for (const [domain, hosts] of pool.domains(key))
    if (domain !== undefined && hosts.some((host) => !filters.barOn(host)))
      counts.set(domain, tally.counts.get(domain) ?? 0);
  const fewest = Math.min(...counts.values());
  const emptiest = [...counts.keys()].filter((domain) => counts.get(domain) === fewest).sort();
  const own = emptiest.filter((domain) => domain === room.host(pod.node)?.labels[key]);
  return emptiest.length > 0 ? { key, operator: "In", values: own.length > 0 ? own : emptiest } : undefined;
}

/** One list of terms, of which a node meets one if and only if it meets one of each given list. */
function allOf(lists: (NodeSelectorTerm[] | undefined)[]): NodeSelectorTerm[] | undefined {
  const both = (a: NodeSelectorTerm, b: NodeSelectorTerm): NodeSelectorTerm => ({
    matchExpressions: [...(a.matchExpressions ?? []), ...(b.matchExpressions ?? [])],
    matchFields: a.matchFields || b.matchFields ? [...(a.matchFields ?? []), ...(b.matchFields ?? [])] : undefined,
  });
  const given = lists.filter((terms) => terms !== undefined);
  if (given.length === 0) return undefined;
  // An empty term matches no node, but joined to another it would.
  return given
    .map((terms) =>
      terms.filter(({ matchExpressions, matchFields }) => matchExpressions?.length || matchFields?.length),
    )
    .reduce((all, terms) => all.flatMap((a) => terms.map((b) => both(a, b))).slice(0, MOST_TERMS));
}

function required(terms: PodTerm[]): { requiredDuringSchedulingIgnoredDuringExecution: PodAffinityTerm[] } | undefined {
  const written = terms.map(({ selector, ...rest }) => ({ ...rest, labelSelector: selector }));
  return terms.length > 0 ? { requiredDuringSchedulingIgnoredDuringExecution: written } : undefined;
}
