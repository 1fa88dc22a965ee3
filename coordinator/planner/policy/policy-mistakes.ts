import * as z from "zod";
import { PolicySpec } from "../../../shared/api/policy.ts";
import { readAnnotation } from "../../../shared/json.ts";
import type { LabelSelector, Metadata } from "../../../shared/kube/objects.ts";
import { selectorText } from "../../../shared/kube/selectors.ts";
import { meantBy } from "../../../shared/spelling.ts";

/** What to say about a policy that does not fit its schema, and which nodes it still claims. */

type Issue = z.core.$ZodIssue;

const SPEC_FIELDS = Object.keys(PolicySpec.shape);
const NO_NODE: LabelSelector = {
  matchExpressions: ["Exists", "DoesNotExist"].map((operator) => ({ key: "kubernetes.io/hostname", operator })),
};

const LastApplied = z.object({ metadata: z.record(z.string(), z.unknown()) });

export function strayFieldProblem(field: string): string {
  return `${field} is not a field of a RebootPolicy. Check its spelling, and whether it belongs under spec.`;
}

/** A field of the spec, or the spec itself, that is indented under `metadata`. */
export function metadataProblem(metadata: object): string | undefined {
  const key = Object.keys(metadata).find((field) => /^spec$|select|^match/i.test(field) || SPEC_FIELDS.includes(field));
  if (key === undefined) return undefined;
  return `metadata.${key} is not a field. ${key === "spec" ? "Indent it as far as metadata" : "Move it under spec"}, and apply the policy again.`;
}

/** The API server always prunes `metadata`, so only kubectl's copy of the file still shows what was written there. */
export function appliedMetadataOf({ annotations }: Metadata): object {
  const applied = annotations?.["kubectl.kubernetes.io/last-applied-configuration"];
  return readAnnotation(LastApplied, applied).value?.metadata ?? {};
}

export function describeIssues(issues: readonly Issue[]): string {
  return issues.map(describeIssue).join(" ");
}

function describeIssue(issue: Issue): string {
  const path = issue.path.reduce<string>(
    (text, part) => text + (typeof part === "number" ? `[${part}]` : `.${String(part)}`),
    "spec",
  );
  if (issue.code !== "unrecognized_keys") return `${path}: ${issue.message}.`;
  const [key = ""] = issue.keys;
  if (path.endsWith("Selector")) {
    const example = /^match/i.test(key) ? "KEY" : key;
    return `${path}.${key} is not a field. Write matchLabels: {${example}: VALUE} there, or matchExpressions.`;
  }
  const meant = issue.path.length === 0 && meantBy(key, SPEC_FIELDS);
  const guess = meant ? ` Did you mean ${meant}?` : "";
  return `${path}.${key} is not a field.${guess} Check its spelling with: kubectl explain rebootpolicy.${path.replace(/\[\d+\]/g, "")}`;
}

/**
 * An invalid policy keeps its nodes, for if they fell to a laxer one, a typo would open a window. But where the
 * mistake may be in the selector, nobody knows which nodes those are, and it claims none rather than all.
 */
export function claimOf(
  written: unknown,
  hasStrayFields: boolean,
): Pick<PolicySpec, "nodeSelector" | "priority"> & { selectsNone: boolean } {
  const { nodeSelector: selector, priority } = (written ?? {}) as Record<string, unknown>;
  const own = PolicySpec.shape.nodeSelector.safeParse(selector).data;
  const isMisplaced = (): boolean =>
    hasStrayFields || (PolicySpec.safeParse(written).error?.issues ?? []).some(mayHideSelector);
  const selectsNone = !own || (selectorText(own) === "" && isMisplaced());
  return {
    nodeSelector: PolicySpec.shape.nodeSelector.parse(selectsNone ? NO_NODE : own),
    priority: PolicySpec.shape.priority.safeParse(priority).data ?? 0,
    selectsNone,
  };
}

/** Any unknown key of the spec may be the selector, unless it is plainly a slip for another field. */
function mayHideSelector(issue: Issue): boolean {
  if (issue.code !== "unrecognized_keys") return false;
  if (issue.path.length > 0) return issue.keys.some((key) => /^nodeselector/i.test(key));
  return issue.keys.some(
    (key) => /select/i.test(key) || (meantBy(key, SPEC_FIELDS) ?? "nodeSelector") === "nodeSelector",
  );
}
