import { existsSync, readFileSync } from "node:fs";
import { isIPv6 } from "node:net";
import { homedir } from "node:os";
import { delimiter, dirname, join, resolve } from "node:path";
import { messageOf, UserError } from "../../errors.ts";
import { listOf } from "../../text.ts";
import { decodeYaml } from "../../yaml-text.ts";
import {
  ANONYMOUS,
  type ClusterEntry,
  EMPTY_CLUSTER,
  type Kubeconfig,
  parseKubeconfig,
  type User,
} from "./kubeconfig.ts";

export interface CredentialSource {
  kubeconfig?: string;
  context?: string;
  /** Fall back to ~/.kube/config, as kubectl does. The agent and the coordinator never do. */
  useHomeConfig?: boolean;
  /** Keep the terminal from an exec plugin. */
  neverPrompt?: boolean;
}

/** Whom to call, and as whom. */
export interface Context {
  name: string;
  server: string;
  cluster: ClusterEntry;
  user: User;
  namespace?: string;
  isPod?: boolean;
}

/** What proves who is calling. */
export interface Identity {
  authorization?: string;
  cert?: string;
  key?: string;
  /** Unset if it lasts until the API server refuses it. */
  expiresAt?: number;
}

const SERVICE_ACCOUNT = "/var/run/secrets/kubernetes.io/serviceaccount";

export function loadContext({ kubeconfig, context, useHomeConfig }: CredentialSource): Context {
  const listed = kubeconfig ? [kubeconfig] : (process.env.KUBECONFIG ?? "").split(delimiter).filter(Boolean);
  const wanted = listed.length === 0 && useHomeConfig ? [join(homedir(), ".kube", "config")] : listed;
  const files = wanted
    .filter((file) => existsSync(file))
    .map((file) => ({ ...parseKubeconfig(decodeYaml(readNamed(file)), file), file: resolve(file) }));
  const isChosen = kubeconfig || context || files.some((each) => each["current-context"]);
  if (!isChosen && process.env.KUBERNETES_SERVICE_HOST) return podContext(process.env.KUBERNETES_SERVICE_HOST);
  if (files.length > 0) return chooseContext(files, context);
  if (listed.length > 0)
    throw new UserError(`The kubeconfig ${listed.join(", ")} does not exist. Correct --kubeconfig or KUBECONFIG.`);
  throw new UserError("No kubeconfig was found, and this is not a pod. Pass --kubeconfig or set KUBECONFIG.");
}

/** As in kubectl, the first file to define a name, or the current context, wins. */
export function chooseContext(files: (Kubeconfig & { file: string })[], chosen?: string): Context {
  const name = chosen || files.map((each) => each["current-context"]).find(Boolean) || "";
  const contexts = files.flatMap(({ contexts }) => contexts);
  const context = contexts.find((each) => each.name === name)?.context;
  const cluster = files
    .flatMap(({ file, clusters }) => clusters.map(({ name, cluster }) => ({ ...cluster, name, file })))
    .find((each) => each.name === context?.cluster);
  if (!cluster?.server) {
    const known = listOf([...new Set(contexts.map((each) => each.name))], 20) || "none";
    throw new UserError(`The kubeconfig has no cluster for the context "${name}". Pass --context (it has: ${known}).`);
  }
  const user = files
    .flatMap(({ file, users }) => users.map(({ name, user }) => ({ ...user, name, file })))
    .find((each) => each.name === context?.user);
  return {
    name,
    server: serverUrl(cluster.server),
    cluster,
    user: user ?? ANONYMOUS,
    namespace: context?.namespace || undefined,
  };
}

/** kubectl takes a bare host:port as plain HTTP, which is what `kubectl proxy` serves. */
function serverUrl(server: string): string {
  const url = URL.parse(server.includes("://") ? server : `http://${server}`);
  if (!url || !["http:", "https:"].includes(url.protocol))
    throw new UserError(`The kubeconfig's server "${server}" is not a URL. Write one such as https://10.0.0.1:6443.`);
  return `${url.origin}${url.pathname.replace(/\/$/, "")}`;
}

function podContext(host: string): Context {
  const server = `https://${isIPv6(host) ? `[${host}]` : host}:${process.env.KUBERNETES_SERVICE_PORT ?? 443}`;
  return {
    name: "",
    server,
    cluster: { ...EMPTY_CLUSTER, server, "certificate-authority": `${SERVICE_ACCOUNT}/ca.crt` },
    user: { ...ANONYMOUS, tokenFile: `${SERVICE_ACCOUNT}/token` },
    isPod: true,
  };
}

export function pathIn({ file }: { file: string }, path: string): string {
  return resolve(dirname(file), path);
}

/** Certificates and keys are given either in base64 or as a path. */
export function pemOf(entry: { file: string }, data: string | undefined, path: string | undefined): string | undefined {
  if (data) return Buffer.from(data, "base64").toString();
  return path ? readNamed(pathIn(entry, path)).toString() : undefined;
}

export function readNamed(path: string): Buffer {
  try {
    return readFileSync(path);
  } catch (cause) {
    throw new UserError(`${path} cannot be read (${messageOf(cause)}). Correct the path, or the rights to it.`, {
      cause,
    });
  }
}
