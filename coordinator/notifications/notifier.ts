import { isSameJson } from "../../shared/json.ts";
import { childOf } from "../../shared/time/alarm.ts";
import { codeOf } from "../remote/calls.ts";
import { exchange } from "../remote/exchange.ts";
import type { Round, Task, Term } from "../round.ts";
import { type News, NewsDesk } from "./news.ts";
import type { Outbox, OutboxStore } from "./outbox.ts";
import type { Sink } from "./sinks.ts";

type Surroundings = Pick<Term, "clock" | "failures" | "log" | "signal">;
type Count = (sink: string, result: "sent" | "dropped") => void;

const RETRY_DELAYS = [1_000, 4_000, 15_000, 60_000];
const REQUEST_TIMEOUT = 10_000;
export const MOST_QUEUED = 100;

/** One for each sink, so that a dead one does not hold up the other. */
export function notifiers(
  term: Surroundings,
  sinks: readonly Sink[],
  count: Count,
  storeOf: (sink: string) => OutboxStore,
): Task[] {
  return sinks.map((sink) => new Notifier(term, sink, count, storeOf(sink.name)));
}

/** Sends news in order, in the background. What is unsent when the term ends, the next leader sends. */
class Notifier implements Task {
  readonly name: string;
  readonly pause = 200;
  readonly #term: Surroundings;
  readonly #sink: Sink;
  readonly #count: Count;
  readonly #store: OutboxStore;
  readonly #termStart: number;
  readonly #queue: News[] = [];
  #desk?: NewsDesk;
  /** It stays in the outbox until its answer has come. */
  #sending?: News;
  #saved?: Outbox;
  #saving: Promise<unknown> = Promise.resolve();

  constructor(term: Surroundings, sink: Sink, count: Count, store: OutboxStore) {
    this.name = `${sink.name} notifications`;
    this.#term = term;
    this.#sink = sink;
    this.#count = count;
    this.#store = store;
    this.#termStart = term.clock.now();
  }

  async run(round: Round): Promise<undefined> {
    if (!this.#desk) {
      this.#saved = await this.#store.load();
      this.#queue.push(...(this.#saved?.queue ?? []));
      this.#desk = new NewsDesk(this.#termStart, this.#saved?.told);
    }
    this.#queue.push(...this.#desk.take(round));
    for (const news of this.#queue.splice(0, this.#queue.length - MOST_QUEUED)) this.#drop(news, "too many are queued");
    // Not after the save: a repeat is allowed, and news of a failing API server should not wait for it.
    if (!this.#sending) void this.#sendAll();
    await this.#save();
    return undefined;
  }

  /** One at a time, each of the outbox as it is by then. A failure is tried again with the next round. */
  #save(): Promise<unknown> {
    const { failures } = this.#term;
    const job = { what: `store its ${this.name} for the next leader` };
    const save = async (): Promise<void> => {
      const told = this.#desk?.told;
      const outbox = told && { told, queue: [...(this.#sending ? [this.#sending] : []), ...this.#queue] };
      if (!outbox || isSameJson(outbox, this.#saved)) return;
      await this.#store.save(outbox);
      this.#saved = outbox;
    };
    this.#saving = this.#saving.then(() => failures.attempt(job, save)).catch((error) => failures.note(job, error));
    return this.#saving;
  }

  async #sendAll(): Promise<void> {
    for (this.#sending = this.#queue.shift(); this.#sending; this.#sending = this.#queue.shift()) {
      if (!(await this.#send(this.#sending))) return;
      void this.#save();
    }
  }

  /** Resolves to false if the term ended before it was sent or given up. */
  async #send(news: News): Promise<boolean> {
    const { clock, signal } = this.#term;
    let answer = await this.#post(news);
    for (const delay of RETRY_DELAYS) {
      if (!mayPass(answer) || signal.aborted) break;
      await clock.sleep(delay, signal);
      answer = await this.#post(news);
    }
    if (typeof answer === "number" && answer < 300) this.#count(this.#sink.name, "sent");
    else if (signal.aborted) return false;
    else this.#drop(news, typeof answer === "number" ? `HTTP ${answer}` : answer);
    return true;
  }

  /** Resolves to the status, or to an error's code. An error's message, or the reply's body, may quote the URL. */
  async #post(news: News): Promise<number | string> {
    const { url, headers, format } = this.#sink;
    const request = childOf(this.#term.signal);
    const timer = setTimeout(() => request.abort(), REQUEST_TIMEOUT);
    try {
      const response = await exchange(url, { method: "POST", headers, body: format(news), signal: request.signal });
      return response.statusCode ?? "no answer";
    } catch (error) {
      return codeOf(error);
    } finally {
      clearTimeout(timer);
      request.abort();
    }
  }

  #drop({ event }: News, why: string): void {
    this.#term.log.warn({ sink: this.#sink.name, event, why }, "Dropped a notification");
    this.#count(this.#sink.name, "dropped");
  }
}

function mayPass(answer: number | string): boolean {
  return typeof answer === "string" || answer === 408 || answer === 429 || answer >= 500;
}
