import { HOLD, MIN_SOAK } from "../api/names.ts";
import { maxSoakOf, type PolicySpec } from "../api/policy.ts";
import type { Notice } from "../kube/events.ts";
import { Namespaces, Pods } from "../kube/resources.ts";
import type { RuleSource } from "./workload-rules.ts";

/** Events for app teams, on their own pod or namespace. */

export function ruleNotice(source: RuleSource, reason: string, message: string, occasion: string): Notice {
  // A Namespace's Event would otherwise land in "default", which its team cannot read.
  const object = { name: source.name, uid: source.uid, namespace: source.namespace ?? source.name };
  return { resource: source.namespace ? Pods : Namespaces, object, type: "Warning", reason, message, occasion };
}

/** A hold's value is its reason, so one that reads as "no" holds all the same. */
export function holdValueMistake(value: string): string | undefined {
  const word = /^\s*(false|no|off|0|none|disabled)\s*$/i.exec(value)?.[1];
  return word && `${HOLD}: "${word}" holds the node all the same, because the value is only the reason.`;
}

export function overrunNotice(source: RuleSource, node: string, policy: PolicySpec, occasion: string): Notice {
  const message = `This has delayed node ${node} for workloadRules.maxDelay (${policy.workloadRules.maxDelay}), so Rota no longer waits for it.`;
  return ruleNotice(source, "MaxDelayExceeded", message, `${node} ${occasion}`);
}

export function soakCutNotice(source: RuleSource, node: string, policy: PolicySpec, occasion: string): Notice {
  const field = policy.workloadRules.maxSoak === undefined ? "maxDelay" : "maxSoak";
  const message = `${MIN_SOAK} is longer than workloadRules.${field}, so for this pod node ${node} soaks only ${maxSoakOf(policy)}.`;
  return ruleNotice(source, "MaxDelayExceeded", message, `${node} ${occasion} soak`);
}
