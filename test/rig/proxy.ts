import { readFileSync } from "node:fs";
import type { IncomingMessage, ServerResponse } from "node:http";
import { Agent, createServer, request, type Server } from "node:https";
import { buffer } from "node:stream/consumers";
import type { ControlPlane } from "./control-plane.ts";
import { freePort } from "./ports.ts";

export interface ProxiedRequest {
  method: string;
  /** With the query. */
  path: string;
  body: string;
  isWatch: boolean;
  isWrite: boolean;
}

export type Fault =
  /** Answer in the API server's place. */
  | { status: number; body?: string | object; headers?: Record<string, string> }
  /** Let the API server act, run `afterwards`, then close the connection without the reply. */
  | { dropReply: true; afterwards?: () => unknown }
  /** Close the connection without asking the API server. */
  | { disconnect: true }
  /** Never answer. */
  | { hang: true };

/** May take its time, which delays the request. No fault lets it through. */
export type Rule = (request: ProxiedRequest) => Fault | undefined | Promise<Fault | undefined>;

interface OpenWatch {
  path: string;
  upstream: IncomingMessage;
  response: ServerResponse;
}

/** Sits between one process and the real API server, and makes the network between them misbehave. */
export class ApiProxy {
  readonly requests: ProxiedRequest[] = [];
  url = "";
  readonly #plane: ControlPlane;
  readonly #agent: Agent;
  readonly #server: Server;
  readonly #rules = new Set<Rule>();
  readonly #watches = new Set<OpenWatch>();
  #held: RegExp | undefined;

  private constructor(plane: ControlPlane) {
    const cert = readFileSync(plane.caFile);
    this.#plane = plane;
    this.#agent = new Agent({ keepAlive: true, ca: cert });
    this.#server = createServer(
      { cert, key: readFileSync(plane.keyFile), keepAliveTimeout: 0 },
      (incoming, response) => {
        this.#serve(incoming, response).catch(() => response.destroy());
      },
    );
  }

  static async start(plane: ControlPlane): Promise<ApiProxy> {
    const proxy = new ApiProxy(plane);
    const port = await freePort();
    await new Promise<void>((resolve) => proxy.#server.listen(port, "127.0.0.1", resolve));
    proxy.url = `https://127.0.0.1:${port}`;
    return proxy;
  }

  stop(): void {
    this.#server.close();
    this.#server.closeAllConnections();
    this.#agent.destroy();
  }

  /** Returns the function that removes the rule. */
  intercept(rule: Rule): () => void {
    this.#rules.add(rule);
    return () => this.#rules.delete(rule);
  }

  /** Applies the fault to the next request that matches, and resolves with that request. */
  once(matches: (request: ProxiedRequest) => boolean, fault: Fault): Promise<ProxiedRequest> {
    return new Promise((resolve) => {
      const remove = this.intercept((request) => {
        if (!matches(request)) return undefined;
        remove();
        resolve(request);
        return fault;
      });
    });
  }

  /** Closes every connection and refuses new ones, until the returned function is called. */
  cutOff(): () => void {
    const restore = this.intercept(() => ({ disconnect: true }));
    this.#server.closeAllConnections();
    return restore;
  }

  /** Matching watches stay open but deliver nothing, until the returned function is called. */
  holdWatches(path = /./): () => void {
    this.#held = path;
    for (const watch of this.#watches) if (path.test(watch.path)) watch.upstream.pause();
    return () => {
      this.#held = undefined;
      for (const watch of this.#watches) watch.upstream.resume();
    };
  }

  /** Ends every watch as the API server does after a compaction. Whatever was held back is lost. */
  expireWatches(): void {
    const object = { kind: "Status", apiVersion: "v1", status: "Failure", reason: "Expired", code: 410 };
    for (const { upstream, response } of this.#watches) {
      upstream.removeAllListeners("data");
      response.end(`${JSON.stringify({ type: "ERROR", object })}\n`);
    }
  }

  async #serve(incoming: IncomingMessage, response: ServerResponse): Promise<void> {
    const { method = "GET", url: path = "/" } = incoming;
    const body = await buffer(incoming);
    const isWatch = /[?&]watch=(true|1)/.test(path);
    const seen = { method, path, body: body.toString(), isWatch, isWrite: method !== "GET" };
    this.requests.push(seen);

    let fault: Fault | undefined;
    for (const rule of this.#rules) fault ??= await rule(seen);
    if (!fault) return this.#relay(seen, await this.#forward(incoming, body), response);
    if ("status" in fault) {
      const status = { kind: "Status", apiVersion: "v1", status: "Failure", message: "Injected", code: fault.status };
      const text = typeof fault.body === "string" ? fault.body : JSON.stringify({ ...status, ...fault.body });
      response.writeHead(fault.status, { "content-type": "application/json", ...fault.headers }).end(text);
      return;
    }
    if ("hang" in fault) return;
    if ("dropReply" in fault) {
      (await this.#forward(incoming, body)).destroy();
      await fault.afterwards?.();
    }
    response.destroy();
  }

  #forward({ method, url, headers }: IncomingMessage, body: Buffer): Promise<IncomingMessage> {
    return new Promise((resolve, reject) => {
      request(this.#plane.url + url, { method, headers, agent: this.#agent }, resolve)
        .on("error", reject)
        .end(body);
    });
  }

  #relay({ path, isWatch }: ProxiedRequest, upstream: IncomingMessage, response: ServerResponse): void {
    const watch = { path, upstream, response };
    if (response.destroyed) return void upstream.destroy();
    response.writeHead(upstream.statusCode ?? 502, upstream.headers).flushHeaders();
    response.on("close", () => {
      this.#watches.delete(watch);
      if (!upstream.complete) upstream.destroy();
    });
    upstream.on("data", (chunk) => response.write(chunk));
    upstream.on("end", () => response.end());
    upstream.on("error", () => response.destroy());
    if (!isWatch) return;
    this.#watches.add(watch);
    if (this.#held?.test(path)) upstream.pause();
  }
}
