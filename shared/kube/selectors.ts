import type { LabelSelector, Labels, NodeSelectorTerm, Requirement, Taint, Toleration } from "./objects.ts";

/** An empty selector matches everything, and a missing one nothing. */
export function matches(selector: LabelSelector | undefined, labels: Labels = {}): boolean {
  if (!selector) return false;
  for (const key in selector.matchLabels) if (labels[key] !== selector.matchLabels[key]) return false;
  return selector.matchExpressions?.every((requirement) => meets(requirement, labels)) ?? true;
}

/** A required node affinity, of a pod or a volume. One term is enough, and without an affinity every node will do. */
export function matchesNodeTerms(
  terms: readonly NodeSelectorTerm[] | undefined,
  { name, labels }: { name: string; labels?: Labels },
): boolean {
  // Unlike an empty label selector, an empty term matches nothing.
  const holds = ({ matchExpressions = [], matchFields = [] }: NodeSelectorTerm): boolean =>
    matchExpressions.length + matchFields.length > 0 &&
    matches({ matchExpressions }, labels) &&
    matchFields.every((field) => meets(field, { "metadata.name": name }));
  return terms?.some(holds) ?? true;
}

/** As a query takes it. Empty for a selector that matches everything. */
export function selectorText({ matchLabels = {}, matchExpressions = [] }: LabelSelector): string {
  const textOf = ({ key, operator, values = [] }: Requirement): string =>
    operator.endsWith("In") ? `${key} ${operator.toLowerCase()} (${values})` : operator === "Exists" ? key : `!${key}`;
  return [
    ...Object.entries(matchLabels).map(([key, value]) => `${key}=${value}`),
    ...matchExpressions.map(textOf),
  ].join();
}

function meets({ key, operator, values = [] }: Requirement, labels: Labels): boolean {
  const value = Object.hasOwn(labels, key) ? labels[key] : undefined;
  switch (operator) {
    case "In":
      return value !== undefined && values.includes(value);
    case "NotIn":
      return value === undefined || !values.includes(value);
    case "Exists":
      return value !== undefined;
    case "DoesNotExist":
      return value === undefined;
    case "Gt":
      return integerOf(value) > integerOf(values[0]);
    case "Lt":
      return integerOf(value) < integerOf(values[0]);
    default:
      return false;
  }
}

/** `Number` alone would also read "", "1.5" and "0x10". */
function integerOf(text = ""): number {
  return /^[-+]?\d+$/.test(text) ? Number(text) : Number.NaN;
}

export function tolerates(tolerations: readonly Toleration[] = [], taint: Taint): boolean {
  return tolerations.some(
    ({ key, operator, value = "", effect }) =>
      (!effect || effect === taint.effect) &&
      (!key || key === taint.key) &&
      (operator === "Exists" || value === (taint.value ?? "")),
  );
}
