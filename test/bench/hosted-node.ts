import { randomUUID } from "node:crypto";
import { Agent } from "../../agent/agent.ts";
import type { Boot, Host, RebootAnswer, SourceReading } from "../../agent/host/host.ts";
import { VERSION } from "../../cli/version.ts";
import { DEFAULT_NAMESPACE } from "../../shared/api/names.ts";
import { type Connection, connect } from "../../shared/kube/connect.ts";
import { Nodes, Pods } from "../../shared/kube/resources.ts";
import { createLogger } from "../../shared/log.ts";
import { childOf } from "../../shared/time/alarm.ts";
import type { ControlPlane } from "../rig/control-plane.ts";
import { NEW_VERSION, OLD_VERSION } from "../rig/machine.ts";
import { tokenFor } from "../rig/rota-process.ts";

const log = createLogger("agent", "error");

/**
 * A Node whose real `Agent` runs in this process, with its own connections and its own node-bound token. This class
 * stands in for the machine and the kubelet: a reboot ends the agent, reports a new boot id and starts another.
 */
export class HostedNode implements Host {
  readonly name: string;
  readonly #plane: ControlPlane;
  readonly #signal: AbortSignal;
  #connection!: Connection;
  #agent!: Agent;
  #running!: AbortController;
  #boot: Boot = { id: randomUUID(), uptime: 0, os: "flatcar", version: OLD_VERSION };
  #staged?: string;

  constructor(plane: ControlPlane, name: string, signal: AbortSignal) {
    this.name = name;
    this.#plane = plane;
    this.#signal = signal;
  }

  get phase(): string | undefined {
    return this.#agent.status.phase;
  }

  get isUpdated(): boolean {
    return this.phase === "Idle" && this.#agent.status.host?.version === NEW_VERSION;
  }

  async join(): Promise<void> {
    const { name } = this;
    const { api } = this.#plane;
    await api.create(Nodes, { metadata: { name }, status: this.#status() });
    const owner = { apiVersion: "apps/v1", kind: "DaemonSet", name: "rota-agent", uid: "none", controller: true };
    const pod = await api.create(Pods, {
      metadata: { name: `rota-agent-${name}`, namespace: DEFAULT_NAMESPACE, ownerReferences: [owner] },
      spec: { nodeName: name, serviceAccountName: "rota-agent", containers: [{ name: "agent", image: "simulated" }] },
    });
    const token = await tokenFor(api, "agent", pod);
    this.#connection = connect({ kubeconfig: this.#plane.writeKubeconfig(name, { token }) });
    this.#signal.addEventListener("abort", this.#connection.close);
    this.#startAgent();
  }

  stageUpdate(): void {
    this.#staged = NEW_VERSION;
    this.#agent.wake();
  }

  readonly boot = async (): Promise<Boot> => this.#boot;
  readonly refresh = async (): Promise<void> => undefined;
  readonly hookFiles = async (): Promise<[]> => [];
  readonly obstacles = async (): Promise<[]> => [];
  readonly isShuttingDown = async (): Promise<boolean> => false;
  readonly runHook = (): never => {
    throw new Error("A hosted node has no hooks.");
  };

  readings(): SourceReading[] {
    return [{ source: "update-engine", state: this.#staged ? "Needed" : "NotNeeded", version: this.#staged }];
  }

  /** Never answers, like a machine that goes down at once, so the old agent does nothing more. */
  async reboot(): Promise<RebootAnswer> {
    this.#running.abort();
    this.#boot = { ...this.#boot, id: randomUUID(), version: this.#staged };
    this.#staged = undefined;
    await this.#plane.api.patch(Nodes, { name: this.name }, { status: this.#status() }, { subresource: "status" });
    this.#startAgent();
    return new Promise(() => undefined);
  }

  #startAgent(): void {
    const runtime = { ...this.#connection, log, namespace: DEFAULT_NAMESPACE };
    this.#running = childOf(this.#signal);
    this.#agent = new Agent(runtime, this, { nodeName: this.name, version: VERSION, fluoCompat: false });
    void this.#agent.run(this.#running.signal);
  }

  #status(): object {
    return { conditions: [{ type: "Ready", status: "True" }], nodeInfo: { bootID: this.#boot.id } };
  }
}
