import { because } from "../../shared/api/causes.ts";
import type { SurgeFailure } from "../../shared/api/drain-record.ts";
import { demandsOf, hasFeature } from "../../shared/api/features.ts";
import { type Blocker, isQueueing } from "../../shared/api/reasons.ts";
import type { Overridable } from "../../shared/api/state.ts";
import { ensure } from "../../shared/maps.ts";
import type { Shortage } from "../../shared/rules/members.ts";
import { isHealthy } from "../../shared/rules/pods.ts";
import {
  holdsNode,
  liftsSurgeHold,
  standingFailureOf,
  surgeHoldBlocker,
  surgeRetryBlocker,
} from "../../shared/rules/surge-failures.ts";
import { hasDelayRunOut, isObeyed } from "../../shared/rules/workload-rules.ts";
import { plainText } from "../../shared/text.ts";
import type { Fleet, Member } from "./fleet.ts";
import { MemberChecks } from "./member-checks.ts";
import type { Policy } from "./policies.ts";
import type { Snapshot } from "./snapshot.ts";
import { surgerOf } from "./surging.ts";

/** What a node's applications have against its turn. */
export interface AppVerdict {
  /** The reasons that no app team is to blame for, or that `maxDelay` does not end. */
  platform: readonly Blocker[];
  /** The reasons that count as app teams' rules. Empty once `maxDelay` has run out. */
  tenants: readonly Blocker[];
}

/** What keeps a node, or would but for `maxDelay`. The teams get Events for it. */
export interface AppDelay {
  shortages: readonly Shortage[];
  failures: readonly SurgeFailure[];
  overrun: boolean;
}

const NONE: readonly never[] = [];
const NOTHING: AppVerdict = { platform: NONE, tenants: NONE };

export class AppChecks {
  /** By waiting node. */
  readonly delays = new Map<string, AppDelay>();
  readonly #snapshot: Snapshot;
  readonly #members: MemberChecks;
  readonly #now: number;
  readonly #demands = new Map<Policy, ReturnType<typeof demandsOf>>();

  constructor(snapshot: Snapshot, fleet: Fleet, now: number) {
    this.#snapshot = snapshot;
    this.#members = new MemberChecks(snapshot, fleet, now);
    this.#now = now;
  }

  take(node: string, policy: Policy): void {
    this.#members.take(node, policy.name);
  }

  verdict(member: Member, policy: Policy, lifted: readonly Overridable[]): AppVerdict {
    const { node, status } = member;
    const outdated = this.#outdatedAgent(member, policy);
    const shortages = lifted.includes("workloads") ? NONE : this.#members.shortages(node.name, policy);
    const failures = status.surgeFailures?.length ? this.#failures(member, policy) : NONE;
    if (outdated.length + shortages.length + failures.length === 0) return NOTHING;

    const { backOff } = status;
    const retryAt =
      backOff?.policyRevision === policy.revision && Date.parse(backOff.until) > this.#now && backOff.until;
    const overrun = hasDelayRunOut(status, policy.spec, this.#now);
    const platform = outdated.slice();
    const wishes = overrun ? [] : shortages.map((each) => this.#members.blocker(each, node.name));
    const holding: SurgeFailure[] = [];
    for (const failure of failures) {
      if (!holdsNode(failure)) {
        if (retryAt) platform.push(surgeRetryBlocker(failure, retryAt));
      } else if (!liftsSurgeHold(lifted)) {
        holding.push(failure);
        if (!overrun) wishes.push(surgeHoldBlocker(failure, node.name));
      }
    }
    if (shortages.length + holding.length > 0) this.delays.set(node.name, { shortages, failures: holding, overrun });
    // Waiting for another turn is no team's doing, so it must not start the clock that ends every team's say.
    const queueing = wishes.find(isQueueing);
    if (!queueing) return { platform, tenants: wishes };
    return { platform: [...platform, queueing], tenants: wishes.filter((blocker) => !isQueueing(blocker)) };
  }

  /** Only those that the next drain would meet again. */
  #failures({ node, status }: Member, { spec }: Policy): SurgeFailure[] {
    const { workloads } = this.#snapshot;
    const surger = surgerOf(this.#snapshot, spec);
    const failures = workloads.on(node.name).pods.flatMap((pod) => {
      const deployment = isHealthy(pod) ? surger(pod) : undefined;
      const failure = deployment && standingFailureOf(status, deployment);
      if (!failure) return [];
      return holdsNode(failure) && !isObeyed(pod, workloads.namespaces.get(pod.namespace), spec) ? [] : failure;
    });
    return [...new Set(failures)];
  }

  #outdatedAgent({ status }: Member, policy: Policy): readonly Blocker[] {
    const demands = ensure(this.#demands, policy, () => demandsOf(policy.spec));
    if (demands.every(({ feature }) => hasFeature(status, feature))) return NONE;
    const fields = demands.flatMap(({ feature, field }) => (hasFeature(status, feature) ? [] : field)).join(" and ");
    return [
      {
        ...because("AgentOutdated"),
        subject: "agent",
        message: `Policy ${policy.name} sets ${fields}, which this node's agent (${plainText(status.host?.agentVersion ?? "", 40)}) would ignore.`,
        unblockedBy: "Upgrade the rota-agent DaemonSet, or take that out of the policy.",
      },
    ];
  }
}
