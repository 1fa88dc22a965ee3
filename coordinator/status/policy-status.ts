import { isSameJson } from "../../shared/json.ts";
import { RebootPolicies } from "../../shared/kube/resources.ts";
import { unless } from "../../shared/kube/transport.ts";
import { policyStatusOf } from "../planner/explain/policy-status.ts";
import { policyWarningsOf } from "../planner/explain/policy-warnings.ts";
import type { Round, Term } from "../round.ts";

export async function publishPolicies({ api, failures, view }: Term, { plan, now }: Round): Promise<undefined> {
  for (const [name, pool] of plan.fleet.pools) {
    await failures.attempt({ what: `write the status of policy ${name}`, policy: name }, async () => {
      const next = policyStatusOf(pool, now, policyWarningsOf(pool, plan.fleet));
      if (isSameJson(next, view.policies.items.get(name)?.status)) return;
      const status = { ...next, nextWindow: next.nextWindow ?? null, rollingSince: next.rollingSince ?? null };
      view.policies.observe(
        await unless(api.patch(RebootPolicies, { name }, { status }, { subresource: "status" }), 404),
      );
    });
  }
  return undefined;
}
