/** A Map that forgets its oldest entry when it is full, for keys that other people choose. */
export class BoundedCache<Value> extends Map<string, Value> {
  readonly #capacity: number;

  constructor(capacity: number) {
    super();
    this.#capacity = capacity;
  }

  override set(key: string, value: Value): this {
    this.delete(key);
    const [oldest] = this.keys();
    if (oldest !== undefined && this.size >= this.#capacity) this.delete(oldest);
    return super.set(key, value);
  }
}
