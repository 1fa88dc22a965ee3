import { childOf } from "../../shared/time/alarm.ts";
import type { Round, Task, Term } from "../round.ts";
import { type News, NewsDesk } from "./news.ts";
import type { Sink } from "./sinks.ts";

type Surroundings = Pick<Term, "clock" | "log" | "signal">;
type Count = (sink: string, result: "sent" | "dropped") => void;

const RETRY_DELAYS = [1_000, 4_000, 15_000, 60_000];
const REQUEST_TIMEOUT = 10_000;
export const MOST_QUEUED = 100;

/** One for each sink, so that a dead one does not hold up the other. */
export function notifiers(term: Surroundings, sinks: readonly Sink[], count: Count): Task[] {
  return sinks.map((sink) => new Notifier(term, sink, count));
}

/** Sends news in order, in the background. */
class Notifier implements Task {
  readonly name: string;
  readonly pause = 200;
  readonly #term: Surroundings;
  readonly #sink: Sink;
  readonly #count: Count;
  readonly #desk: NewsDesk;
  readonly #queue: News[] = [];
  #isSending = false;

  constructor(term: Surroundings, sink: Sink, count: Count) {
    this.name = `${sink.name} notifications`;
    this.#term = term;
    this.#sink = sink;
    this.#count = count;
    this.#desk = new NewsDesk(term.clock.now());
  }

  async run(round: Round): Promise<undefined> {
    this.#queue.push(...this.#desk.take(round));
    for (const news of this.#queue.splice(0, this.#queue.length - MOST_QUEUED)) this.#drop(news, "too many are queued");
    if (!this.#isSending) void this.#sendAll();
    return undefined;
  }

  async #sendAll(): Promise<void> {
    this.#isSending = true;
    for (let news = this.#queue.shift(); news; news = this.#queue.shift()) await this.#send(news);
    this.#isSending = false;
  }

  async #send(news: News): Promise<void> {
    const { clock, signal } = this.#term;
    let answer = await this.#post(news);
    for (const delay of RETRY_DELAYS) {
      if (!mayPass(answer) || signal.aborted) break;
      await clock.sleep(delay, signal);
      answer = await this.#post(news);
    }
    if (typeof answer === "number" && answer < 300) this.#count(this.#sink.name, "sent");
    else this.#drop(news, typeof answer === "number" ? `HTTP ${answer}` : answer);
  }

  /** Resolves to the status, or to an error's code. An error's message, or the reply's body, may quote the URL. */
  async #post(news: News): Promise<number | string> {
    const { url, headers, format } = this.#sink;
    const request = childOf(this.#term.signal);
    const timer = setTimeout(() => request.abort(), REQUEST_TIMEOUT);
    try {
      const body = JSON.stringify(format(news));
      return (await fetch(url, { method: "POST", headers, body, redirect: "manual", signal: request.signal })).status;
    } catch (error) {
      return (error as { cause?: { code?: string } }).cause?.code ?? "no answer";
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
