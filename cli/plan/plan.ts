import {
  ClusterView,
  fleetOf,
  invalidBlocker,
  isRivalOperator,
  policyWarningsOf,
  rivalAgentOf,
  type Snapshot,
} from "../../coordinator/planner/index.ts";
import { sentenceOf } from "../../shared/api/reasons.ts";
import { UserError } from "../../shared/errors.ts";
import { listOf } from "../../shared/text.ts";
import { formatDuration } from "../../shared/time/duration.ts";
import { print } from "../output.ts";
import { coordinatorMayReap, hasCrds, readCap, readFleet, readWorkloads } from "../read/cluster.ts";
import { readPolicyFiles } from "../read/policy-file.ts";
import { screenOf } from "../screen.ts";
import { type OperatorFlags, selectNodes, withSession } from "../session.ts";
import { type Forecast, forecast, GUESSED_TURN } from "./forecast.ts";
import { renderPlan } from "./render.ts";
import { supposing } from "./suppose.ts";

interface PlanFlags extends OperatorFlags {
  filename?: string[];
  all?: boolean;
  selector?: string;
  osVersion?: string;
}

export async function planAhead(flags: PlanFlags): Promise<void> {
  const { filename = [], selector, osVersion } = flags;
  const policies = await readPolicyFiles(filename);
  await withSession(flags, async (session) => {
    const { api, clock } = session;
    const isInstalled = await hasCrds(api);
    if (!isInstalled && policies.length === 0)
      throw new UserError(
        "Rota is not installed here, so there is no policy. Try one out with: rota plan -f policy.yaml",
      );
    const view = new ClusterView(session);
    const [chosen, maxUnavailable, mayReap = true] = await Promise.all([
      selector ? selectNodes(api, selector) : undefined,
      readCap(session),
      isInstalled ? coordinatorMayReap(session) : undefined,
      readFleet(view, isInstalled),
      readWorkloads(api, view),
    ]);
    // Without agents nobody knows which nodes need a reboot.
    const hasAgents = view.reboots.items.size > 0;
    const isAll = flags.all || osVersion !== undefined || !hasAgents;
    const needing = new Set(chosen?.map(({ metadata }) => metadata.name) ?? (isAll ? view.nodes.items.keys() : []));
    const rivals = hasAgents
      ? []
      : [...view.pods.items.values()].filter((pod) => rivalAgentOf(pod) || isRivalOperator(pod));
    for (const pod of rivals) view.workloads.setPod(undefined, pod);

    const now = clock.now();
    const snapshot = supposing(
      view.snapshot({ gates: new Map(), mayReap, maxUnavailable }),
      { policies, needing, osVersion },
      now,
    );
    const result = forecast(snapshot, now);
    const who = selector ? `the nodes with ${selector}` : "every node";
    const what = osVersion ? `had ${osVersion} staged` : "needed a reboot";
    const names = policies.map(({ name }) => name);
    const assumptions = [
      policies.length > 0 && `As if these policies were applied: ${listOf(names, 10)}.`,
      needing.size > 0 && `As if ${who} ${what}${hasAgents ? "" : ", since no agent has reported"}.`,
      needing.size > 0 &&
        !osVersion &&
        "A new OS version also waits for a canary and for spec.after: add --os-version to see that.",
      rivals.length > 0 && "As if the other rebooter that runs here were uninstalled. See: rota doctor",
      ...assumptionsOf(result, snapshot),
    ].filter((text) => text !== false);
    const report = { ...result, warnings: warningsOf(snapshot, now), assumptions };
    await print(flags, report, () => renderPlan(report, screenOf(flags)));
  });
}

/** Mistakes in policies that no node's wait shows, because another policy governs the nodes that they were meant for. */
function warningsOf(snapshot: Snapshot, now: number): string[] {
  const fleet = fleetOf(snapshot, now);
  return [...fleet.pools.values()]
    .flatMap((pool) => [
      ...(pool.policy.problem && pool.members.length === 0 ? [invalidBlocker(pool.policy)] : []),
      ...policyWarningsOf(pool, fleet),
    ])
    .map(sentenceOf);
}

function assumptionsOf({ turnLengths }: Forecast, { policies }: Snapshot): string[] {
  const lengths = turnLengths.map(({ policy, length, measured }) => {
    const basis = measured ? "like its recent ones" : `a guess of ${formatDuration(GUESSED_TURN)}, plus the soak`;
    return `A turn of ${policy} takes ${formatDuration(length)} (${basis}).`;
  });
  const gates = policies.some(({ spec }) => spec.gates.length > 0) ? ", gates pass" : "";
  const assumed = `This assumes that pods stay where they are${gates} and every turn goes well.`;
  return [[...lengths, assumed, "Nothing was changed."].join(" ")];
}
