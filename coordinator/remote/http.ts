import * as z from "zod";
import { excessOf, parseJson } from "../../shared/json.ts";
import { Secrets } from "../../shared/kube/resources.ts";
import { plainText } from "../../shared/text.ts";
import { AdvisedError, type CallDeps, codeOf } from "./calls.ts";
import { exchange } from "./exchange.ts";

/** A server that a policy names. */
export interface Endpoint {
  url: string;
  secretName?: string;
}

export interface Call {
  method?: "GET" | "POST" | "DELETE";
  /** Below the endpoint's URL. */
  path: string;
  query?: [string, string][];
  body?: object;
}

export interface Reply {
  /** Such as "Prometheus at http://prometheus:9090". */
  server: string;
  status: number;
  /** Undefined unless it is JSON. */
  body: unknown;
}

interface Credentials {
  token?: string;
  ca?: string;
}

const MAX_REPLY_MIB = 4;
const REPLY_LIMITS = { characters: MAX_REPLY_MIB * 2 ** 20, values: 200_000 };

/** Unlike `z.array`, it stops at the first bad item, where a long list of them would cost an error each. */
export function listOfAll<T>(item: z.ZodType<T>): z.ZodType<T[]> {
  return z.custom<T[]>((list) => Array.isArray(list) && list.every((each) => item.safeParse(each).success));
}

/** Throws AdvisedError unless the server answers and accepts the credentials. */
export async function ask(product: string, endpoint: Endpoint, call: Call, deps: CallDeps): Promise<Reply> {
  const url = new URL(endpoint.url);
  const credentials = endpoint.secretName ? await readCredentials(endpoint.secretName, url, deps) : {};
  const server = `${product} at ${url.origin}`;
  url.pathname = `${url.pathname.replace(/\/$/, "")}${call.path}`;
  for (const [name, value] of call.query ?? []) url.searchParams.append(name, value);

  const { status, text } = await send(url, call, credentials, deps.signal).catch((error) => {
    if (error instanceof AdvisedError) throw error;
    const fix = "Check the url, that the coordinator can reach it and, for https, ca.crt in the Secret.";
    throw new AdvisedError(`cannot ask ${server} (${codeOf(error)}).`, fix);
  });
  if (status === 401 || status === 403) {
    throw new AdvisedError(
      `${server} answered ${status}.`,
      "Put a token that it accepts in the Secret that secretName names.",
    );
  }
  const excess = excessOf(text, REPLY_LIMITS);
  if (excess) throw tooLarge(`the answer is refused, as ${excess}.`);
  return { server, status, body: parseJson(text, REPLY_LIMITS).value };
}

export function requireSuccess({ server, status }: Reply): void {
  if (status === 200) return;
  throw new AdvisedError(
    `${server} answered ${status}.`,
    "Check that it is healthy, and that the url is its base URL.",
  );
}

function tooLarge(message: string): AdvisedError {
  return new AdvisedError(message, "Check the url, and ask for less: aggregate a query, as with min(), or add labels.");
}

async function readCredentials(name: string, target: URL, { api, namespace }: CallDeps): Promise<Credentials> {
  const secret = await api.get(Secrets, { namespace, name });
  const decoded = (key: string): string | undefined =>
    Buffer.from(secret?.data?.[key] ?? "", "base64")
      .toString()
      .trim() || undefined;
  const credentials = { token: decoded("token"), ca: decoded("ca.crt") };
  if (credentials.token && !mayCarryToken(target, decoded("url"))) {
    throw new AdvisedError(
      `the token in the Secret ${namespace}/${plainText(name)} may not go to ${target.origin}.`,
      `If that server should have it, add ${target.origin} to the Secret's key url. Without that key, a token goes only over https.`,
    );
  }
  if (credentials.token || credentials.ca) return credentials;
  throw new AdvisedError(
    `the Secret ${namespace}/${plainText(name)} ${secret ? "has neither token nor ca.crt" : "does not exist"}.`,
    "Create it with the keys token and ca.crt, or either.",
  );
}

/** Whoever may write a policy chooses the target, so only the Secret itself can vouch for one. */
function mayCarryToken(target: URL, named: string | undefined): boolean {
  if (!named) return target.protocol === "https:";
  return named.split(/[\s,]+/).some((address) => URL.parse(address)?.origin === target.origin);
}

async function send(
  url: URL,
  { method = "GET", body }: Call,
  { token, ca }: Credentials,
  signal: AbortSignal,
): Promise<{ status: number; text: string }> {
  const headers = token ? { authorization: `Bearer ${token}` } : {};
  const response = await exchange(url, { method, headers, body, ca, signal });
  const chunks: Buffer[] = [];
  let length = 0;
  for await (const chunk of response as AsyncIterable<Buffer>) {
    length += chunk.length;
    if (length > REPLY_LIMITS.characters) throw tooLarge(`the answer is larger than ${MAX_REPLY_MIB} MiB.`);
    chunks.push(chunk);
  }
  return { status: response.statusCode ?? 0, text: Buffer.concat(chunks).toString() };
}
