import { randomInt } from "node:crypto";
import { createServer, type ListenOptions, type Server } from "node:net";

/** A free loopback port below the ephemeral range, so that no outgoing connection takes it while a server restarts. */
export async function freePort(): Promise<number> {
  for (;;) {
    const port = randomInt(12_000, 30_000);
    // Held until this process ends, so that no other worker picks the port while its server is not listening.
    const claim = await listen({ path: `\0rota-rig-port-${port}` });
    const probe = claim?.unref() && (await listen({ port, host: "127.0.0.1" }));
    if (!probe) continue;
    await new Promise((resolve) => probe.close(resolve));
    return port;
  }
}

function listen(options: ListenOptions): Promise<Server | undefined> {
  return new Promise((resolve, reject) => {
    const server = createServer().listen(options, () => resolve(server));
    server.once("error", (error: NodeJS.ErrnoException) =>
      error.code === "EADDRINUSE" ? resolve(undefined) : reject(error),
    );
  });
}
