import type { Blocker } from "../../shared/api/reasons.ts";
import { budgetsOver } from "../../shared/rules/apps.ts";
import { shortageBlocker, shortageOf } from "../../shared/rules/members.ts";
import { isObeyed } from "../../shared/rules/workload-rules.ts";
import type { Facts } from "../facts/facts.ts";
import type { Running } from "./state.ts";

/** The StatefulSets that cannot spare a member that is still here (G8). It needs the read `Members`. */
export function memberBlockers({ policy, policySpec }: Running, { members, namespaces, node }: Facts): Blocker[] {
  if (!members) return [];
  const { name } = node.metadata;
  const { owners, budgets, turns, downNodes } = members;
  const pods = members.pods.filter((pod) => isObeyed(pod, namespaces.get(pod.namespace), policySpec));
  return [...owners.values()].flatMap((set) => {
    const shortage =
      set &&
      shortageOf({
        set,
        pods,
        node: name,
        policyName: policy,
        policy: policySpec,
        turns,
        budgetsOver: (pod) => budgetsOver(pod, budgets),
        isDown: (other) => downNodes.has(other),
      });
    return shortage ? shortageBlocker(shortage, name) : [];
  });
}
