import { existsSync, readFileSync } from "node:fs";
import type { Agent } from "node:http";
import type { RequestOptions } from "node:https";
import { homedir } from "node:os";
import { delimiter, dirname, join } from "node:path";
// The package's index would load every generated API client.
import { KubeConfig } from "@kubernetes/client-node/dist/config.js";
import { messageOf, UserError } from "../errors.ts";

export interface CredentialSource {
  kubeconfig?: string;
  context?: string;
  /** Fall back to ~/.kube/config, as kubectl does. The agent and the coordinator never do. */
  useHomeConfig?: boolean;
}

/** Short enough to pick up a rotated token long before the old one expires. */
const RELOAD_INTERVAL = 60_000;

/** Request options for the API server, on one pool of connections that lasts as long as the certificates do. */
export class Credentials {
  readonly server: string;
  readonly #source: CredentialSource;
  #options?: Promise<RequestOptions>;
  #loadedAt = 0;
  #pool?: { certificates: string; agent: Agent };

  constructor(source: CredentialSource) {
    this.#source = source;
    this.server = serverOf(loadConfig(source));
  }

  options(): Promise<RequestOptions> {
    if (!this.#options || performance.now() - this.#loadedAt > RELOAD_INTERVAL) {
      this.#loadedAt = performance.now();
      this.#options = this.#load();
      this.#options.catch(() => this.forget());
    }
    return this.#options;
  }

  forget(): void {
    this.#options = undefined;
  }

  close(): void {
    this.#pool?.agent.destroy();
  }

  async #load(): Promise<RequestOptions> {
    const options: RequestOptions = {};
    await loadConfig(this.#source).applyToHTTPSOptions(options);
    const certificates = `${options.ca}${options.cert}`;
    if (this.#pool?.certificates !== certificates) {
      // The library builds the right agent for the proxy and the certificates, but with a connection per request.
      const agent = Object.assign(options.agent as Agent & { options: object }, {
        keepAlive: true,
        maxFreeSockets: 16,
      });
      Object.assign(agent.options, { keepAlive: true });
      this.#pool = { certificates, agent };
    }
    return { agent: this.#pool.agent, headers: options.headers, auth: options.auth };
  }
}

function loadConfig({ kubeconfig, context, useHomeConfig }: CredentialSource): KubeConfig {
  const config = new KubeConfig();
  const listed = (process.env.KUBECONFIG ?? "").split(delimiter).filter(Boolean);
  const files = kubeconfig ? [kubeconfig] : listed;
  const homeConfig = join(homedir(), ".kube", "config");
  if (files.length === 0 && useHomeConfig && existsSync(homeConfig)) files.push(homeConfig);

  if (files.length > 0) loadFiles(config, files);
  else if (process.env.KUBERNETES_SERVICE_HOST) config.loadFromCluster();
  else throw new UserError("No kubeconfig was found, and this is not a pod. Pass --kubeconfig or set KUBECONFIG.");

  if (context) config.setCurrentContext(context);
  return config;
}

/** As in kubectl, missing files in a list are passed over, and the first file to define a name wins. */
function loadFiles(config: KubeConfig, files: string[]): void {
  const present = files.filter((file) => existsSync(file));
  if (present.length === 0) {
    throw new UserError(`The kubeconfig ${files.join(", ")} does not exist. Correct --kubeconfig or KUBECONFIG.`);
  }
  for (const file of present) {
    const part = new KubeConfig();
    try {
      // The library knows kubectl's `tokenFile` only under a name of its own.
      part.loadFromString(readFileSync(file, "utf8").replace(/\btokenFile(?="?\s*:)/g, "token-file"));
      part.makePathsAbsolute(dirname(file));
    } catch (cause) {
      const problem = messageOf(cause).split("\n")[0];
      throw new UserError(`${file} is not a usable kubeconfig (${problem}). Check it with kubectl config view.`, {
        cause,
      });
    }
    config.clusters.push(...part.clusters);
    config.users.push(...part.users.map((user) => ({ ...user, token: user.token?.trim() })));
    config.contexts.push(...part.contexts);
    config.currentContext ||= part.currentContext;
  }
}

function serverOf(config: KubeConfig): string {
  const server = config.getCurrentCluster()?.server;
  if (server) return server;
  const known = config.contexts.map(({ name }) => name).join(", ") || "none";
  throw new UserError(
    `The kubeconfig has no cluster for the context "${config.currentContext ?? ""}". Pass --context (it has: ${known}).`,
  );
}
