import { addAbortListener, EventEmitter } from "node:events";
import type { Socket } from "node:net";
import type { Message, MessageBus } from "dbus-next";
import { messageOf, UserError } from "../../shared/errors.ts";
import { plainText } from "../../shared/text.ts";
import type { Clock } from "../../shared/time/clock.ts";
import { formatDuration, SECOND } from "../../shared/time/duration.ts";

const DEADLINE = 10 * SECOND;
const ERROR_PREFIX = "org.freedesktop.DBus.Error.";
/** The bus's own ways of saying that nobody is there, or that no reply came. */
const NOBODY_THERE = ["ServiceUnknown", "NameHasNoOwner"].map((name) => ERROR_PREFIX + name);
const NO_REPLY = ["NoReply", "Timeout", "TimedOut", "Disconnected"].map((name) => ERROR_PREFIX + name);
const DAEMON = {
  destination: "org.freedesktop.DBus",
  path: "/org/freedesktop/DBus",
  interface: "org.freedesktop.DBus",
};

export interface MethodCall {
  destination: string;
  path: string;
  interface: string;
  member: string;
  signature?: string;
  body?: unknown[];
}

export class BusError extends Error {
  /** Only an unanswered call may have had its effect. */
  readonly fate: "Undelivered" | "Rejected" | "Unanswered";
  readonly errorName: string | undefined;

  constructor(fate: BusError["fate"], message: string, errorName?: string) {
    super(plainText(message));
    this.fate = fate;
    this.errorName = errorName;
  }
}

interface Connection {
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
  #connection: Promise<Connection> | undefined;

  constructor(address: string, clock: Clock, signal: AbortSignal) {
    // Given no address, dbus-next would look for a bus in the environment. Other forms can start programs.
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

  /** Calls `cue` on every matching signal, and when the connection is lost. Subscribe before the first call. */
  subscribe(matchRules: string[], cue: () => void): void {
    this.#matchRules.push(...matchRules);
    this.#cues.on("cue", cue);
  }

  /** Resolves to the reply's values. Rejects only with a BusError. */
  async call(call: MethodCall): Promise<unknown[]> {
    this.#connection ??= this.#connect().catch((error) => {
      this.#connection = undefined;
      throw new BusError("Undelivered", `cannot connect to the bus: ${messageOf(error)}`);
    });
    return (await this.#connection).call(call);
  }

  async #connect(): Promise<Connection> {
    const { default: dbus } = await import("dbus-next");
    // "socket=" is dbus-next's name for a path that needs no native module.
    const bus = dbus.sessionBus({ busAddress: `unix:socket=${this.#socket}`, authMethods: ["EXTERNAL"] });
    const stream = streamOf(bus);
    const lost = new AbortController();
    const drop = (reason: unknown): void => {
      lost.abort(reason);
      stream.destroy();
    };
    const onShutdown = addAbortListener(this.#signal, () => drop("the agent is stopping"));
    bus.on("error", drop);
    onRefusedHello(bus, drop);
    stream.once("close", () => {
      onShutdown[Symbol.dispose]();
      drop("the bus closed the connection");
    });

    const call = async (method: MethodCall): Promise<unknown[]> => {
      const settled = new AbortController();
      const onLost = addAbortListener(lost.signal, () => settled.abort());
      try {
        const reply = await Promise.race([
          bus.call(new dbus.Message(method)),
          this.#clock.sleep(DEADLINE, settled.signal),
        ]);
        if (reply) return reply.body;
        // Starting afresh also frees what dbus-next keeps for a call that is never answered.
        drop(`no reply within ${formatDuration(DEADLINE)}`);
      } catch (error) {
        if (error instanceof dbus.DBusError) throw errorFromReply(error.type, error.text);
        drop(error);
      } finally {
        onLost[Symbol.dispose]();
        settled.abort();
      }
      throw new BusError("Unanswered", messageOf(lost.signal.reason));
    };

    try {
      // One round trip at least, so that a call on this connection is known to have reached a bus.
      await call({ ...DAEMON, member: "GetId" });
      for (const rule of this.#matchRules) await call({ ...DAEMON, member: "AddMatch", signature: "s", body: [rule] });
    } catch (error) {
      drop(error);
      throw error;
    }
    bus.on("message", ({ type }) => type === dbus.MessageType.SIGNAL && this.#cues.emit("cue"));
    addAbortListener(lost.signal, () => {
      this.#connection = undefined;
      this.#cues.emit("cue");
    });
    return { call };
  }
}

/** dbus-next neither reports a closed socket nor fails the calls that wait on it, so we watch the socket itself. */
function streamOf(bus: MessageBus): Socket {
  return (bus as MessageBus & { _connection: { stream: Socket } })._connection.stream;
}

/** dbus-next would pass the refusal to a promise that nobody can catch, which ends the process. */
function onRefusedHello(bus: MessageBus, drop: (reason: string) => void): void {
  bus.once("message", ({ errorName, body }: Message) => {
    if (!errorName) return;
    Object.assign(bus, { _methodReturnHandlers: {} });
    drop(`${errorName}: ${body[0]}`);
  });
}

function errorFromReply(name: string, text: string): BusError {
  return new BusError(fateOf(name), `${name}: ${text}`, name);
}

function fateOf(errorName: string): BusError["fate"] {
  if (NOBODY_THERE.includes(errorName)) return "Undelivered";
  return NO_REPLY.includes(errorName) ? "Unanswered" : "Rejected";
}
