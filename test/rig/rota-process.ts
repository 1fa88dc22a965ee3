import { randomUUID } from "node:crypto";
import { dirname, join } from "node:path";
import { DEFAULT_NAMESPACE } from "../../shared/api/names.ts";
import type { Api } from "../../shared/kube/api.ts";
import type { Pod } from "../../shared/kube/objects.ts";
import { ServiceAccounts } from "../../shared/kube/resources.ts";
import { bundle } from "./bundle.ts";
import type { ControlPlane } from "./control-plane.ts";
import { Daemon } from "./daemon.ts";
import { freePort } from "./ports.ts";
import { ApiProxy } from "./proxy.ts";
import { releaseUnderTest } from "./subject.ts";

/** A real token for `rota-agent` or `rota-coordinator`. One that is bound to a pod names the pod's node. */
export async function tokenFor(api: Api, role: "agent" | "coordinator", pod?: Pod): Promise<string> {
  const boundObjectRef = pod && { apiVersion: "v1", kind: "Pod", name: pod.metadata.name, uid: pod.metadata.uid };
  const spec = { expirationSeconds: 86_400, boundObjectRef };
  const account = { name: `rota-${role}`, namespace: DEFAULT_NAMESPACE };
  const request = { apiVersion: "authentication.k8s.io/v1", kind: "TokenRequest", spec };
  return (await api.post<{ status: { token: string } }>(ServiceAccounts, account, "token", request)).status.token;
}

export interface RotaProcessOptions {
  name: string;
  role: "agent" | "coordinator";
  flags: string[];
  proxied: boolean;
}

/** The real agent or coordinator, from the bundle, under its own service account. */
export class RotaProcess extends Daemon {
  /** Where it serves health and metrics. */
  url = "";
  kubeconfig = "";
  readonly #plane: ControlPlane;
  readonly #role: RotaProcessOptions["role"];
  readonly #id = randomUUID();
  #proxy: ApiProxy | undefined;

  private constructor(plane: ControlPlane, { name, role }: RotaProcessOptions) {
    super(name, []);
    this.#plane = plane;
    this.#role = role;
  }

  /** Ready to start. */
  static async create(plane: ControlPlane, options: RotaProcessOptions, pod?: Pod): Promise<RotaProcess> {
    const created = new RotaProcess(plane, options);
    const listen = `127.0.0.1:${await freePort()}`;
    created.url = `http://${listen}`;
    if (options.proxied) created.#proxy = await ApiProxy.start(plane);
    await created.renewToken(pod);
    const common = ["--kubeconfig", created.kubeconfig, "--listen", listen];
    created.command = [process.execPath, await bundle(), options.role, ...common, ...options.flags];
    // As the chart does. An earlier commit runs as it shipped.
    if (!releaseUnderTest()) created.env.NODE_COMPILE_CACHE = join(dirname(await bundle()), "../compile-cache");
    return created;
  }

  get proxy(): ApiProxy {
    if (!this.#proxy) throw new Error(`${this.name} has no proxy. Pass the option \`proxied: true\`.`);
    return this.#proxy;
  }

  /** From its next start it runs this `rota.js`, such as an earlier release's. */
  use(program: string): this {
    this.command[1] = program;
    return this;
  }

  /** Rewrites the kubeconfig in place. */
  async renewToken(pod?: Pod): Promise<void> {
    const token = await tokenFor(this.#plane.api, this.#role, pod);
    this.kubeconfig = this.#plane.writeKubeconfig(`${this.#role}-${this.#id}`, { token }, this.#proxy?.url);
  }

  /** The status of a GET on its own port, or undefined while it does not answer. */
  async probe(path: string): Promise<number | undefined> {
    const reply = await fetch(this.url + path, { headers: { connection: "close" } }).catch(() => undefined);
    await reply?.body?.cancel();
    return reply?.status;
  }

  async dispose(): Promise<void> {
    await this.kill();
    this.#proxy?.stop();
  }
}
