import { setImmediate } from "node:timers/promises";
import type { Key, KubeObject, Scale } from "./objects.ts";
import type { Resource } from "./resources.ts";
import { hasCode, type Request, type Transport, unless, type WatchListener } from "./transport.ts";

export interface Scope {
  namespace?: string;
  labelSelector?: string;
  fieldSelector?: string;
  /** "0" lets the API server answer a list from its own cache, which may be behind. */
  resourceVersion?: "0";
  /** A page is held whole while it is read, so large objects need small pages. */
  pageSize?: number;
}

/** A JSON merge patch: `null` removes a key, and a list replaces the whole list. */
export interface Patch {
  metadata?: object;
  spec?: object;
  status?: object;
  data?: object;
}

interface WriteOptions {
  subresource?: string;
  fieldManager?: string;
}

interface DeleteOptions {
  gracePeriodSeconds?: number;
  preconditions?: { uid?: string; resourceVersion?: string };
}

export interface Discovered extends Resource {
  namespaced: boolean;
  hasScale: boolean;
}

/** A table's cells by column name, and the object's metadata if that was asked for. */
export type Row = Record<string, unknown> & Partial<KubeObject>;
type TableDetail = "None" | "Metadata";

interface Page {
  metadata: { resourceVersion: string; continue?: string };
}

const PAGE_SIZE = 500;
const CONFLICT_ATTEMPTS = 8;

/** For a write that depends on a read, which a repeat has to make afresh. */
export async function againOnConflict<T>(attempt: (isRepeat: boolean) => Promise<T>): Promise<T> {
  for (let count = 1; ; count++) {
    try {
      return await attempt(count > 1);
    } catch (error) {
      if (!hasCode(error, 409) || count === CONFLICT_ATTEMPTS) throw error;
    }
  }
}

/** The Kubernetes verbs. Every read is a consistent one, unless its scope says otherwise. */
export class Api {
  readonly #transport: Transport;

  constructor(transport: Transport) {
    this.#transport = transport;
  }

  get<T extends KubeObject>(resource: Resource<T>, key: Key): Promise<T | undefined> {
    return unless(this.#send<T>("GET", resource, key), 404);
  }

  scale(resource: Resource, key: Key): Promise<Scale | undefined> {
    return unless(this.#send<Scale>("GET", resource, key, { subresource: "scale" }), 404);
  }

  async list<T extends KubeObject>(resource: Resource<T>, scope: Scope = {}): Promise<T[]> {
    const all: T[] = [];
    await this.eachPage(resource, scope, (items) => all.push(...items));
    return all;
  }

  async hasAny(resource: Resource, { namespace, fieldSelector }: Scope): Promise<boolean> {
    const query = { fieldSelector, limit: "1" };
    return (await this.#send<{ items: unknown[] }>("GET", resource, { namespace }, { query })).items.length > 0;
  }

  /** Resolves to the list's resourceVersion. */
  eachPage<T extends KubeObject>(resource: Resource<T>, scope: Scope, take: (items: T[]) => void): Promise<string> {
    return this.#pages<Page & { items: T[] }>(resource, scope, undefined, (page) => take(page.items));
  }

  /** What `kubectl get` shows: a small fraction of the objects' size. */
  async table(resource: Resource, scope: Scope = {}, includeObject: TableDetail = "None"): Promise<Row[]> {
    type Table = Page & { columnDefinitions: { name: string }[]; rows: { cells: unknown[]; object?: KubeObject }[] };
    const all: Row[] = [];
    await this.#pages<Table>(resource, scope, includeObject, ({ columnDefinitions, rows }) => {
      for (const { cells, object } of rows) {
        const columns = Object.fromEntries(columnDefinitions.map(({ name }, i) => [name, cells[i]]));
        all.push({ ...columns, metadata: object?.metadata });
      }
    });
    return all;
  }

  watch<T extends KubeObject>(
    { apiVersion, plural }: Resource<T>,
    { namespace, pageSize: _, ...selectors }: Scope,
    from: { resourceVersion: string; timeoutSeconds: string },
    listener: WatchListener<T>,
    signal: AbortSignal,
  ): Promise<void> {
    const query = { ...selectors, ...from, watch: "true", allowWatchBookmarks: "true" };
    return this.#transport.watch({ method: "GET", apiVersion, plural, namespace, query }, listener, signal);
  }

  create<T extends KubeObject, Body extends { metadata: Partial<Key> }>(
    resource: Resource<T>,
    object: Body,
  ): Promise<T> {
    const body = { apiVersion: resource.apiVersion, kind: resource.kind, ...object };
    return this.#send("POST", resource, { namespace: object.metadata.namespace }, { body });
  }

  /** The object's UID and resourceVersion make this fail, rather than overwrite or recreate. */
  replace<T extends KubeObject>(resource: Resource<T>, object: T, { subresource }: WriteOptions = {}): Promise<T> {
    const body = { apiVersion: resource.apiVersion, kind: resource.kind, ...object };
    // An outdated CRD would otherwise drop part of a turn's record in silence.
    return this.#send("PUT", resource, object.metadata, { body, subresource, query: { fieldValidation: "Strict" } });
  }

  patch<T extends KubeObject>(resource: Resource<T>, key: Key, body: Patch, options: WriteOptions = {}): Promise<T> {
    const { subresource, fieldManager } = options;
    return this.#send("PATCH", resource, key, { body, subresource, query: { fieldManager } });
  }

  /** Compare-and-swap: fails with 409 unless the object still has this resourceVersion. */
  swap<T extends KubeObject>(
    resource: Resource<T>,
    seen: Key & { resourceVersion: string },
    patch: Patch,
    options?: WriteOptions,
  ): Promise<T> {
    const metadata = { ...patch.metadata, resourceVersion: seen.resourceVersion };
    return this.patch(resource, seen, { ...patch, metadata }, options);
  }

  /**
   * Swaps until it lands. The precondition goes inside `change`, so that every retry checks it again.
   * Resolves to the latest object, also if `change` declines, and to undefined if the object is gone.
   */
  async update<T extends KubeObject>(
    resource: Resource<T>,
    start: Key | T,
    change: (current: T) => Patch | undefined,
    options?: WriteOptions,
  ): Promise<T | undefined> {
    const key = "metadata" in start ? start.metadata : start;
    return againOnConflict(async (isRepeat) => {
      const current = "metadata" in start && !isRepeat ? start : await this.get(resource, key);
      const patch = current && change(current);
      return patch ? unless(this.swap(resource, current.metadata, patch, options), 404) : current;
    });
  }

  async delete(resource: Resource, key: Key, options: DeleteOptions = {}): Promise<void> {
    const body = { apiVersion: "v1", kind: "DeleteOptions", ...options };
    await unless(this.#send("DELETE", resource, key, { body }), 404);
  }

  /** Posts to a subresource, such as a pod's `eviction`. */
  post<T>(resource: Resource, key: Key, subresource: string, body: object): Promise<T> {
    return this.#send("POST", resource, key, { subresource, body });
  }

  /** Resolves to undefined if the cluster has no such kind. */
  async discover(apiVersion: string, kind: string): Promise<Discovered | undefined> {
    type Listing = { resources: { name: string; kind: string; namespaced: boolean }[] };
    const listing = (await unless(this.#transport.send({ method: "GET", apiVersion }), 404)) as Listing | undefined;
    const found = listing?.resources.find((entry) => entry.kind === kind && !entry.name.includes("/"));
    if (!listing || !found) return undefined;
    const hasScale = listing.resources.some(({ name }) => name === `${found.name}/scale`);
    return { apiVersion, kind, plural: found.name, namespaced: found.namespaced, hasScale };
  }

  async #pages<P extends Page>(
    resource: Resource,
    { namespace, pageSize = PAGE_SIZE, ...selectors }: Scope,
    includeObject: TableDetail | undefined,
    take: (page: P) => void,
  ): Promise<string> {
    const asTable = includeObject !== undefined;
    const query = { ...selectors, ...(asTable ? { includeObject } : { limit: String(pageSize) }) };
    const ask = (from?: string): Promise<P> =>
      this.#send("GET", resource, { namespace }, { asTable, query: { ...query, continue: from } });
    let page = await ask();
    // The request goes out first, so that the API server makes the next page while this one is taken in.
    while (page.metadata.continue)
      [page] = await Promise.all([ask(page.metadata.continue), setImmediate(page).then(take)]);
    take(page);
    return page.metadata.resourceVersion;
  }

  #send<T>(
    method: Request["method"],
    { apiVersion, plural }: Resource,
    { name, namespace }: Partial<Key>,
    rest: Partial<Request> = {},
  ): Promise<T> {
    return this.#transport.send({ method, apiVersion, plural, name, namespace, ...rest }) as Promise<T>;
  }
}
