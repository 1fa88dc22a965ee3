import { once } from "node:events";
import { readFileSync, writeFileSync } from "node:fs";
import { createServer, get, type RequestListener } from "node:http";
import { createServer as createTlsServer } from "node:https";
import type { AddressInfo } from "node:net";
import { join } from "node:path";
import type { TestContext } from "vitest";
import { binary } from "./binaries.ts";
import type { ControlPlane } from "./control-plane.ts";
import { Daemon } from "./daemon.ts";
import { removeFolder, tempFolder } from "./janitor.ts";
import { freePort } from "./ports.ts";
import { until } from "./wait.ts";

export interface Alert {
  name: string;
  labels?: Record<string, string>;
  /** It stays pending for an hour. */
  pending?: boolean;
}

/** A real Prometheus on loopback for the length of one test. */
export class Prometheus {
  readonly url: string;
  readonly daemon: Daemon;
  readonly #folder = tempFolder("prometheus");

  private constructor(program: string, port: number, urls: string[]) {
    const config = join(this.#folder, "prometheus.yml");
    const global = { evaluation_interval: "100ms", scrape_interval: "1s" };
    const job = { job_name: "rota", static_configs: [{ targets: urls.map((url) => new URL(url).host) }] };
    writeFileSync(config, JSON.stringify({ global, rule_files: ["*.rules"], scrape_configs: [job] }));
    this.url = `http://127.0.0.1:${port}`;
    this.daemon = new Daemon("prometheus", [
      program,
      `--config.file=${config}`,
      `--storage.tsdb.path=${join(this.#folder, "data")}`,
      `--web.listen-address=127.0.0.1:${port}`,
      "--web.enable-lifecycle",
    ]);
  }

  /** It scrapes these URLs every second, from about five seconds on. */
  static async start(t: TestContext, scraped: string[] = []): Promise<Prometheus> {
    const prometheus = new Prometheus(await binary("prometheus"), await freePort(), scraped);
    t.onTestFinished(async () => {
      await prometheus.daemon.kill();
      await removeFolder(prometheus.#folder);
    });
    prometheus.daemon.start();
    await until("Prometheus is ready", async () => {
      prometheus.daemon.assertAlive();
      return (await fetch(`${prometheus.url}/-/ready`).catch(() => undefined))?.ok;
    });
    return prometheus;
  }

  /** The values of an instant query. */
  async query(query: string): Promise<number[]> {
    const reply = await fetch(`${this.url}/api/v1/query`, { method: "POST", body: new URLSearchParams({ query }) });
    if (!reply.ok) throw new Error(`Prometheus refused ${query}: ${await reply.text()}`);
    const { data } = (await reply.json()) as { data: { result: { value: [number, string] }[] } };
    return data.result.map(({ value }) => Number(value[1]));
  }

  /** Makes these the only active alerts, and waits until Prometheus reports them. */
  async setAlerts(...alerts: Alert[]): Promise<void> {
    const rules = alerts.map(({ name, labels, pending }) => ({
      alert: name,
      expr: "vector(1)",
      for: pending ? "1h" : "0s",
      labels,
    }));
    writeFileSync(join(this.#folder, "test.rules"), JSON.stringify({ groups: [{ name: "test", rules }] }));
    await fetch(`${this.url}/-/reload`, { method: "POST" });
    await until("Prometheus reports the alerts", async () => {
      const reply = (await (await fetch(`${this.url}/api/v1/query?query=ALERTS`)).json()) as { data: { result: [] } };
      return reply.data.result.length === alerts.length;
    });
  }

  /** Prometheus cannot check a bearer token, so clusters put a proxy before it. This one has the plane's certificate. */
  guardedBy(t: TestContext, token: string, plane: ControlPlane): Promise<string> {
    const guard: RequestListener = (request, response) => {
      if (request.headers.authorization !== `Bearer ${token}`) return void response.writeHead(401).end();
      const forwarded = get(this.url + request.url, (reply) => reply.pipe(response.writeHead(reply.statusCode ?? 502)));
      forwarded.on("error", () => response.destroy());
    };
    return serve(t, guard, { cert: readFileSync(plane.caFile), key: readFileSync(plane.keyFile) });
  }
}

/** A loopback server for the length of one test. Resolves to its URL. */
export async function serve(
  t: TestContext,
  listener: RequestListener,
  tls?: { cert: Buffer; key: Buffer },
): Promise<string> {
  const server = tls ? createTlsServer(tls, listener) : createServer(listener);
  await once(server.listen(0, "127.0.0.1"), "listening");
  t.onTestFinished(() => server.close().closeAllConnections());
  return `${tls ? "https" : "http"}://127.0.0.1:${(server.address() as AddressInfo).port}`;
}
