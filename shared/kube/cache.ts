import { isDeepStrictEqual } from "node:util";
import { messageOf } from "../errors.ts";
import { plainText } from "../text.ts";
import type { Clock } from "../time/clock.ts";
import { jittered, retryDelay } from "../time/retry.ts";
import type { Api, Scope } from "./api.ts";
import { type KubeObject, keyOf } from "./objects.ts";
import { isOlder } from "./resource-version.ts";
import type { Resource } from "./resources.ts";
import { hasCode, type WatchEvent } from "./transport.ts";

export interface CacheOptions<T extends KubeObject, V> {
  resource: Resource<T>;
  scope?: Scope;
  /** What to keep of an object, or undefined to leave it out. A change that it hides wakes nobody. */
  project(object: T): V | undefined;
  /** What to keep of an object for which `project` or `onChange` throws. Without it, the object is the cache's `problem`. */
  unreadable?(object: T, error: unknown): V | undefined;
  onChange?(next: V | undefined, previous: V | undefined): void;
  /** Called after any change, and when the cache goes in or out of sync. */
  wake(): void;
  /** A hung watch is noticed after about this long. */
  watchSeconds?: number;
}

/** One version of one object. With no `value` and no `failure` it is deleted, or left out. */
interface Update<T, V> {
  version: string;
  value?: V;
  failure?: string;
  object?: T;
}

/** The problem that every cache has at first. To tell it from others, ask `isStarting`. */
const NOT_LISTED = "not listed yet";
const SOUND_WATCH = 1_000;
const SLOW_FAILURE = 10_000;

/** A list, kept current by a watch that resumes after a disconnect and lists again after a 410. */
export class Cache<T extends KubeObject, V = T> {
  readonly #api: Api;
  readonly #clock: Clock;
  readonly #options: CacheOptions<T, V>;
  readonly #items = new Map<string, V>();
  readonly #versions = new Map<string, string>();
  /** The objects that could not be taken in. Each keeps its earlier value, because a missing one would mean deleted. */
  readonly #failed = new Map<string, { version: string; failure: string }>();
  /** Everything up to this resourceVersion has been seen. */
  #position: string | undefined;
  /** The newest reply that was observed ahead of the watch. */
  #observed: string | undefined;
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
    const [failed] = this.#failed;
    const problem = this.#problem ?? (failed && `${failed[0]} cannot be read (${failed[1].failure})`);
    return problem && `${this.#options.resource.plural}: ${problem}`;
  }

  /** The only problem is that the first list has not come yet, which is not worth a warning. */
  get isStarting(): boolean {
    return this.#problem === NOT_LISTED;
  }

  versionOf(key: string): string {
    return this.#versions.get(key) ?? this.#position ?? "0";
  }

  /** Whether every change up to this resourceVersion has been seen. */
  hasReached(version: string): boolean {
    return version === this.#position || isOlder(version, this.#position);
  }

  /** Takes in the reply to a write or a read, so that nobody acts on what came before it. */
  observe(object: T | undefined): void {
    if (!object) return;
    const { resourceVersion } = object.metadata;
    if (this.#position && !isOlder(this.#position, resourceVersion)) return;
    if (!isOlder(resourceVersion, this.#observed)) this.#observed = resourceVersion;
    this.#store(keyOf(object.metadata), this.#read(object));
  }

  /** Catches up by a consistent list, whatever the watch is doing. */
  refresh(): Promise<void> {
    return this.#list(this.#options.scope ?? {});
  }

  /** Lists from the API server's cache. That is quicker, but may be behind, so it is for showing and never for deciding. */
  glance(): Promise<void> {
    return this.#list({ ...this.#options.scope, resourceVersion: "0" });
  }

  async #list(scope: Scope, isRepeat = false): Promise<void> {
    const { resource, unreadable } = this.#options;
    const seenBefore = [this.#position, this.#observed];
    const listed = new Map<string, Update<T, V>>();
    const position = await this.#api.eachPage(resource, scope, (objects) => {
      for (const object of objects) {
        const key = keyOf(object.metadata);
        const version = object.metadata.resourceVersion;
        const isKnown = this.#versions.get(key) === version;
        const { value, failure }: Partial<Update<T, V>> = isKnown
          ? { value: this.#items.get(key) }
          : this.#read(object);
        // A large cluster's objects would not fit in memory, so only those that `unreadable` may need are kept.
        if (value !== undefined || failure)
          listed.set(key, { version, value, failure, object: this.#failed.has(key) ? object : undefined });
      }
    });
    // Only restoring etcd from a backup puts a list behind what was seen before it began.
    const isRestored = seenBefore.some((seen) => isOlder(position, seen));
    if (isRestored) this.#forgetVersions();
    else if (isOlder(position, this.#position)) return;
    this.#position = position;
    for (const known of [this.#failed, this.#items, this.#versions])
      for (const key of [...known.keys()]) if (!listed.has(key)) this.#store(key, { version: position });
    for (const [key, update] of listed) this.#store(key, update);
    // After a restore, a version that was taken for known may belong to another write.
    if (isRestored) this.#forgetVersions();
    if (!isRepeat && (isRestored || (unreadable && this.#failed.size > 0))) await this.#list(scope, true);
  }

  #forgetVersions(): void {
    this.#versions.clear();
    this.#failed.clear();
    this.#observed = undefined;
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
        // What failed may never change again, so each new watch begins with another try.
        if (this.#failed.size > 0 && !signal.aborted) await this.refresh();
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
    const from = { resourceVersion: this.#position ?? "0", timeoutSeconds: String(jittered(watchSeconds, 0.8, 1.2)) };
    const event = ({ type, object }: WatchEvent<T>): void => {
      const version = object.metadata.resourceVersion;
      if (this.hasReached(version)) return;
      this.#position = version;
      if (type !== "BOOKMARK")
        this.#store(keyOf(object.metadata), type === "DELETED" ? { version } : this.#read(object));
    };
    return this.#api.watch(resource, scope, from, { event }, signal);
  }

  #read(object: T): Update<T, V> {
    try {
      return { version: object.metadata.resourceVersion, value: this.#options.project(object), object };
    } catch (error) {
      return this.#standIn(object.metadata.resourceVersion, object, error);
    }
  }

  #standIn(version: string, object: T | undefined, error: unknown): Update<T, V> {
    try {
      if (object && this.#options.unreadable) return { version, value: this.#options.unreadable(object, error) };
    } catch {
      // The first error says more.
    }
    return { version, failure: plainText(messageOf(error)) || "no reason given" };
  }

  #store(key: string, { version, value, failure, object }: Update<T, V>): void {
    if (isOlder(version, this.#failed.get(key)?.version ?? this.#versions.get(key))) return;
    if (failure) {
      this.#failed.set(key, { version, failure });
      this.#options.wake();
      return;
    }
    const hasRecovered = this.#failed.delete(key);
    const [previous, previousVersion] = [this.#items.get(key), this.#versions.get(key)];
    // What is left out ahead of the watch keeps its version, or a lagging event would bring it back.
    put(this.#versions, key, value !== undefined || isOlder(this.#position, version) ? version : undefined);
    if (isDeepStrictEqual(previous, value)) {
      if (hasRecovered) this.#options.wake();
      return;
    }
    put(this.#items, key, value);
    try {
      this.#options.onChange?.(value, previous);
    } catch (error) {
      if (value !== undefined) {
        put(this.#items, key, previous);
        put(this.#versions, key, previousVersion);
      }
      this.#store(key, this.#standIn(version, object, error));
    }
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

function put<V>(map: Map<string, V>, key: string, value: V | undefined): void {
  if (value === undefined) map.delete(key);
  else map.set(key, value);
}
