import { once } from "node:events";
import http, { type IncomingMessage, type OutgoingHttpHeaders } from "node:http";
import https from "node:https";
import { proxyAgent } from "../../shared/kube/credentials/proxy-agent.ts";
import { environmentProxy } from "../../shared/kube/credentials/proxy-rules.ts";

export interface Outgoing {
  method: string;
  headers: OutgoingHttpHeaders;
  /** Sent as JSON. */
  body?: object;
  ca?: string;
  /** The caller aborts it when it has done with the reply, which closes the connection. */
  signal: AbortSignal;
}

/** Every call of the coordinator's to a server other than the API server. It follows no redirect. */
export async function exchange(url: URL, { method, headers, body, ca, signal }: Outgoing): Promise<IncomingMessage> {
  const isTls = url.protocol === "https:";
  // A proxy could read credentials that are sent in the clear.
  const proxy = isTls || !headers.authorization ? environmentProxy(url.href) : undefined;
  const request = (isTls ? https : http).request(url, {
    method,
    headers: { "user-agent": "rota", ...(body && { "content-type": "application/json" }), ...headers },
    ca,
    signal,
    agent: proxy ? proxyAgent(proxy, { signal }, {}) : false,
  });
  // A failure after the headers also ends the body, and is reported there.
  request.on("error", () => undefined);
  request.end(body && JSON.stringify(body));
  // The request does not report an abort while it still waits for a proxy.
  const [response] = (await once(request, "response", { signal })) as [IncomingMessage];
  return response.on("error", () => undefined);
}
