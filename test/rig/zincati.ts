import { readFileSync } from "node:fs";
import { join } from "node:path";
import { zincatiId } from "../../agent/host/fleetlock.ts";
import type { Cluster } from "./cluster.ts";
import type { Machine, MachineOptions } from "./machine.ts";
import { freePort } from "./ports.ts";
import { until } from "./wait.ts";

export const COREOS_OLD = "41.20241109.3.0";
export const COREOS_NEW = "41.20241122.3.0";
export const ZINCATI_CONFIG = "etc/zincati/config.d/55-rota.toml";

export interface FleetLockReply {
  status: number;
  kind?: string;
  value?: string;
}

/** Stands in for Zincati. It calls only when told to, where the real one does so every five minutes. */
export class Zincati {
  readonly #machine: Machine;
  readonly #port: number;

  private constructor(machine: Machine, port: number) {
    this.#machine = machine;
    this.#port = port;
  }

  /** Adds a Fedora CoreOS machine whose agent serves FleetLock. */
  static async onNewMachine(cluster: Cluster, name: string, options: MachineOptions = {}): Promise<Zincati> {
    const port = await freePort();
    const agentFlags = (machine: Machine): string[] => {
      machine.root.setOsRelease(
        (version) => `ID=fedora\nVERSION_ID=41\nVARIANT_ID=coreos\nOSTREE_VERSION='${version}'\n`,
      );
      machine.root.write("usr/lib/zincati/config.d/30-updates-strategy.toml", '[updates]\nstrategy = "immediate"\n');
      machine.root.write(
        ZINCATI_CONFIG,
        `[updates]\nstrategy = "fleet_lock"\nfleet_lock.base_url = "http://127.0.0.1:${port}/"\n`,
      );
      return ["--reboot-source", "auto", "--fleetlock-listen", `127.0.0.1:${port}`];
    };
    const machine = await cluster.addMachine(name, { version: COREOS_OLD, ostree: true, ...options, agentFlags });
    const zincati = new Zincati(machine, port);
    await zincati.steadyState();
    return zincati;
  }

  /** Without this it asks for an update whose version nobody can tell. */
  stage(version = COREOS_NEW): void {
    this.#machine.rpmOstree?.stage(version, { locked: true });
  }

  preReboot(): Promise<FleetLockReply> {
    return this.#call("pre-reboot");
  }

  steadyState(): Promise<FleetLockReply> {
    return this.#call("steady-state");
  }

  async askUntilGranted(): Promise<void> {
    await until("Zincati gets its yes", async () => (await this.preReboot()).status === 200, { interval: 200 });
  }

  /** Unlocks the staged deployment, which no other reboot would boot, and reboots. */
  finalize(version = COREOS_NEW): Promise<void> {
    this.#machine.rpmOstree?.stage(version, { unseen: true });
    return this.#machine.reboot();
  }

  /** Tries again while the agent is not listening. */
  #call(path: string): Promise<FleetLockReply> {
    const id = zincatiId(readFileSync(join(this.#machine.root.path, "etc/machine-id"), "utf8").trim());
    const request = {
      method: "POST",
      headers: { "fleet-lock-protocol": "true" },
      // Bytes, because Zincati sends no Content-Type.
      body: Buffer.from(JSON.stringify({ client_params: { id, group: "default" } })),
    };
    return until("the agent answers Zincati", async () => {
      const reply = await fetch(`http://127.0.0.1:${this.#port}/v1/${path}`, request).catch(() => undefined);
      return reply && { status: reply.status, ...((await reply.json()) as object) };
    });
  }
}
