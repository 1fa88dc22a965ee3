import { createHmac } from "node:crypto";
import { addAbortListener, once } from "node:events";
import { createServer, type IncomingMessage } from "node:http";
import { isIPv4 } from "node:net";
import * as z from "zod";
import { messageOf, UserError } from "../../shared/errors.ts";
import { parseJson } from "../../shared/json.ts";
import type { Logger } from "../../shared/log.ts";
import { plainText } from "../../shared/text.ts";
import { SECOND } from "../../shared/time/duration.ts";
import { readHostFile } from "./files.ts";
import type { AskToReboot } from "./host.ts";

const ZINCATI_APP_ID = "de35106b6ec24688b63afddaa156679b";
const MAX_BODY_BYTES = 4096;
const RECEIVE_TIMEOUT = 10 * SECOND;
const PRE_REBOOT = "/v1/pre-reboot";
const STEADY_STATE = "/v1/steady-state";
const Body = z.object({
  client_params: z.object({ id: z.string().min(1), group: z.string().regex(/^[a-zA-Z0-9.-]+$/) }),
});

interface FleetLockOptions {
  listen: { host: string; port: number };
  hostRoot: string;
  ask: AskToReboot;
  log: Logger;
  signal: AbortSignal;
}

/** Zincati takes any 2xx for a yes, so nothing but a yes may have one. */
type Reply = { status: 200 } | { status: 400 | 403 | 404 | 405 | 413 | 423 | 500; kind: string; value: string };

/** Serves FleetLock to this machine's Zincati until the signal aborts. Resolves once it is listening. */
export async function serveFleetLock({ listen, hostRoot, ask, log, signal }: FleetLockOptions): Promise<void> {
  const host = loopbackAddress(listen.host);
  const ownId = zincatiId(await readMachineId(hostRoot));

  const server = createServer({ requestTimeout: RECEIVE_TIMEOUT }, async (request, response) => {
    const { status, ...body } = await answer(request, ownId, ask).catch(
      (error): Reply => ({ status: 500, kind: "internal_error", value: plainText(messageOf(error)) || "No answer." }),
    );
    log.info({ path: plainText(request.url ?? "", 60), status, ...body }, "Answered a FleetLock call");
    response.writeHead(status, { "content-type": "application/json", connection: "close" }).end(JSON.stringify(body));
  });
  try {
    await once(server.listen(listen.port, host), "listening");
  } catch (cause) {
    throw new UserError(`--fleetlock-listen: ${messageOf(cause)}. Choose a free port, and tell Zincati.`, { cause });
  }
  server.on("error", (error) => log.error({ error: error.message }, "The FleetLock server failed to accept a call"));
  addAbortListener(signal, () => server.close().closeAllConnections());
}

/** The id that Zincati derives from a machine id, by systemd's scheme for application-specific ids. */
export function zincatiId(machineId: string): string {
  const hash = createHmac("sha256", Buffer.from(machineId, "hex")).update(ZINCATI_APP_ID, "hex").digest();
  // The version and variant bits of a random UUID.
  hash.writeUInt8((hash.readUInt8(6) & 0x0f) | 0x40, 6);
  hash.writeUInt8((hash.readUInt8(8) & 0x3f) | 0x80, 8);
  return hash.toString("hex", 0, 16);
}

async function answer(request: IncomingMessage, ownId: string, ask: AskToReboot): Promise<Reply> {
  if (request.url !== PRE_REBOOT && request.url !== STEADY_STATE) {
    return { status: 404, kind: "not_found", value: "No such path. Give fleet_lock.base_url no path of its own." };
  }
  if (request.method !== "POST") return { status: 405, kind: "method_not_allowed", value: "Use POST." };
  if (request.headers["fleet-lock-protocol"] !== "true") {
    return { status: 400, kind: "missing_header", value: "Send the header fleet-lock-protocol: true." };
  }
  const body = await readBody(request);
  if (body === undefined)
    return { status: 413, kind: "body_too_large", value: `Send at most ${MAX_BODY_BYTES} bytes.` };
  const id = clientIdIn(body);
  if (id === undefined) {
    return { status: 400, kind: "decode_error", value: 'Send {"client_params": {"id": "...", "group": "..."}}.' };
  }
  if (id !== ownId) {
    const value = "This agent serves only its own machine. Remove identity.node_uuid from Zincati's configuration.";
    return { status: 403, kind: "unknown_id", value };
  }
  // Zincati sends this at every start and looks for no update until it succeeds. It proves nothing about a reboot.
  if (request.url === STEADY_STATE) return { status: 200 };
  const answer = await ask();
  return answer.granted ? { status: 200 } : { status: 423, kind: answer.kind, value: answer.reason };
}

/** Undefined if it is too long. The rest is read and dropped, because a reset would lose the caller our reply. */
async function readBody(request: IncomingMessage): Promise<string | undefined> {
  const chunks: Buffer[] = [];
  let length = 0;
  for await (const chunk of request as AsyncIterable<Buffer>) {
    length += chunk.length;
    if (length <= MAX_BODY_BYTES) chunks.push(chunk);
  }
  return length <= MAX_BODY_BYTES ? Buffer.concat(chunks).toString() : undefined;
}

function clientIdIn(body: string): string | undefined {
  const { value } = parseJson(body, { characters: MAX_BODY_BYTES, values: MAX_BODY_BYTES });
  return Body.safeParse(value).data?.client_params.id;
}

/** The protocol has no credentials, so anyone who can reach it can have this node drained. */
function loopbackAddress(host: string): string {
  if (host === "localhost") return "127.0.0.1";
  if (host === "::1" || host === "[::1]") return "::1";
  if (isIPv4(host) && host.startsWith("127.")) return host;
  throw new UserError(
    `--fleetlock-listen: "${plainText(host)}" is not a loopback address, and FleetLock has no authentication. Use 127.0.0.1.`,
  );
}

async function readMachineId(hostRoot: string): Promise<string> {
  try {
    const machineId = (await readHostFile(hostRoot, "/etc/machine-id")).trim();
    if (!/^[0-9a-f]{32}$/i.test(machineId)) throw new Error("it is not 32 hexadecimal digits");
    return machineId;
  } catch (cause) {
    const fix = `Mount the host's /etc under ${hostRoot}.`;
    throw new UserError(`--fleetlock-listen needs the host's /etc/machine-id (${messageOf(cause)}). ${fix}`, { cause });
  }
}
