import type { OutgoingHttpHeaders } from "node:http";
import { type Context, type CredentialSource, loadContext, pemOf } from "./credentials/context.ts";
import { identityOf, impersonationOf } from "./credentials/identity.ts";
import { environmentProxy } from "./credentials/proxy-rules.ts";
import { openRoute, type Route, type RouteSpec } from "./credentials/route.ts";

export type { CredentialSource };

/** All that a request needs to be let in. */
export interface Access {
  route: Route;
  headers: OutgoingHttpHeaders;
  expiresAt?: number;
}

/** Reads what kubectl reads. Its pool of connections lasts as long as the certificates do. */
export class Credentials {
  readonly server: string;
  readonly namespace: string;
  readonly #source: CredentialSource;
  #context: Context;
  /** Just read, so there is no need to read it again. */
  #isContextFresh = true;
  #access?: Access;
  #loading?: Promise<Access>;
  #pool?: { spec: string; route: Route };

  constructor(source: CredentialSource) {
    this.#context = loadContext(source);
    this.server = this.#context.server;
    this.namespace = this.#context.namespace ?? "default";
    // `kubectl config use-context` in another terminal must not change whom a running command speaks as.
    this.#source = { ...source, context: this.#context.name };
  }

  /** Requests that come together share one login. */
  async access(): Promise<Access> {
    if (this.#access && Date.now() < (this.#access.expiresAt ?? Number.POSITIVE_INFINITY)) return this.#access;
    this.#loading ??= this.#load().finally(() => {
      this.#loading = undefined;
    });
    return this.#loading;
  }

  /** For one that the API server has refused. A late refusal does not cost its successor. */
  forget(refused: Access): void {
    if (this.#access === refused) this.#access = undefined;
  }

  close(): void {
    this.#pool?.route.agent.destroy();
  }

  async #load(): Promise<Access> {
    const context = this.#reread();
    const { server, cluster, user, isPod } = context;
    const impersonation = impersonationOf(user);
    const { authorization, cert, key, expiresAt } = await identityOf(context, !this.#source.neverPrompt);
    const route = await this.#routeFor({
      server,
      proxy: cluster["proxy-url"] || (isPod ? undefined : environmentProxy(server)),
      serverName: cluster["tls-server-name"],
      isUnverified: cluster["insecure-skip-tls-verify"],
      ca: pemOf(cluster, cluster["certificate-authority-data"], cluster["certificate-authority"]),
      cert,
      key,
    });
    this.#access = { route, expiresAt, headers: { ...impersonation, ...(authorization && { authorization }) } };
    return this.#access;
  }

  /** Takes up a token that was rotated in the file, and keeps what it has if the file no longer describes this server. */
  #reread(): Context {
    try {
      const latest = this.#isContextFresh ? this.#context : loadContext(this.#source);
      if (latest.server === this.server) this.#context = latest;
    } catch {
      // It was a pipe, or it is being written.
    }
    this.#isContextFresh = false;
    return this.#context;
  }

  async #routeFor(wanted: RouteSpec): Promise<Route> {
    const spec = JSON.stringify(wanted);
    if (this.#pool?.spec !== spec) this.#pool = { spec, route: await openRoute(wanted) };
    return this.#pool.route;
  }
}
