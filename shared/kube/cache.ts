import { isDeepStrictEqual } from "node:util";
import { messageOf } from "../errors.ts";
import type { Clock } from "../time/clock.ts";
import { retryDelay } from "../time/retry.ts";
import type { Api, Scope } from "./api.ts";
import { type KubeObject, keyOf } from "./objects.ts";
import type { Resource } from "./resources.ts";
import { hasCode, type WatchEvent } from "./transport.ts";

export interface CacheOptions<T extends KubeObject, V> {
  resource: Resource<T>;
  scope?: Scope;
  /** What to keep of an object, or undefined to leave it out. A change that it hides wakes nobody. */
  project(object: T): V | undefined;
  onChange?(next: V | undefined, previous: V | undefined): void;
  /** Called after any change, and when the cache goes in or out of sync. */
  wake(): void;
  /** A hung watch is noticed after about this long. */
  watchSeconds?: number;
}

/** The problem that every cache has at first. */
export const NOT_LISTED = "not listed yet";
const SOUND_WATCH = 1_000;
const SLOW_FAILURE = 10_000;

/** A list, kept current by a watch that resumes after a disconnect and lists again after a 410. */
export class Cache<T extends KubeObject, V = T> {
  readonly #api: Api;
  readonly #clock: Clock;
  readonly #options: CacheOptions<T, V>;
  readonly #items = new Map<string, V>();
  readonly #versions = new Map<string, number>();
  /** Everything up to this resourceVersion has been seen. */
  #position = 0;
  #problem: string | undefined = NOT_LISTED;

  constructor({ api, clock }: { api: Api; clock: Clock }, options: CacheOptions<T, V>) {
    this.#api = api;
    this.#clock = clock;
    this.#options = options;
  }

  get items(): ReadonlyMap<string, V> {
    return this.#items;
  }

  /** Why the contents cannot be trusted, or undefined while in sync. */
  get problem(): string | undefined {
    return this.#problem && `${this.#options.resource.plural}: ${this.#problem}`;
  }

  versionOf(key: string): string {
    return String(this.#versions.get(key) ?? this.#position);
  }

  /** Takes in the reply to a write or a read, so that nobody acts on what came before it. */
  observe(object: T | undefined): void {
    if (object && versionOf(object) > this.#position) this.#apply({ type: "MODIFIED", object });
  }

  /** Catches up by a consistent list, whatever the watch is doing. */
  refresh(): Promise<void> {
    return this.#list(this.#options.scope ?? {});
  }

  /** Lists from the API server's cache. That is quicker, but may be behind, so it is for showing and never for deciding. */
  glance(): Promise<void> {
    return this.#list({ ...this.#options.scope, resourceVersion: "0" });
  }

  async #list(scope: Scope): Promise<void> {
    const { resource, project } = this.#options;
    const seenBefore = this.#position;
    const listed = new Map<string, [V, number]>();
    const version = await this.#api.eachPage(resource, scope, (objects) => {
      for (const object of objects) {
        const key = keyOf(object.metadata);
        const known = this.#versions.get(key) === versionOf(object);
        const value = known ? this.#items.get(key) : project(object);
        if (value !== undefined) listed.set(key, [value, versionOf(object)]);
      }
    });
    const position = Number(version);
    // Only restoring etcd from a backup puts a list behind what was seen before it began.
    if (position < seenBefore) this.#versions.clear();
    else if (position < this.#position) return;
    for (const key of this.#items.keys()) if (!listed.has(key)) this.#store(key, undefined, position);
    for (const [key, [value, objectVersion]] of listed) this.#store(key, value, objectVersion);
    this.#position = position;
  }

  /** Lists once, failing if that does, and then keeps up in the background. */
  async start(signal: AbortSignal): Promise<this> {
    await this.refresh();
    this.follow(signal);
    return this;
  }

  /** Keeps up in the background, after a `refresh`. */
  follow(signal: AbortSignal): void {
    this.#problem = undefined;
    void this.run(signal, true);
  }

  /** Keeps up until the signal aborts. It never rejects. */
  async run(signal: AbortSignal, listed = false): Promise<void> {
    for (let failures = 0; !signal.aborted; ) {
      const began = this.#clock.monotonic();
      try {
        if (!listed) await this.#relist();
        listed = true;
        await this.#watch(signal);
      } catch (error) {
        // A watch that resumed would replay what it missed while seeming current. A list catches up in one step.
        listed = false;
        this.#report(hasCode(error, 410) ? "listing again" : messageOf(error));
      }
      // A watch that ends at once, with or without an error, must not become a busy loop.
      const lasted = this.#clock.monotonic() - began;
      failures = lasted > (listed ? SOUND_WATCH : SLOW_FAILURE) ? 0 : failures + 1;
      if (failures > 0) await this.#clock.sleep(retryDelay(failures), signal);
    }
  }

  async #relist(): Promise<void> {
    await this.refresh();
    this.#report(undefined);
  }

  #watch(signal: AbortSignal): Promise<void> {
    const { resource, scope = {}, watchSeconds = 300 } = this.#options;
    const from = { resourceVersion: String(this.#position), timeoutSeconds: String(watchSeconds) };
    const event = (event: WatchEvent<T>): void => {
      if (versionOf(event.object) <= this.#position) return;
      if (event.type !== "BOOKMARK") this.#apply(event);
      this.#position = versionOf(event.object);
    };
    return this.#api.watch(resource, scope, from, { event }, signal);
  }

  #apply({ type, object }: WatchEvent<T>): void {
    const value = type === "DELETED" ? undefined : this.#options.project(object);
    this.#store(keyOf(object.metadata), value, versionOf(object));
  }

  #store(key: string, value: V | undefined, version: number): void {
    if (version < (this.#versions.get(key) ?? 0)) return;
    if (value === undefined) this.#versions.delete(key);
    else this.#versions.set(key, version);
    const previous = this.#items.get(key);
    if (isDeepStrictEqual(previous, value)) return;
    if (value === undefined) this.#items.delete(key);
    else this.#items.set(key, value);
    this.#options.onChange?.(value, previous);
    this.#options.wake();
  }

  #report(problem: string | undefined): void {
    if (problem === this.#problem) return;
    this.#problem = problem;
    this.#options.wake();
  }
}

/** The projection that keeps everything but the bookkeeping, which is often half of an object. */
export function whole<T extends KubeObject>(object: T): T {
  return { ...object, metadata: { ...object.metadata, managedFields: undefined } };
}

export function named(name: string, namespace?: string): Scope {
  return { namespace, fieldSelector: `metadata.name=${name}` };
}

function versionOf({ metadata }: KubeObject): number {
  return Number(metadata.resourceVersion);
}
