import { ensure, groupBy } from "../../maps.ts";
import type { NodeRule } from "../cluster/shape.ts";
import { meetsNodeRule, type SchedulerNode, scatter } from "./host.ts";
import { type RequiredLabel, requirementsOf } from "./term-map.ts";

/** Some nodes. They are in a scattered order, so that any few in a row are a fair sample of zones and pools. */
export class NodeSample {
  readonly hosts: readonly SchedulerNode[];
  readonly #domains = new Map<string, Map<string | undefined, SchedulerNode[]>>();
  readonly #narrowed = new WeakMap<NodeRule, NodeSample>();

  constructor(hosts: readonly SchedulerNode[]) {
    this.hosts = hosts;
  }

  static of(hosts: Iterable<SchedulerNode>): NodeSample {
    const ranked = [...hosts].map((host) => ({ host, rank: scatter(host.name) }));
    ranked.sort((a, b) => a.rank - b.rank || (a.host.name < b.host.name ? -1 : 1));
    return new NodeSample(ranked.map(({ host }) => host));
  }

  /** By their value of the label. */
  domains(key: string): ReadonlyMap<string | undefined, readonly SchedulerNode[]> {
    return ensure(this.#domains, key, () => groupBy(this.hosts, ({ labels }) => labels[key]));
  }

  meeting(rule: NodeRule | undefined): NodeSample {
    if (!rule) return this;
    return ensure(this.#narrowed, rule, () => {
      const hosts = this.#candidates(rule).filter((host) => meetsNodeRule(rule, host));
      return hosts.length === this.hosts.length ? this : new NodeSample(hosts);
    });
  }

  /** Each pinned pod and local volume has a rule of its own, and must not cost a look at every node. */
  #candidates({ labels, terms }: NodeRule): readonly SchedulerNode[] {
    const fewest = (required: RequiredLabel[]): readonly SchedulerNode[] =>
      required
        .map(([key, values]) => values.flatMap((value) => this.domains(key).get(value) ?? []))
        .reduce<readonly SchedulerNode[]>((a, b) => (b.length < a.length ? b : a), this.hosts);
    const [only] = terms?.length === 1 ? terms : [];
    return fewest(requirementsOf({ matchLabels: labels, matchExpressions: only?.matchExpressions }));
  }
}
