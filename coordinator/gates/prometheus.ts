import { once } from "node:events";
import http, { type IncomingMessage } from "node:http";
import https from "node:https";
import * as z from "zod";
import type { Gate } from "../../shared/api/policy.ts";
import { Secrets } from "../../shared/kube/resources.ts";
import { plainText } from "../../shared/text.ts";
import { codeOf, type GateDeps, GateShut } from "./verdict.ts";

type PrometheusGate = NonNullable<Gate["prometheus"]>;

interface Credentials {
  token?: string;
  ca?: string;
}

const MAX_REPLY_MIB = 4;
const ALERTS_NAMED = 3;

const Value = z.tuple([z.number(), z.string()]);
const Sample = z.object({ metric: z.record(z.string(), z.string()), value: Value });
type Sample = z.output<typeof Sample>;

const Success = z.object({
  status: z.literal("success"),
  warnings: z.array(z.string()).default([]),
  data: z.discriminatedUnion("resultType", [
    z.object({ resultType: z.literal("vector"), result: z.array(Sample) }),
    z.object({
      resultType: z.literal("scalar"),
      result: Value.transform((value): Sample[] => [{ metric: {}, value }]),
    }),
  ]),
});
const BadQuery = z.object({ errorType: z.literal("bad_data"), error: z.string() });

/** Throws GateShut unless the gate passes. */
export async function checkPrometheus(gate: PrometheusGate, deps: GateDeps): Promise<void> {
  const credentials = gate.secretName ? await readCredentials(gate.secretName, deps) : {};
  const samples = await instantQuery(gate.url, gate.query ?? firingAlerts(gate.noAlerts), credentials, deps.signal);
  if (gate.query === undefined) requireNoAlerts(samples);
  else requireAllTrue(samples, plainText(gate.query));
}

/** A query rather than the alerts API, which Thanos, Mimir and the like do not serve in the same place. */
function firingAlerts(labels: Record<string, string> = {}): string {
  const matchers = Object.entries(labels).map(
    ([name, value]) => `,${/^[a-zA-Z_]\w*$/.test(name) ? name : JSON.stringify(name)}=${JSON.stringify(value)}`,
  );
  return `count by (alertname) (ALERTS{alertstate="firing"${matchers.join("")}})`;
}

function requireNoAlerts(samples: Sample[]): void {
  if (samples.length === 0) return;
  const names = samples.map(({ metric }) => plainText(metric.alertname ?? "unnamed", 60)).sort();
  const shown = names.slice(0, ALERTS_NAMED).join(", ") + (names.length > ALERTS_NAMED ? " and others" : "");
  throw new GateShut(`firing alerts: ${shown}.`, "Resolve them. A silence in Alertmanager does not stop one firing.");
}

function requireAllTrue(samples: Sample[], query: string): void {
  const fix = "It passes once the query returns samples, none of them 0 or NaN.";
  if (samples.length === 0) throw new GateShut(`the query \`${query}\` returns no samples.`, fix);
  if (samples.some(({ value: [, text] }) => Number(text) === 0 || text === "NaN")) {
    throw new GateShut(`the query \`${query}\` returns 0 or NaN.`, fix);
  }
}

async function readCredentials(name: string, { api, namespace }: GateDeps): Promise<Credentials> {
  const secret = await api.get(Secrets, { namespace, name });
  const decoded = (key: string): string | undefined =>
    Buffer.from(secret?.data?.[key] ?? "", "base64")
      .toString()
      .trim() || undefined;
  const credentials = { token: decoded("token"), ca: decoded("ca.crt") };
  if (credentials.token || credentials.ca) return credentials;
  throw new GateShut(
    `the Secret ${namespace}/${plainText(name)} ${secret ? "has neither token nor ca.crt" : "does not exist"}.`,
    "Create it with the keys token and ca.crt, or either.",
  );
}

async function instantQuery(
  base: string,
  query: string,
  credentials: Credentials,
  signal: AbortSignal,
): Promise<Sample[]> {
  const url = new URL(base);
  const server = `Prometheus at ${url.origin}`;
  url.pathname = `${url.pathname.replace(/\/$/, "")}/api/v1/query`;
  url.searchParams.set("query", query);

  const { status, body } = await get(url, credentials, signal).catch((error) => {
    if (error instanceof GateShut) throw error;
    const fix = "Check the gate's url, that the coordinator can reach it and, for https, ca.crt in the gate's Secret.";
    throw new GateShut(`cannot ask ${server} (${codeOf(error)}).`, fix);
  });
  if (status === 401 || status === 403) {
    throw new GateShut(`${server} answered ${status}.`, "Put a token that it accepts in the gate's Secret.");
  }
  const badQuery = BadQuery.safeParse(body).data;
  if (badQuery) throw new GateShut(`${server} refuses the query: ${plainText(badQuery.error)}`, "Correct the query.");
  if (status !== 200) {
    throw new GateShut(`${server} answered ${status}.`, "Check that it is healthy, and that the url is its base URL.");
  }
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

/** Follows no redirect, so the token goes only where the policy says. `body` is undefined unless it is JSON. */
async function get(
  url: URL,
  { token, ca }: Credentials,
  signal: AbortSignal,
): Promise<{ status: number; body: unknown }> {
  const headers = token ? { authorization: `Bearer ${token}` } : {};
  const request = (url.protocol === "https:" ? https : http).get(url, { headers, ca, signal, agent: false });
  // A failure after the headers also ends the body, and is reported there.
  request.on("error", () => undefined);
  const [response] = (await once(request, "response")) as [IncomingMessage];

  const chunks: Buffer[] = [];
  let length = 0;
  for await (const chunk of response as AsyncIterable<Buffer>) {
    length += chunk.length;
    if (length > MAX_REPLY_MIB * 2 ** 20) {
      throw new GateShut(`the answer is larger than ${MAX_REPLY_MIB} MiB.`, "Aggregate the query, as with min().");
    }
    chunks.push(chunk);
  }
  const status = response.statusCode ?? 0;
  try {
    return { status, body: JSON.parse(Buffer.concat(chunks).toString()) };
  } catch {
    return { status, body: undefined };
  }
}
