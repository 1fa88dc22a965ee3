import { createHash } from "node:crypto";
import type { EventReason } from "../api/event-reasons.ts";
import { messageOf } from "../errors.ts";
import type { Runtime } from "../runtime.ts";
import { plainText } from "../text.ts";
import { iso } from "../time/clock.ts";
import type { Key } from "./objects.ts";
import { Events, type Resource } from "./resources.ts";
import { hasCode, unless } from "./transport.ts";

export interface Notice {
  resource: Resource;
  object: Key & { uid: string };
  type: "Normal" | "Warning";
  reason: EventReason;
  message: string;
  /** Notices with the same object, reason and occasion are one Event, whichever process sends them. */
  occasion: string;
}

const MAX_MESSAGE_LENGTH = 1000;
const REMEMBERED = 50_000;
/** One for each node of the largest cluster. Beyond it the oldest are dropped. */
export const MAX_QUEUED_EVENTS = 5_000;

export class Recorder {
  readonly #runtime: Runtime;
  readonly #component: string;
  readonly #sent = new Set<string>();
  readonly #queue: Notice[] = [];
  #isSending = false;
  #isDropping = false;

  constructor(runtime: Runtime, component: string) {
    this.#runtime = runtime;
    this.#component = component;
  }

  /** Events go one at a time in the background, so that they neither delay a turn nor flood the API server. */
  record(notice: Notice): void {
    const id = idOf(notice);
    if (this.#sent.has(id)) return;
    if (this.#sent.size >= REMEMBERED) this.#sent.clear();
    this.#sent.add(id);
    const { name, namespace, uid } = notice.object;
    const message = plainText(notice.message, MAX_MESSAGE_LENGTH);
    this.#queue.push({ ...notice, object: { name, namespace, uid }, message });
    if (this.#queue.length > MAX_QUEUED_EVENTS) this.#dropOldest();
    if (!this.#isSending) void this.#sendAll();
  }

  #dropOldest(): void {
    for (const dropped of this.#queue.splice(0, 1)) this.#sent.delete(idOf(dropped));
    if (!this.#isDropping) this.#runtime.log.warn("Events cannot be sent as fast as they come. Dropping the oldest");
    this.#isDropping = true;
  }

  async #sendAll(): Promise<void> {
    this.#isSending = true;
    for (let notice = this.#queue.shift(); notice; notice = this.#queue.shift()) {
      try {
        await sendEvent(this.#runtime, this.#component, notice);
      } catch (error) {
        // Whoever records it next has it sent again, unless it was refused.
        if (!hasCode(error, 400, 403, 404, 422)) this.#sent.delete(idOf(notice));
        this.#runtime.log.warn({ reason: notice.reason, error: messageOf(error) }, "Could not send an Event");
      }
    }
    this.#isSending = false;
    this.#isDropping = false;
  }
}

function idOf({ object, reason, occasion }: Notice): string {
  return `${object.uid}/${reason}/${occasion}`;
}

/** Sends one Event now, and fails if that does. */
export async function sendEvent(
  { api, clock }: Pick<Runtime, "api" | "clock">,
  component: string,
  notice: Notice,
): Promise<void> {
  const { resource, object, type, reason, message } = notice;
  const { name, namespace, uid } = object;
  const now = iso(clock.now());
  const digest = createHash("sha256").update(idOf(notice)).digest("hex").slice(0, 16);
  const event = {
    metadata: { name: `${name.slice(0, 200).replace(/[.-]+$/, "")}.${digest}`, namespace: namespace ?? "default" },
    involvedObject: { apiVersion: resource.apiVersion, kind: resource.kind, name, namespace, uid },
    type,
    reason,
    message: plainText(message, MAX_MESSAGE_LENGTH),
    source: { component },
    firstTimestamp: now,
    lastTimestamp: now,
    count: 1,
  };
  await unless(api.create(Events, event), 409);
}
