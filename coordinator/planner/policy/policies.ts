import { PolicySpec, PolicyStatus, type RebootPolicy } from "../../../shared/api/policy.ts";
import type { Amount } from "../../../shared/api/policy-fields.ts";
import { Time } from "../../../shared/api/record-fields.ts";
import { policySizeProblem } from "../../../shared/api/stored-policy.ts";
import { messageOf } from "../../../shared/errors.ts";
import { compileSchedule, type Schedule } from "../../../shared/rules/schedule.ts";
import { plainText } from "../../../shared/text.ts";
import { gateProblem, silencesProblem } from "./gate-syntax.ts";
import { appliedMetadataOf, claimOf, describeIssues, metadataProblem, strayFieldProblem } from "./policy-mistakes.ts";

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

const StoredStatus = PolicyStatus.extend({ rollingSince: Time.optional() });

export function policyOf({ metadata, spec: written = {}, status: stored, ...rest }: RebootPolicy): Policy {
  // The coordinator writes afresh a status that cannot be read.
  const status = stored && StoredStatus.safeParse(stored).data;
  const { name, uid, generation = 1 } = metadata;
  const identity = { name, uid, generation, revision: `${uid}/${generation}`, status };
  const stray = Object.keys(rest).find((field) => field !== "apiVersion" && field !== "kind");
  const misindented = metadataProblem(appliedMetadataOf(metadata));
  try {
    if (misindented) throw new Error(misindented);
    if (stray) throw new Error(strayFieldProblem(stray));
    const parsed = PolicySpec.safeParse(written);
    if (!parsed.success) throw new Error(describeIssues(parsed.error.issues));
    const spec = parsed.data;
    const problem =
      spec.gates.map((gate, index) => gateProblem(gate, `spec.gates[${index}]`)).find(Boolean) ??
      silencesProblem(spec) ??
      policySizeProblem(spec);
    if (problem) throw new Error(problem);
    return { ...identity, spec, schedule: compileSchedule(spec) };
  } catch (error) {
    const { selectsNone, ...claim } = claimOf(written, (stray ?? misindented) !== undefined);
    const spec = PolicySpec.parse(claim);
    const problem = plainText(messageOf(error), 600) + (selectsNone ? " Until then the policy selects no node." : "");
    return { ...identity, spec, schedule: compileSchedule(spec), problem };
  }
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
