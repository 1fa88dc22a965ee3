import { HOLD, MIN_SOAK } from "../api/names.ts";
import type { PolicySpec } from "../api/policy.ts";
import { readsAsNo } from "../api/switches.ts";
import type { Notice } from "../kube/events.ts";
import { Namespaces, Pods } from "../kube/resources.ts";
import type { RuleSource } from "./workload-rules.ts";

/** Events for app teams, on their own pod or namespace. */

export function ruleNotice(source: RuleSource, reason: Notice["reason"], message: string, occasion: string): Notice {
  // A Namespace's Event would otherwise land in "default", which its team cannot read.
  const object = { name: source.name, uid: source.uid, namespace: source.namespace ?? source.name };
  return { resource: source.namespace ? Pods : Namespaces, object, type: "Warning", reason, message, occasion };
}

/** A hold's value is its reason, so one that reads as "no" holds all the same. */
export function holdValueMistake(value: string): string | undefined {
  if (!readsAsNo(value)) return undefined;
  return `${HOLD}: "${value.trim()}" holds the node all the same, because the value is only the reason.`;
}

export function overrunNotice(source: RuleSource, node: string, policy: PolicySpec, occasion: string): Notice {
  const message = `This has delayed node ${node} for workloadRules.maxDelay (${policy.workloadRules.maxDelay}), so Rota no longer waits for it.`;
  return ruleNotice(source, "MaxDelayExceeded", message, `${node} ${occasion}`);
}

/** One for each turn. The node's back-off keeps those apart. */
export function hookAbortNotice(pod: RuleSource, node: string, detail: string, turn: string): Notice {
  return ruleNotice(pod, "HookAbortedTurn", `Node ${node} aborted its turn, and will try again. ${detail}`, turn);
}

export function hookOverruledNotice(pod: RuleSource, node: string, turn: string): Notice {
  const message = `This pod's hook has not passed, and node ${node} goes on, because of an override or its policy's deadline.`;
  return ruleNotice(pod, "HookOverruled", message, turn);
}

export function soakCutNotice(source: RuleSource, node: string, policy: PolicySpec, occasion: string): Notice {
  const message = `${MIN_SOAK} is longer than workloadRules.maxSoak, so for this pod node ${node} soaks only ${policy.workloadRules.maxSoak}.`;
  return ruleNotice(source, "MaxDelayExceeded", message, `${node} ${occasion} soak`);
}
