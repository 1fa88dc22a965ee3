import { countOf, type Policy } from "./policies.ts";

/** A policy as a forecast supposes it. */

/** The UID of a policy that is in no cluster yet. */
export const SUPPOSED_UID = "supposed";

/** In every window too. */
export function withBudget(policy: Policy, maxUnavailable: number): Policy {
  const { spec, schedule } = policy;
  const budgets = schedule.budgets.map((amount) => (amount === 0 ? 0 : undefined));
  return { ...policy, spec: { ...spec, maxUnavailable }, schedule: { ...schedule, budgets } };
}

/** The widest of its budgets for so many nodes. One of 0 is a pause that someone will lift. */
export function widestBudgetOf({ spec, schedule }: Policy, nodes: number): number {
  const amounts = schedule.budgets.length > 0 ? schedule.budgets : [undefined];
  return Math.max(1, ...amounts.map((amount) => countOf(amount ?? spec.maxUnavailable, nodes)));
}

/** Always open, at its widest, and with no wait between turns. */
export function atFullSpeed(policy: Policy, nodes: number): Policy {
  const spec = { ...policy.spec, maxUnavailable: widestBudgetOf(policy, nodes), minInterval: "0s" };
  return { ...policy, spec, schedule: { windows: [], budgets: [], freezes: [] } };
}
