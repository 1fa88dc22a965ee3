import { request as httpRequest, type IncomingMessage } from "node:http";
import { request as httpsRequest } from "node:https";
import { createInterface } from "node:readline";
import { text } from "node:stream/consumers";
import { setTimeout as delay } from "node:timers/promises";
import { messageOf } from "../errors.ts";
import { plainText } from "../text.ts";
import type { Credentials } from "./credentials.ts";
import {
  ApiError,
  type Request,
  type Status,
  type Transport,
  UnreachableError,
  type WatchEvent,
  type WatchListener,
} from "./transport.ts";

const CALL_DEADLINE = 15_000;
/** How long after its own timeout a watch may stay open before it counts as hung. */
const WATCH_GRACE = 10_000;
const TCP_KEEP_ALIVE = 15_000;
const THROTTLED_ATTEMPTS = 5;
const LONGEST_RETRY_AFTER = 30_000;
const TABLE = "application/json;as=Table;g=meta.k8s.io;v=v1";

export class HttpTransport implements Transport {
  readonly #credentials: Credentials;
  readonly #onServerTime: (serverTime: number, roundTrip: number) => void;

  constructor(credentials: Credentials, onServerTime: (serverTime: number, roundTrip: number) => void) {
    this.#credentials = credentials;
    this.#onServerTime = onServerTime;
  }

  async send(request: Request): Promise<unknown> {
    for (let attempt = 1; ; attempt++) {
      const { response, body } = await this.#exchange(request, CALL_DEADLINE, undefined, async (response) => ({
        response,
        body: await text(response),
      }));
      if (isSuccess(response)) return JSON.parse(body);
      const error = errorOf(response, body);
      // A closed PDB also answers 429. Its caller watches the PDB, which usually opens long before the hinted time.
      const throttled = error.status.code === 429 && !error.hasCause("DisruptionBudget");
      const hint = Number(response.headers["retry-after"]) * 1000;
      if (throttled && hint >= 0 && attempt < THROTTLED_ATTEMPTS) await delay(Math.min(hint, LONGEST_RETRY_AFTER));
      else if (error.status.code !== 401 || attempt > 1) throw error;
    }
  }

  async watch(request: Request, listener: WatchListener, signal: AbortSignal): Promise<void> {
    const deadline = Number(request.query?.timeoutSeconds) * 1000 + WATCH_GRACE;
    try {
      await this.#exchange(request, deadline, signal, async (response) => {
        if (!isSuccess(response)) throw errorOf(response, await text(response));
        // It repeats the response's errors, also after the loop has been left, when nothing else would catch them.
        for await (const line of createInterface({ input: response }).on("error", () => {})) {
          const event = JSON.parse(line) as WatchEvent | { type: "ERROR"; object: Status };
          if (event.type === "ERROR") throw new ApiError(event.object);
          listener.event(event);
        }
      });
    } catch (error) {
      if (!signal.aborted) throw error;
    }
  }

  async #exchange<T>(
    request: Request,
    deadline: number,
    signal: AbortSignal | undefined,
    read: (response: IncomingMessage) => Promise<T>,
  ): Promise<T> {
    const access = await this.#credentials.access();
    const url = urlOf(this.#credentials.server, request);
    const body = request.body === undefined ? undefined : Buffer.from(JSON.stringify(request.body));
    const sentAt = performance.now();
    const outgoing = (url.protocol === "https:" ? httpsRequest : httpRequest)(url, {
      ...access.route,
      signal,
      method: request.method,
      headers: { ...access.headers, ...headersOf(request, body) },
    });
    // Node leaves Nagle's algorithm on for TLS, which can hold a request back until a delayed ACK.
    outgoing.setNoDelay(true);
    let timer: NodeJS.Timeout | undefined;
    try {
      return await new Promise<T>((resolve, reject) => {
        // Not by destroying the request, which reports nothing while it waits for a proxy.
        timer = setTimeout(() => reject(new Error(`no answer in ${deadline / 1000} s`)), deadline);
        outgoing.on("error", reject).on("response", (response) => {
          const serverTime = Date.parse(response.headers.date ?? "");
          if (serverTime) this.#onServerTime(serverTime, performance.now() - sentAt);
          // The token may have been rotated since it was read.
          if (response.statusCode === 401) this.#credentials.forget(access);
          // A server that vanishes without a word would otherwise leave a watch deaf until its deadline.
          response.socket.setKeepAlive(true, TCP_KEEP_ALIVE);
          response.on("error", reject);
          read(response).then(resolve, reject);
        });
        outgoing.end(body);
      });
    } catch (cause) {
      outgoing.destroy();
      if (cause instanceof ApiError) throw cause;
      throw new UnreachableError(`The API server ${this.#credentials.server} did not answer (${messageOf(cause)})`, {
        cause,
      });
    } finally {
      clearTimeout(timer);
    }
  }
}

function urlOf(server: string, { apiVersion, namespace, plural, name, subresource, query }: Request): URL {
  const group = apiVersion.includes("/") ? "apis" : "api";
  const parts = [group, ...apiVersion.split("/"), namespace && "namespaces", namespace, plural, name, subresource];
  const path = parts.flatMap((part) => (part ? [encodeURIComponent(part)] : [])).join("/");
  const url = new URL(`${server}/${path}`);
  for (const [key, value] of Object.entries(query ?? {})) if (value) url.searchParams.set(key, value);
  return url;
}

function headersOf({ method, asTable }: Request, body: Buffer | undefined): Record<string, string | number> {
  return {
    "User-Agent": "rota",
    Accept: asTable ? TABLE : "application/json",
    ...(body !== undefined && {
      "Content-Type": method === "PATCH" ? "application/merge-patch+json" : "application/json",
      "Content-Length": body.length,
    }),
  };
}

function isSuccess({ statusCode = 0 }: IncomingMessage): boolean {
  return statusCode >= 200 && statusCode < 300;
}

/** Throttling and proxies answer in plain text. */
function errorOf({ statusCode: code = 0 }: IncomingMessage, body: string): ApiError {
  try {
    return new ApiError({ ...(JSON.parse(body) as Status), code });
  } catch {
    return new ApiError({ code, message: `The API server answered ${code}: ${plainText(body)}` });
  }
}
