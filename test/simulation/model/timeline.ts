/** Noon UTC. Scenarios place their windows relative to it. */
export const EPOCH = Date.parse("2030-06-03T12:00:00Z");

interface Entry {
  at: number;
  order: number;
  action?: () => void;
}

/** Virtual time, chance and the trace: all that makes one run differ from another, and all from one seed. */
export class Timeline {
  /** True milliseconds since the run began. */
  now = 0;
  /** How far every clock in the cluster has been stepped. */
  clockStep = 0;
  steps = 0;
  /** Unset unless the run is being explained. */
  readonly trace?: string[];
  readonly #heap: Entry[] = [];
  #order = 0;
  #state: number;

  constructor(seed: number, traced: boolean) {
    this.#state = seed;
    if (traced) this.trace = [];
    // Rota jitters its retries. A process plays one run at a time, so that can come from the seed too.
    Math.random = () => this.between(0, 999) / 1000;
  }

  get wall(): number {
    return this.now + this.clockStep;
  }

  /** A whole number from `least` to `most`, by a linear congruential generator. */
  between(least: number, most: number): number {
    this.#state = (Math.imul(this.#state, 1664525) + 1013904223) >>> 0;
    return least + Math.floor((this.#state / 2 ** 32) * (most - least + 1));
  }

  note(who: string, what: string): void {
    this.trace?.push(`${(this.now / 1000).toFixed(3).padStart(9)}  ${who.padEnd(13)} ${what}`);
  }

  /** Clearing the entry's `action` cancels it. */
  after(delay: number, action: () => void): Entry {
    const entry = { at: this.now + delay, order: this.#order++, action };
    let index = this.#heap.length;
    for (let parent = (index - 1) >> 1; index > 0 && isBefore(entry, this.#heap[parent]); parent = (index - 1) >> 1) {
      this.#heap[index] = this.#heap[parent] as Entry;
      index = parent;
    }
    this.#heap[index] = entry;
    return entry;
  }

  /** Runs the earliest action, and resolves once everything that it woke is waiting again. */
  step(): Promise<void> {
    let entry = this.#pop();
    while (!entry.action) entry = this.#pop();
    this.now = entry.at;
    this.steps++;
    entry.action();
    // A tick that is queued from a promise job runs only when no such job is left.
    return new Promise((resolve) => process.nextTick(resolve));
  }

  #pop(): Entry {
    const heap = this.#heap;
    const first = heap[0] as Entry;
    const last = heap.pop() as Entry;
    if (heap.length === 0) return first;
    for (let index = 0; ; ) {
      const left = 2 * index + 1;
      const child = isBefore(heap[left + 1], heap[left]) ? left + 1 : left;
      const sinks = isBefore(heap[child], last);
      heap[index] = sinks ? (heap[child] as Entry) : last;
      if (!sinks) return first;
      index = child;
    }
  }
}

function isBefore(a: Entry | undefined, b: Entry | undefined): boolean {
  return a !== undefined && b !== undefined && (a.at < b.at || (a.at === b.at && a.order < b.order));
}

/** Kubernetes keeps whole seconds. */
export function timestamp(time: number): string {
  return `${new Date(EPOCH + time).toISOString().slice(0, 19)}Z`;
}
