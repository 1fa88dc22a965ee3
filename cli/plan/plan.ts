import {
  type Forecast,
  fleetOf,
  forecast,
  GUESSED_TURN,
  invalidBlocker,
  policyWarningsOf,
  prospectsOf,
  type Snapshot,
  supposing,
} from "../../coordinator/planner/index.ts";
import { sentenceOf } from "../../shared/api/reasons.ts";
import { messageOf, UserError } from "../../shared/errors.ts";
import { isRivalOperator, rivalAgentOf } from "../../shared/model/cluster/rivals.ts";
import { listOf } from "../../shared/text.ts";
import { formatDuration, parseDuration } from "../../shared/time/duration.ts";
import { parseMoment } from "../moment.ts";
import { selectedNames } from "../node-choice.ts";
import { print } from "../output.ts";
import { hasCrds } from "../read/cluster.ts";
import { readPolicyFiles } from "../read/policy-file.ts";
import { withProgress } from "../read/progress.ts";
import { survey } from "../read/survey.ts";
import { screenOf } from "../screen.ts";
import { type OperatorFlags, withSession } from "../session.ts";
import { renderPlan } from "./render.ts";

interface PlanFlags extends OperatorFlags {
  filename?: string[];
  all?: boolean;
  selector?: string;
  osVersion?: string;
  from?: string;
  turnDuration?: string;
}

const TURNS_A_REPORT = 50;

export async function planAhead(flags: PlanFlags): Promise<void> {
  const { filename = [], selector, osVersion } = flags;
  const startOf = parseMoment("--from", flags.from ?? "0s", "ahead");
  const turnLength = flags.turnDuration === undefined ? undefined : turnLengthIn(flags.turnDuration);
  const policies = await readPolicyFiles(filename);
  await withSession(flags, async (session) => {
    const { api, clock } = session;
    if (policies.length === 0 && !(await hasCrds(api)))
      throw new UserError(
        "Rota is not installed here, so there is no policy. Try one out with: rota plan -f policy.yaml",
      );
    const [selected, { snapshot: found, pods, hasNodes, unseen }] = await Promise.all([
      selectedNames(api, selector),
      withProgress((show) => survey(session, undefined, show)),
    ]);
    if (!hasNodes) throw new UserError("You may not list Nodes, which a plan needs. Try: rota impact");
    // Without agents nobody knows which nodes need a reboot.
    const hasAgents = found.reboots.size > 0;
    const isAll = flags.all || osVersion !== undefined || !hasAgents;
    const needing = new Set(selected ?? (isAll ? found.nodes.keys() : []));
    const rivals = hasAgents ? [] : pods.filter((pod) => rivalAgentOf(pod) || isRivalOperator(pod));
    for (const pod of rivals) found.cluster.setPod(undefined, pod);

    const options = { from: startOf(clock.now()), turnLength };
    const now = Math.min(options.from, clock.now());
    const snapshot = supposing(found, { policies, needing, osVersion }, options.from);
    const { played, prospects } = await withProgress(async (show) => {
      const played = forecast(snapshot, now, { ...options, onTurn: counting("Playing the rollout", show) });
      const onTurn = counting("Trying other budgets", show);
      return { played, prospects: prospectsOf(played, snapshot, now, { ...options, onTurn }) };
    });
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
      ...assumptionsOf(played, snapshot),
    ].filter((text) => text !== false);
    const gaps = unseen.length > 0 ? [`You may not read: ${unseen.join("; ")}.`] : [];
    const { time, waves, never } = played;
    const report = {
      ...{ time, waves, never },
      turnLengths: played.turnLengths.map(({ policy, length, basis }) => ({
        policy,
        length,
        measured: basis === "Measured",
      })),
      ...prospects,
      warnings: [...warningsOf(snapshot, now), ...gaps],
      assumptions,
    };
    await print(flags, report, () => renderPlan(report, screenOf(flags)));
  });
}

function counting(what: string, show: (text: string) => void): () => void {
  let turns = 0;
  return () => {
    if (++turns % TURNS_A_REPORT === 0) show(`${what}: ${turns} turns`);
  };
}

function turnLengthIn(text: string): number {
  try {
    const length = parseDuration(text);
    if (length > 0) return length;
  } catch (cause) {
    throw new UserError(`--turn-duration: ${messageOf(cause)}`, { cause });
  }
  throw new UserError("--turn-duration: a turn takes some time. Write one such as 15m.");
}

/** Mistakes in policies that no node's wait shows, because another policy governs the nodes that they were meant for. */
function warningsOf(snapshot: Snapshot, now: number): string[] {
  const fleet = fleetOf(snapshot, now);
  return [...fleet.pools.values()]
    .flatMap((pool) => [
      ...(pool.policy.problem && pool.fleetNodes.length === 0 ? [invalidBlocker(pool.policy)] : []),
      ...policyWarningsOf(pool, fleet),
    ])
    .map(sentenceOf);
}

function assumptionsOf({ turnLengths }: Forecast, { policies }: Snapshot): string[] {
  const bases = {
    Measured: "like its recent ones",
    Guessed: `a guess of ${formatDuration(GUESSED_TURN)}, plus the soak`,
    Given: "--turn-duration",
  };
  const lengths = turnLengths.map(
    ({ policy, length, basis }) => `A turn of ${policy} takes ${formatDuration(length)} (${bases[basis]}).`,
  );
  const gates = policies.some(({ spec }) => spec.gates.length > 0) ? ", gates pass" : "";
  const assumed = `This assumes that no node is added${gates} and every turn goes well.`;
  return [[...lengths, assumed, "Nothing was changed."].join(" ")];
}
