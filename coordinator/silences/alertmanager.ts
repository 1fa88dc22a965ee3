import { createHash } from "node:crypto";
import * as z from "zod";
import { plainText } from "../../shared/text.ts";
import { iso } from "../../shared/time/clock.ts";
import { filtersFor } from "../remote/alertmanager-filters.ts";
import type { CallDeps } from "../remote/calls.ts";
import { ask, type Call, listOfAll, type Reply, requireSuccess } from "../remote/http.ts";
import type { TurnSilence } from "./wanted.ts";

const Matcher = z.object({
  name: z.string(),
  value: z.string(),
  isRegex: z.boolean(),
  isEqual: z.boolean().optional(),
});
type Matcher = z.output<typeof Matcher>;

const Silences = listOfAll(
  z.object({
    id: z.string(),
    status: z.object({ state: z.string() }),
    matchers: z.array(Matcher),
    startsAt: z.string(),
    createdBy: z.string(),
    comment: z.string(),
  }),
);
const Created = z.object({ silenceID: z.string() });

const AUTHOR = "rota";
/** They are how anyone hears that a turn has gone wrong. */
const NOT_ROTAS_ALERTS: Matcher = { name: "alertname", value: "Rota.*", isRegex: true, isEqual: false };

function labelsOf({ rule, node }: TurnSilence): [string, string][] {
  return [[rule.nodeLabel, node], ...Object.entries(rule.matchers ?? {})];
}

function matchersOf(silence: TurnSilence): Matcher[] {
  return [
    ...labelsOf(silence).map(([name, value]) => ({ name, value, isRegex: false, isEqual: true })),
    NOT_ROTAS_ALERTS,
  ];
}

function textOf(matchers: readonly Matcher[]): string {
  return matchers
    .map(({ name, value, isRegex, isEqual = true }) => JSON.stringify([name, value, isRegex, isEqual]))
    .sort()
    .join();
}

export function baseOf(url: string): string {
  return url.replace(/\/$/, "");
}

/** The same for two rules that would make the same silence. */
export function silenceKeyOf(silence: TurnSilence): string {
  return `${silence.turnId} ${baseOf(silence.rule.url)} ${textOf(matchersOf(silence))}`;
}

/** Names the turn, so that another turn's silence, or another cluster's, is never taken for this one's (G5). */
function commentOf({ node, turnId }: TurnSilence): string {
  const turn = createHash("sha256").update(turnId).digest("hex").slice(0, 16);
  return `Rota has taken node ${node} for a turn (${turn}). This ends with the turn, or when it stalls.`;
}

/**
 * Makes, renews or ends the silence, and resolves to its id. Alertmanager is asked first, because it makes a second one
 * for a repeated request. One that has ended, whoever ended it, is not made again. `knownId` stands in for the answer
 * of a replica that has yet to hear of it.
 */
export async function reconcile(
  silence: TurnSilence,
  knownId: string | undefined,
  now: number,
  deps: CallDeps,
): Promise<string | undefined> {
  const call = (request: Call): Promise<Reply> => ask("Alertmanager", silence.rule, request, deps);
  const [matchers, comment] = [matchersOf(silence), commentOf(silence)];
  const listed = await call({ path: "/api/v2/silences", query: filtersFor(labelsOf(silence).slice(0, 1)) });
  const ours = answerOf(Silences, listed).filter(
    (each) => each.createdBy === AUTHOR && each.comment === comment && textOf(each.matchers) === textOf(matchers),
  );
  const live = ours.filter(({ status }) => status.state !== "expired").sort((a, b) => (a.id < b.id ? -1 : 1));
  const [kept] = silence.isWanted ? live : [];
  const unheardOf = !silence.isWanted && knownId && ours.length === 0 ? [knownId] : [];
  for (const id of [...live.flatMap((each) => (each === kept ? [] : each.id)), ...unheardOf]) {
    const reply = await call({ method: "DELETE", path: `/api/v2/silence/${encodeURIComponent(id)}` });
    if (reply.status !== 404) requireSuccess(reply);
  }
  if (!silence.isWanted || (!kept && ours.length > 0)) return undefined;

  // With any other start, Alertmanager would replace the silence instead of renewing it.
  const times = { startsAt: kept?.startsAt ?? iso(now), endsAt: iso(now + silence.lifetime) };
  const body = { id: kept?.id, matchers, ...times, createdBy: AUTHOR, comment };
  return answerOf(Created, await call({ method: "POST", path: "/api/v2/silences", body })).silenceID;
}

function answerOf<T>(schema: z.ZodType<T>, reply: Reply): T {
  const { server, status, body } = reply;
  if (status === 400 && typeof body === "string") throw new Error(`${server} refuses: ${plainText(body)}`);
  requireSuccess(reply);
  const answer = schema.safeParse(body).data;
  if (answer === undefined) throw new Error(`${server} did not answer as Alertmanager does. Give its base URL.`);
  return answer;
}
