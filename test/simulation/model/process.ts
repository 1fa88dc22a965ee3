import { setMaxListeners } from "node:events";
import { Api } from "../../../shared/kube/api.ts";
import type { KubeObject } from "../../../shared/kube/objects.ts";
import {
  type Request,
  type Transport,
  UnreachableError,
  type WatchEvent,
  type WatchListener,
} from "../../../shared/kube/transport.ts";
import type { Logger } from "../../../shared/log.ts";
import type { Runtime } from "../../../shared/runtime.ts";
import type { Clock } from "../../../shared/time/clock.ts";
import { type ApiServer, LONGEST_RETRY, refusal } from "./api-server.ts";
import { selects } from "./selectors.ts";
import type { Actor, Change, Plural, Store } from "./store.ts";
import { EPOCH, type Timeline } from "./timeline.ts";

export const NAMESPACE = "rota-system";
/** As in the real transport. */
const WATCH_GRACE = 10_000;

export interface Surroundings {
  timeline: Timeline;
  store: Store;
  server: ApiServer;
}

/** What befalls one write. An `overtaken` one lands just before its sender's next write of that kind, at the latest. */
export interface Mishap {
  fate: "refused" | "unanswered" | "late" | "overtaken";
  plural?: Plural;
  delay: number;
}

/** The place where a process runs. Its troubles outlast a restart. Each is the true time at which it ends. */
export class Site {
  skew = 0;
  /** If set, watch events are held back this long and arrive together. */
  batching = 0;
  offlineUntil = 0;
  slowUntil = 0;
  readonly laggingUntil = new Map<string, number>();
  mishaps: Mishap[] = [];
  /** The end of the latest of them, or of any other trouble but a wrong clock. */
  troubledUntil = Number.NEGATIVE_INFINITY;

  troubleUntil(time: number): number {
    this.troubledUntil = Math.max(this.troubledUntil, time);
    return time;
  }
}

/** One life of an agent or a coordinator, as its clock and its connection to the API server. */
export class Process implements Transport, Clock {
  readonly actor: Actor;
  readonly runtime: Runtime;
  /** Never aborts: a killed process gets no chance to tidy up. */
  readonly signal = new AbortController().signal;
  readonly #world: Surroundings;
  readonly #site: Site;
  readonly #watches = new Set<(error?: Error) => void>();
  readonly #stragglers = new Map<string | undefined, () => void>();
  readonly #batch: (() => void)[] = [];
  #isAlive = true;
  #frozenUntil = 0;

  constructor(world: Surroundings, site: Site, actor: Actor) {
    this.#world = world;
    this.#site = site;
    this.actor = actor;
    setMaxListeners(0, this.signal);
    const { timeline } = world;
    const quiet = () => {};
    const warn = (fields: unknown, text = "") => timeline.note(actor.name, `logs ${text} ${JSON.stringify(fields)}`);
    const log = { debug: quiet, info: quiet, warn: timeline.trace ? warn : quiet, error: warn } as unknown as Logger;
    this.runtime = { api: new Api(this), clock: this, log, namespace: NAMESPACE };
  }

  /** Nothing has come between it and the API server for so long that it is not backing off either. */
  get isSound(): boolean {
    return this.#world.timeline.now > this.#site.troubledUntil + LONGEST_RETRY;
  }

  kill(): void {
    this.#isAlive = false;
    this.dropWatches();
  }

  freeze(duration: number): void {
    this.#frozenUntil = Math.max(this.#frozenUntil, this.#site.troubleUntil(this.#world.timeline.now + duration));
  }

  dropWatches(error?: Error): void {
    const { now } = this.#world.timeline;
    // A cache goes on with its back-off if it fails again soon after it has caught up, to spare the API server.
    if (this.#isAlive && now <= this.#site.troubledUntil + 2 * LONGEST_RETRY) this.#site.troubleUntil(now);
    for (const end of this.#watches) end(error);
  }

  /** Everything reaches the process through this: nothing once it is dead, and nothing while it is frozen. */
  after(delay: number, action: () => void) {
    const { timeline } = this.#world;
    return timeline.after(delay, () => {
      if (timeline.now < this.#frozenUntil) this.after(this.#frozenUntil - timeline.now, action);
      else if (this.#isAlive) action();
    });
  }

  now(): number {
    return EPOCH + this.#world.timeline.wall + this.#site.skew;
  }

  monotonic(): number {
    return this.#world.timeline.now;
  }

  sleep(duration: number, signal: AbortSignal): Promise<void> {
    if (signal.aborted) return Promise.resolve();
    return new Promise((resolve) => {
      const end = () => {
        if (timer) timer.action = undefined;
        signal.removeEventListener("abort", end);
        resolve();
      };
      const timer = duration === Number.POSITIVE_INFINITY ? undefined : this.after(Math.max(1, duration || 0), end);
      signal.addEventListener("abort", end);
    });
  }

  send(request: Request): Promise<unknown> {
    // No guarantee rests on Events, and they would only use up the mishaps.
    if (request.plural === "events" && request.method !== "GET") return Promise.resolve({});
    const { timeline, server } = this.#world;
    const mishap = this.#mishapFor(request);
    return new Promise((resolve, reject) => {
      const reply = (answer: unknown) =>
        this.after(this.#latency(), () => (answer instanceof Error ? reject(answer) : resolve(answer)));
      timeline.after(this.#latency(), () => {
        if (timeline.now < this.#site.offlineUntil) return reply(new UnreachableError("no route"));
        if (request.method !== "GET") this.#stragglers.get(request.plural)?.();
        if (!mishap) return reply(server.serve(request, this.actor));
        timeline.note(this.actor.name, `${request.method} ${request.plural}/${request.name ?? ""} is ${mishap.fate}`);
        this.#site.troubleUntil(timeline.now);
        if (mishap.fate === "refused") return reply(refusal(500, "etcd is unwell"));
        if (mishap.fate === "unanswered") server.serve(request, this.actor);
        else this.#landLater(request, mishap);
        return reply(new UnreachableError("connection reset"));
      });
    });
  }

  /** In order within one watch, and in any order between two. */
  watch(request: Request, listener: WatchListener, signal: AbortSignal): Promise<void> {
    if (signal.aborted) return Promise.resolve();
    const { timeline, store } = this.#world;
    const plural = request.plural as Plural;
    const from = Number(request.query?.resourceVersion);
    const isSelected = selects(request);
    return new Promise((resolve, reject) => {
      const queue: WatchEvent[] = [];
      const flush = () => {
        const lag = (this.#site.laggingUntil.get(plural) ?? 0) - timeline.now;
        if (lag > 0) this.after(lag, flush);
        else for (const event of queue.splice(0)) listener.event(event);
      };
      const enqueue = ({ before, after, version }: Change) => {
        const [was, is] = [isSelected(before), isSelected(after)];
        if (!was && !is) return;
        const object = is ? (after as KubeObject) : atVersion(before as KubeObject, version);
        if (queue.push({ type: is ? (was ? "MODIFIED" : "ADDED") : "DELETED", object }) === 1) this.#deliver(flush);
      };
      const stop = store.onChange(plural, enqueue);
      const end = (error?: Error) => {
        if (!this.#watches.delete(end)) return;
        stop();
        queue.length = 0;
        signal.removeEventListener("abort", abort);
        this.after(1, () => (error ? reject(error) : resolve()));
      };
      const abort = () => end();
      this.#watches.add(end);
      signal.addEventListener("abort", abort);
      if (timeline.now < this.#site.offlineUntil) return end(new UnreachableError("no route"));
      if (from < store.compactedAt) return end(refusal(410, "too old resource version"));
      for (const change of store.changesSince(plural, from)) enqueue(change);
      this.after(Number(request.query?.timeoutSeconds) * 1000, () => {
        if (!this.#watches.has(end)) return;
        if (queue.length > 0 && timeline.now < (this.#site.laggingUntil.get(plural) ?? 0))
          return void this.after(WATCH_GRACE, () => end(new UnreachableError("the watch hung")));
        for (const event of queue.splice(0)) listener.event(event);
        listener.event({ type: "BOOKMARK", object: atVersion({} as KubeObject, store.version) });
        end();
      });
    });
  }

  #deliver(flush: () => void): void {
    if (this.#site.batching === 0) this.after(this.#latency(), flush);
    else if (this.#batch.push(flush) === 1) {
      this.after(this.#site.batching, () => {
        for (const each of this.#batch.splice(0)) each();
      });
    }
  }

  #mishapFor({ method, plural, name }: Request): Mishap | undefined {
    if (method === "GET" || name === "rota-coordinator") return undefined;
    const index = this.#site.mishaps.findIndex((mishap) => (mishap.plural ?? plural) === plural);
    return index < 0 ? undefined : this.#site.mishaps.splice(index, 1)[0];
  }

  #landLater(request: Request, { fate, delay }: Mishap): void {
    const { timeline, server } = this.#world;
    const land = () => {
      timer.action = undefined;
      if (this.#stragglers.get(request.plural) === land) this.#stragglers.delete(request.plural);
      timeline.note(this.actor.name, `${request.method} ${request.plural}/${request.name ?? ""} arrives after all`);
      server.serve(request, { ...this.actor, isLate: true });
    };
    const timer = timeline.after(delay, land);
    if (fate === "overtaken") this.#stragglers.set(request.plural, land);
  }

  #latency(): number {
    const { timeline } = this.#world;
    return timeline.between(1, timeline.now < this.#site.slowUntil ? 1_500 : 6);
  }
}

function atVersion(object: KubeObject, version: number): KubeObject {
  return { ...object, metadata: { ...object.metadata, resourceVersion: String(version) } };
}
