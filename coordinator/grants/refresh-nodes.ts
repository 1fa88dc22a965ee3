import { IGNORE } from "../../shared/api/names.ts";
import type { Grant } from "../../shared/api/slot.ts";
import { NO_WORDS } from "../../shared/api/switches.ts";
import type { Row } from "../../shared/kube/api.ts";
import type { LabelSelector } from "../../shared/kube/objects.ts";
import { Nodes } from "../../shared/kube/resources.ts";
import { matches, selectorText } from "../../shared/kube/selectors.ts";
import { unless } from "../../shared/kube/transport.ts";
import { CONTROL_PLANE_LABELS } from "../../shared/model/cluster/node.ts";
import { inParallel } from "../../shared/parallel.ts";
import type { Policy } from "../planner/policy/policies.ts";
import type { Term } from "../round.ts";
import { fenceNodeWatch } from "./watch-fence.ts";

const LONGEST_SELECTOR = 2_000;
const IGNORED: LabelSelector = {
  matchExpressions: [
    { key: IGNORE, operator: "Exists" },
    { key: IGNORE, operator: "NotIn", values: NO_WORDS },
  ],
};

/**
 * Brings the cached Nodes up to date in all that these grants' limits depend on (G1), and resolves to the ones that are
 * gone. Where the watch cannot be shown to be current, this lists names and reads the Nodes that differ.
 */
export async function refreshNodes(term: Term, grants: readonly Grant[]): Promise<Set<string>> {
  if (
    await fenceNodeWatch(
      term,
      grants.map(({ node }) => node),
    )
  )
    return new Set();
  const { api, view } = term;
  const cached = view.nodes.items;
  let labelled: Promise<Row[]> | undefined;
  const selectedBy = async (labelSelector: string, selector: LabelSelector): Promise<Row[]> => {
    // The API server refuses a selector with a value that no label can have, and proxies refuse a long URL.
    const isShort = labelSelector.length <= LONGEST_SELECTOR;
    const rows = isShort ? await unless(api.table(Nodes, { labelSelector }), 400) : undefined;
    if (rows) return rows;
    labelled ??= api.table(Nodes, {}, "Metadata");
    return (await labelled).filter(({ metadata }) => matches(selector, metadata?.labels));
  };
  const misfiledUnder = async ([labelSelector, selector]: [string, LabelSelector]): Promise<string[]> => {
    const members = new Set((await selectedBy(labelSelector, selector)).map(({ Name }) => String(Name)));
    const misfiled = [...cached.values()].filter(({ name, labels }) => matches(selector, labels) !== members.has(name));
    return misfiled.map(({ name }) => name);
  };
  const [rows, misfiled] = await Promise.all([
    api.table(Nodes),
    inParallel(selectorsFor(grants, [...view.policies.items.values()]), misfiledUnder),
  ]);
  const newlyAway = rows.flatMap(({ Name, Status }) => {
    const node = cached.get(String(Name));
    return Status !== "Ready" && (!node || (node.ready && !node.cordoned)) ? String(Name) : [];
  });
  const present = new Set(rows.map(({ Name }) => Name));
  const gone = new Set([...cached.keys()].filter((name) => !present.has(name)));
  await inParallel(new Set([...newlyAway, ...misfiled.flat()]), async (name) =>
    view.nodes.observe(await api.get(Nodes, { name })),
  );
  return gone;
}

/** By their text, the selectors that decide which nodes share a limit with the candidates. */
function selectorsFor(grants: readonly Grant[], policies: readonly Policy[]): Map<string, LabelSelector> {
  const having = (key: string): LabelSelector => ({ matchExpressions: [{ key, operator: "Exists" }] });
  const selectors = grants.flatMap(({ policySpec: { priority, topologyKey }, zone, controlPlane }) => [
    IGNORED,
    ...policies.flatMap(({ spec }) => (spec.priority >= priority ? [spec.nodeSelector] : [])),
    ...(topologyKey && zone !== undefined ? [{ matchLabels: { [topologyKey]: zone } }] : []),
    ...(controlPlane ? CONTROL_PLANE_LABELS.map(having) : []),
  ]);
  const byText = new Map(selectors.map((selector) => [selectorText(selector), selector]));
  byText.delete("");
  return byText;
}
