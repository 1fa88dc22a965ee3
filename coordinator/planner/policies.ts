import type * as z from "zod";
import { type Amount, PolicySpec, type PolicyStatus, type RebootPolicy } from "../../shared/api/policy.ts";
import { messageOf } from "../../shared/errors.ts";
import type { LabelSelector } from "../../shared/kube/objects.ts";
import { compileSchedule, type Schedule } from "../../shared/rules/schedule.ts";
import { plainText } from "../../shared/text.ts";
import { gateProblem } from "./gate-syntax.ts";

export interface Policy {
  name: string;
  uid: string;
  generation: number;
  /** Changes with every edit of the spec. */
  revision: string;
  /** Of an invalid policy, only the selector and the priority are its own. */
  spec: PolicySpec;
  schedule: Schedule;
  /** Why it is invalid: the field and the fix. */
  problem?: string;
  status?: PolicyStatus;
}

export function policyOf({ metadata, spec: written = {}, status }: RebootPolicy): Policy {
  const { name, uid, generation = 1 } = metadata;
  const identity = { name, uid, generation, revision: `${uid}/${generation}`, status };
  try {
    const parsed = PolicySpec.safeParse(written);
    if (!parsed.success) throw new Error(describeIssues(parsed.error));
    const spec = parsed.data;
    const problem = spec.gates.map((gate, index) => gateProblem(gate, `spec.gates[${index}]`)).find(Boolean);
    if (problem) throw new Error(problem);
    return { ...identity, spec, schedule: compileSchedule(spec) };
  } catch (error) {
    // It keeps its nodes. If they fell to a laxer policy, a typo would open a window.
    const { nodeSelector, priority } = (written ?? {}) as { nodeSelector?: LabelSelector; priority?: number };
    const spec = PolicySpec.parse({
      nodeSelector: PolicySpec.shape.nodeSelector.safeParse(nodeSelector).data,
      priority: PolicySpec.shape.priority.safeParse(priority).data,
    });
    return { ...identity, spec, schedule: compileSchedule(spec), problem: plainText(messageOf(error), 600) };
  }
}

function describeIssues({ issues }: z.ZodError): string {
  return issues
    .map((issue) => {
      const path = issue.path.reduce<string>(
        (text, part) => text + (typeof part === "number" ? `[${part}]` : `.${String(part)}`),
        "spec",
      );
      if (issue.code !== "unrecognized_keys") return `${path}: ${issue.message}.`;
      return `${path}.${issue.keys[0]} is not a field. Check its spelling with: kubectl explain rebootpolicy.${path.replace(/\[\d+\]/g, "")}`;
    })
    .join(" ");
}

/** In the order in which they claim nodes, with those that wait for each other marked invalid. */
export function ranked(policies: readonly Policy[]): Policy[] {
  const byName = new Map(policies.map((policy) => [policy.name, policy]));
  return policies
    .map((policy) => {
      const cycle = cycleFrom(policy, byName);
      if (!cycle) return policy;
      return { ...policy, problem: `spec.after.policy: ${cycle.join(" → ")} is a cycle. Remove one of these.` };
    })
    .sort((a, b) => b.spec.priority - a.spec.priority || (a.name < b.name ? -1 : 1));
}

function cycleFrom(start: Policy, byName: ReadonlyMap<string, Policy>): string[] | undefined {
  const path = [start.name];
  for (let next = start.spec.after?.policy; next !== undefined; next = byName.get(next)?.spec.after?.policy) {
    if (path.includes(next)) return next === start.name ? [...path, next] : undefined;
    path.push(next);
  }
  return undefined;
}

/** A percentage rounds down, to at least 1, but "0%" is 0. */
export function countOf(amount: Amount, total: number): number {
  if (typeof amount === "number") return amount;
  const percent = Number.parseInt(amount, 10);
  return percent === 0 ? 0 : Math.max(1, Math.floor((percent * total) / 100));
}
