import { writeFileSync } from "node:fs";
import { join } from "node:path";
import type { TestContext } from "vitest";
import { binary } from "./binaries.ts";
import { Daemon } from "./daemon.ts";
import { removeFolder, tempFolder } from "./janitor.ts";
import { freePort } from "./ports.ts";
import { until } from "./wait.ts";

export interface Silence {
  id: string;
  status: { state: string };
  matchers: { name: string; value: string }[];
  endsAt: string;
  createdBy: string;
}

type Labels = Record<string, string>;

const CONFIG = {
  route: { receiver: "nobody" },
  receivers: [{ name: "nobody" }],
  inhibit_rules: [{ source_matchers: ['alertname="Inhibitor"'], target_matchers: ['inhibited="yes"'] }],
};

/** A real Alertmanager on loopback, with no clustering, for the length of one test. An alert named Inhibitor inhibits. */
export class Alertmanager {
  readonly url: string;
  readonly daemon: Daemon;

  private constructor(program: string, port: number, folder: string) {
    const config = join(folder, "alertmanager.yml");
    writeFileSync(config, JSON.stringify(CONFIG));
    this.url = `http://127.0.0.1:${port}`;
    const listeners = [`--web.listen-address=127.0.0.1:${port}`, "--cluster.listen-address="];
    this.daemon = new Daemon("alertmanager", [
      ...["env", `--chdir=${join(program, "../..")}`, program],
      `--config.file=${config}`,
      `--storage.path=${folder}`,
      ...listeners,
    ]);
  }

  static async start(t: TestContext): Promise<Alertmanager> {
    const folder = tempFolder("alertmanager");
    const server = new Alertmanager(await binary("prometheus-alertmanager"), await freePort(), folder);
    t.onTestFinished(async () => {
      await server.daemon.kill();
      await removeFolder(folder);
    });
    server.daemon.start();
    await until("Alertmanager is ready", async () => {
      server.daemon.assertAlive();
      return (await fetch(`${server.url}/-/ready`).catch(() => undefined))?.ok;
    });
    return server;
  }

  async fire(...labelSets: Labels[]): Promise<void> {
    const endsAt = inAnHour();
    await this.#call(
      "POST",
      "alerts",
      labelSets.map((labels) => ({ labels, endsAt })),
    );
  }

  /** As a person would. Resolves to its id. */
  async silence(labels: Labels): Promise<string> {
    const matchers = Object.entries(labels).map(([name, value]) => ({ name, value, isRegex: false }));
    const body = {
      matchers,
      startsAt: new Date().toISOString(),
      endsAt: inAnHour(),
      createdBy: "on-call",
      comment: "known",
    };
    return (JSON.parse(await this.#call("POST", "silences", body)) as { silenceID: string }).silenceID;
  }

  async expire(id: string): Promise<void> {
    await this.#call("DELETE", `silence/${id}`);
  }

  /** Expired ones too. */
  async silences(): Promise<Silence[]> {
    return JSON.parse(await this.#call("GET", "silences")) as Silence[];
  }

  /** The names of the alerts that would page someone. */
  async paging(): Promise<string[]> {
    const alerts = JSON.parse(await this.#call("GET", "alerts?silenced=false&inhibited=false")) as { labels: Labels }[];
    return alerts.map(({ labels }) => String(labels.alertname)).sort();
  }

  async #call(method: string, path: string, body?: object): Promise<string> {
    const headers = { "content-type": "application/json" };
    const reply = await fetch(`${this.url}/api/v2/${path}`, { method, headers, body: body && JSON.stringify(body) });
    if (!reply.ok) throw new Error(`Alertmanager refused ${method} ${path}: ${await reply.text()}`);
    return reply.text();
  }
}

function inAnHour(): string {
  return new Date(Date.now() + 3_600_000).toISOString();
}
