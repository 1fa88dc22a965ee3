import * as z from "zod";
import type { Gate } from "../../shared/api/policy-gates.ts";
import { plainText } from "../../shared/text.ts";
import type { CallDeps } from "../remote/calls.ts";
import { ask, listOfAll, requireSuccess } from "../remote/http.ts";
import { firingAlerts, GateShut } from "./shut.ts";

type PrometheusGate = NonNullable<Gate["prometheus"]>;

const Value = z.tuple([z.number(), z.string()]);
const Sample = z.object({ metric: z.record(z.string(), z.string()), value: Value });
type Sample = z.output<typeof Sample>;

const Success = z.object({
  status: z.literal("success"),
  warnings: listOfAll(z.string()).default([]),
  data: z.discriminatedUnion("resultType", [
    z.object({ resultType: z.literal("vector"), result: listOfAll(Sample) }),
    z.object({
      resultType: z.literal("scalar"),
      result: Value.transform((value): Sample[] => [{ metric: {}, value }]),
    }),
  ]),
});
const BadQuery = z.object({ errorType: z.literal("bad_data"), error: z.string() });

/** Throws GateShut unless the gate passes. */
export async function checkPrometheus(gate: PrometheusGate, deps: CallDeps): Promise<void> {
  const samples = await instantQuery(gate, gate.query ?? alertsQuery(gate.noAlerts), deps);
  if (gate.query === undefined) requireNoAlerts(samples);
  else requireAllTrue(samples, plainText(gate.query));
}

/** A query rather than the alerts API, which Thanos, Mimir and the like do not serve in the same place. */
function alertsQuery(labels: Record<string, string> = {}): string {
  const matchers = Object.entries(labels).map(
    ([name, value]) => `,${/^[a-zA-Z_]\w*$/.test(name) ? name : JSON.stringify(name)}=${JSON.stringify(value)}`,
  );
  return `count by (alertname) (ALERTS{alertstate="firing"${matchers.join("")}})`;
}

function requireNoAlerts(samples: Sample[]): void {
  if (samples.length === 0) return;
  const fix = "Resolve them. A silence does not stop one firing: an alertmanager gate obeys silences.";
  throw firingAlerts(
    samples.map(({ metric }) => metric),
    fix,
  );
}

function requireAllTrue(samples: Sample[], query: string): void {
  const fix = "It passes once the query returns samples, none of them 0 or NaN.";
  if (samples.length === 0) throw new GateShut(`the query \`${query}\` returns no samples.`, fix);
  if (samples.some(({ value: [, text] }) => Number(text) === 0 || text === "NaN")) {
    throw new GateShut(`the query \`${query}\` returns 0 or NaN.`, fix);
  }
}

async function instantQuery(gate: PrometheusGate, query: string, deps: CallDeps): Promise<Sample[]> {
  const answer = await ask("Prometheus", gate, { path: "/api/v1/query", query: [["query", query]] }, deps);
  const { server, body } = answer;
  const badQuery = BadQuery.safeParse(body).data;
  if (badQuery) throw new GateShut(`${server} refuses the query: ${plainText(badQuery.error)}`, "Correct the query.");
  requireSuccess(answer);
  const reply = Success.safeParse(body).data;
  if (!reply) {
    const fix = "Give Prometheus's base URL, and a query that returns an instant vector or a scalar.";
    throw new GateShut(`${server} did not answer with samples.`, fix);
  }
  // Remarks on the query itself begin "PromQL". Other warnings are about stores that did not answer.
  if (reply.warnings.some((warning) => !warning.startsWith("PromQL "))) {
    throw new GateShut(`${server} warns that its answer may be partial.`, "Run the query there to see the warning.");
  }
  return reply.data.result;
}
