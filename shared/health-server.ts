import { once } from "node:events";
import { createServer } from "node:http";
import { messageOf, UserError } from "./errors.ts";

export interface Address {
  host: string;
  port: number;
}

export interface Probes {
  /** Why the process is not ready, or undefined if it is. */
  problem(): string | undefined;
  /** In Prometheus' text format. */
  metrics(): Promise<string>;
}

/** `/healthz` ignores the API server on purpose: a restart would not bring it back, and would restart the soak. */
export async function serveHealth(address: Address, probes: Probes, signal: AbortSignal): Promise<void> {
  const answer = async (path: string | undefined): Promise<[number, string]> => {
    if (path === "/healthz") return [200, "ok\n"];
    if (path === "/metrics") return [200, await probes.metrics()];
    if (path !== "/readyz") return [404, "Try /healthz, /readyz or /metrics.\n"];
    const problem = probes.problem();
    return problem ? [503, `${problem}\n`] : [200, "ok\n"];
  };
  const server = createServer(async (request, response) => {
    const [status, body] = await answer(request.url?.split("?")[0]).catch((error) => [500, messageOf(error)] as const);
    response.writeHead(status, { "Content-Type": "text/plain; version=0.0.4; charset=utf-8" }).end(body);
  });
  await once(server.listen({ ...address, signal }), "listening").catch((cause) => {
    throw new UserError(
      `Cannot listen on ${address.host}:${address.port} (${messageOf(cause)}). Choose another --listen.`,
      { cause },
    );
  });
}
