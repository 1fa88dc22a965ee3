import { addAbortListener, EventEmitter } from "node:events";
import { messageOf, UserError } from "../../shared/errors.ts";
import { plainText } from "../../shared/text.ts";
import type { Clock } from "../../shared/time/clock.ts";
import { formatDuration, SECOND } from "../../shared/time/duration.ts";
import type { BusSignal, MethodCall } from "./bus-wire.ts";

const DEADLINE = 10 * SECOND;
const ERROR_PREFIX = "org.freedesktop.DBus.Error.";
/** The bus's own ways of saying that nobody is there, or that no reply came. */
const NOBODY_THERE = ["ServiceUnknown", "NameHasNoOwner"].map((name) => ERROR_PREFIX + name);
const NO_REPLY = ["NoReply", "Timeout", "TimedOut", "Disconnected"].map((name) => ERROR_PREFIX + name);
/** systemd keeps listening on the socket while the bus restarts, so a refusal means that there is none. */
const NO_LISTENER = ["ENOENT", "ECONNREFUSED"];
/** The bus itself. */
export const DAEMON = {
  destination: "org.freedesktop.DBus",
  path: "/org/freedesktop/DBus",
  interface: "org.freedesktop.DBus",
};

export const PROPERTIES = "org.freedesktop.DBus.Properties";

export type { BusSignal, MethodCall };

export class BusError extends Error {
  /** Only an unanswered call may have had its effect. */
  readonly fate: "Undelivered" | "Rejected" | "Unanswered";
  readonly errorName: string | undefined;

  constructor(fate: BusError["fate"], message: string, errorName?: string, cause?: unknown) {
    super(plainText(message), { cause });
    this.fate = fate;
    this.errorName = errorName;
  }

  /** The machine has no bus, or no such service. A bus that hangs or is restarting shows neither. */
  get isNobodyThere(): boolean {
    const { cause, errorName = "" } = this;
    if (cause instanceof BusError) return cause.isNobodyThere;
    const { code = "" } = (cause ?? {}) as NodeJS.ErrnoException;
    return NOBODY_THERE.includes(errorName) || NO_LISTENER.includes(code);
  }
}

interface BusSession {
  call(call: MethodCall): Promise<unknown[]>;
}

/**
 * The host's system bus. Each call connects first if need be, so nothing here needs to know that the bus restarted.
 * Calls are built by hand, because Flatcar's bus policy may refuse introspection.
 */
export class HostBus {
  readonly #socket: string;
  readonly #clock: Clock;
  readonly #signal: AbortSignal;
  readonly #matchRules: string[] = [];
  readonly #cues = new EventEmitter();
  #connection: Promise<BusSession> | undefined;

  constructor(address: string, clock: Clock, signal: AbortSignal) {
    // Only the socket that is named: never a bus from the environment, or an address that starts a program.
    const socket = /^unix:path=([^,;:=]+)(,guid=\w+)?$/.exec(address)?.[1];
    if (!socket) {
      throw new UserError(
        `--dbus-address: "${plainText(address)}" is not a socket's address. Write one such as unix:path=/host/run/dbus/system_bus_socket.`,
      );
    }
    this.#socket = socket;
    this.#clock = clock;
    this.#signal = signal;
  }

  /** Calls `cue` with every matching signal, and with none if the connection is lost. Subscribe before the first call. */
  subscribe(matchRules: string[], cue: (signal?: BusSignal) => void): void {
    this.#matchRules.push(...matchRules);
    this.#cues.on("cue", cue);
  }

  /** Resolves to the reply's values, in the forms that `bus-wire.ts` gives. Rejects only with a BusError. */
  async call(call: MethodCall): Promise<unknown[]> {
    this.#connection ??= this.#connect().catch((error) => {
      this.#connection = undefined;
      throw new BusError("Undelivered", `cannot connect to the bus: ${messageOf(error)}`, undefined, error);
    });
    return (await this.#connection).call(call);
  }

  async #connect(): Promise<BusSession> {
    const { openWire } = await import("./bus-wire.ts");
    const lost = new AbortController();
    const drop = (reason: unknown): void => {
      lost.abort(reason);
      wire.stream.destroy();
    };
    const onShutdown = addAbortListener(this.#signal, () => drop("the agent is stopping"));
    const wire = openWire(this.#socket, drop);
    wire.stream.once("close", () => {
      onShutdown[Symbol.dispose]();
      drop("the bus closed the connection");
    });

    const call = async (method: MethodCall): Promise<unknown[]> => {
      const settled = new AbortController();
      const onLost = addAbortListener(lost.signal, () => settled.abort());
      const reply = await Promise.race([wire.call(method).catch(drop), this.#clock.sleep(DEADLINE, settled.signal)]);
      onLost[Symbol.dispose]();
      settled.abort();
      if (reply?.errorName) throw errorFromReply(reply.errorName, String(reply.values[0] ?? ""));
      if (reply) return reply.values;
      // Starting afresh also frees what is kept for a call that is never answered.
      drop(`no reply within ${formatDuration(DEADLINE)}`);
      throw new BusError("Unanswered", messageOf(lost.signal.reason), undefined, lost.signal.reason);
    };

    try {
      await call({ ...DAEMON, member: "Hello" });
      for (const rule of this.#matchRules) await call({ ...DAEMON, member: "AddMatch", signature: "s", body: [rule] });
    } catch (error) {
      drop(error);
      throw error;
    }
    wire.onSignal((signal) => this.#cues.emit("cue", signal));
    addAbortListener(lost.signal, () => {
      this.#connection = undefined;
      this.#cues.emit("cue");
    });
    return { call };
  }
}

export async function readProperty(
  bus: HostBus,
  object: Pick<MethodCall, "destination" | "path" | "interface">,
  name: string,
): Promise<unknown> {
  const get = { interface: PROPERTIES, member: "Get", signature: "ss", body: [object.interface, name] };
  const [variant] = await bus.call({ ...object, ...get });
  return (variant as { value: unknown }).value;
}

function errorFromReply(name: string, text: string): BusError {
  return new BusError(fateOf(name), `${name}: ${text}`, name);
}

function fateOf(errorName: string): BusError["fate"] {
  if (NOBODY_THERE.includes(errorName)) return "Undelivered";
  return NO_REPLY.includes(errorName) ? "Unanswered" : "Rejected";
}
