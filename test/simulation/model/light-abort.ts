type Listener = () => void;

class LightSignal {
  aborted = false;
  readonly listeners = new Set<Listener>();

  addEventListener(_type: "abort", listener: Listener, options?: { signal?: LightSignal }): void {
    this.listeners.add(listener);
    options?.signal?.addEventListener("abort", () => this.listeners.delete(listener));
  }

  removeEventListener(_type: "abort", listener: Listener): void {
    this.listeners.delete(listener);
  }

  setMaxListeners(): void {}
}

/** Node's own controller takes a sixth of a run, for features that Rota does not use. */
export class LightAbortController {
  readonly signal = new LightSignal();

  abort(): void {
    if (this.signal.aborted) return;
    this.signal.aborted = true;
    for (const listener of this.signal.listeners) listener();
  }
}
