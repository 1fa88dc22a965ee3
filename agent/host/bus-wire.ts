import type { Socket } from "node:net";
import { createConnection, messageType, type RawMessage } from "@homebridge/dbus-native";

export interface MethodCall {
  destination: string;
  path: string;
  interface: string;
  member: string;
  signature?: string;
  body?: unknown[];
}

export interface BusSignal {
  /** The unique name of its connection, which the bus vouches for. */
  sender?: string;
  member?: string;
  values: unknown[];
}

interface Reply {
  errorName?: string;
  /** A variant is `{ signature, value }`, a dictionary an object, a struct a list, and a 64-bit integer a bigint. */
  values: unknown[];
}

/** One complete type, such as `a{sv}`, in the form that the library gives for a variant. */
interface Type {
  type: string;
  child: Type[];
}

/** The library's declarations leave out this part of what its README describes. */
declare module "@homebridge/dbus-native" {
  interface RawMessage extends Partial<MethodCall> {
    type: number;
    serial: number;
    replySerial?: number;
    sender?: string;
    errorName?: string;
  }
  interface BusConnection {
    message(message: RawMessage): void;
  }
  const messageType: Record<"methodCall" | "error" | "signal", number>;
  function createConnection(options: { socket: string; authMethods: string[]; ReturnLongjs: boolean }): BusConnection;
}

const UNKNOWN_METHOD = "org.freedesktop.DBus.Error.UnknownMethod";
const CLOSERS: Record<string, string> = { "(": ")", "{": "}" };

interface Wire {
  stream: Socket;
  /** Never settles if the connection is lost. */
  call(method: MethodCall): Promise<Reply>;
  onSignal(listener: (signal: BusSignal) => void): void;
}

/** The library only encodes and decodes. The first call has to be `Hello`. */
export function openWire(socket: string, onError: (error: unknown) => void): Wire {
  const connection = createConnection({ socket, authMethods: ["EXTERNAL"], ReturnLongjs: true });
  const waiting = new Map<number | undefined, (reply: RawMessage) => void>();
  let serial = 0;
  connection.on("error", onError).on("message", (message: RawMessage) => {
    if (message.type === messageType.methodCall) {
      const refusal = { errorName: UNKNOWN_METHOD, destination: message.sender, replySerial: message.serial };
      connection.message({ ...refusal, type: messageType.error, serial: ++serial });
    } else if (message.type !== messageType.signal) {
      waiting.get(message.replySerial)?.(message);
      waiting.delete(message.replySerial);
    }
  });
  return {
    stream: connection.stream,
    call: (method) =>
      new Promise<RawMessage>((resolve) => {
        waiting.set(++serial, resolve);
        connection.message({ ...method, type: messageType.methodCall, serial });
      }).then(replyOf),
    onSignal: (listener) =>
      connection.on("message", (message: RawMessage) => {
        const { type, sender, member } = message;
        if (type === messageType.signal) listener({ sender, member, values: replyOf(message).values });
      }),
  };
}

function replyOf({ errorName, signature = "", body = [] }: RawMessage): Reply {
  return { errorName, values: typesIn([...signature]).map((type, index) => plainValue(type, body[index])) };
}

/** Takes types off the front of a signature, up to its end or a closing bracket. */
function typesIn(rest: string[], closer?: string): Type[] {
  const next = (): Type => {
    const type = rest.shift() ?? "";
    return { type, child: type === "a" ? [next()] : type in CLOSERS ? typesIn(rest, CLOSERS[type]) : [] };
  };
  const types: Type[] = [];
  while (rest.length > 0 && rest[0] !== closer) types.push(next());
  rest.shift();
  return types;
}

function signatureOf({ type, child }: Type): string {
  return `${type}${child.map(signatureOf).join("")}${CLOSERS[type] ?? ""}`;
}

function plainValue({ type, child }: Type, raw: unknown): unknown {
  if (type === "x" || type === "t") return BigInt(String(raw));
  if (!Array.isArray(raw)) return raw;
  if (type === "v") {
    const [[inner], [value]] = raw as [[Type], [unknown]];
    return { signature: signatureOf(inner), value: plainValue(inner, value) };
  }
  const values = raw.map((item, index) => plainValue(child[type === "a" ? 0 : index] as Type, item));
  return type === "a" && child[0]?.type === "{" ? Object.fromEntries(values as [string, unknown][]) : values;
}
