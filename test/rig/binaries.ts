import { accessSync, constants, statSync } from "node:fs";
import { delimiter, dirname, join } from "node:path";
import { fileURLToPath } from "node:url";
import { execa } from "execa";
import { UserError } from "../../shared/errors.ts";
import { cached } from "./cache.ts";
import { relocate, unpackDebian } from "./debian.ts";
import { kubernetesMinor } from "./versions.ts";

export const REPO_ROOT = join(dirname(fileURLToPath(import.meta.url)), "../..");
const TOOLS = join(REPO_ROOT, ".cache/tools");

/** For each program, the folder that it is installed into and its conda-forge package. */
const tools = {
  etcd: ["etcd", "etcd"],
  etcdctl: ["etcd", "etcd"],
  helm: ["helm", "kubernetes-helm"],
  "dbus-daemon": ["dbus", "dbus"],
  bwrap: ["bubblewrap", "bubblewrap"],
  prometheus: ["prometheus", "prometheus"],
  actionlint: ["actionlint", "actionlint"],
  openssl: ["openssl", "openssl"],
  script: ["util-linux", "util-linux"],
} as const;
/** What conda-forge lacks. Debian and Ubuntu have each in one of these packages, by release. */
const debianTools = {
  promtool: ["promtool", "prometheus"],
  "prometheus-alertmanager": ["prometheus-alertmanager"],
} as const;
type DebianTool = keyof typeof debianTools;

type KubernetesProgram = `kube-${"apiserver" | "controller-manager" | "scheduler" | "proxy"}` | "kubelet" | "kubectl";
export type BinaryName = keyof typeof tools | DebianTool | KubernetesProgram;

/** The path of a program: from PATH, or else installed from conda-forge or apt into `.cache/`. */
export async function binary(name: BinaryName, minor: string = kubernetesMinor()): Promise<string> {
  if (isKubernetes(name)) return kubernetesProgram(name, minor);
  const onPath = findExecutable(name, pathFolders());
  if (onPath) return onPath;
  if (isDebianTool(name)) return join(await cached(join(TOOLS, name), (prefix) => fromApt(name, prefix)), "bin", name);
  const [folder, provider] = tools[name];
  return join(await cached(join(TOOLS, folder), (prefix) => fromConda([provider], name, prefix)), "bin", name);
}

function isKubernetes(name: BinaryName): name is KubernetesProgram {
  return name.startsWith("kube");
}

async function kubernetesProgram(name: KubernetesProgram, minor: string): Promise<string> {
  const folder = join(TOOLS, `kubernetes-${minor}`);
  const found = findExecutable(name, [join(folder, "bin")]) ?? (await ofMinorOnPath(name, minor));
  if (found) return found;
  const packages = [`kubernetes-server=${minor}`, `kubernetes-client=${minor}`];
  return join(await cached(folder, (prefix) => fromConda(packages, `${name} ${minor}`, prefix)), "bin", name);
}

/** A program of another minor would pass tests for a Kubernetes that they never ran on. */
export async function ofMinorOnPath(name: KubernetesProgram, minor: string): Promise<string | undefined> {
  const args = name === "kubectl" ? ["version", "--client"] : ["--version"];
  const options = { env: { PATH: process.env.PATH, KUBECONFIG: "/nonexistent" }, extendEnv: false, reject: false };
  const candidates = pathFolders().map((folder) => join(folder, name));
  for (const path of candidates.filter(isExecutable)) {
    const { stdout } = await execa(path, args, options);
    if (/\bv(\d+\.\d+)\./.exec(stdout ?? "")?.[1] === minor) return path;
  }
  return undefined;
}

async function fromConda(packages: string[], wanted: string, prefix: string): Promise<void> {
  const installer = ["micromamba", "mamba", "conda"].map((name) => findExecutable(name, pathFolders())).find(Boolean);
  if (!installer) {
    throw new UserError(
      `${wanted} is not on PATH. Install micromamba (mamba or conda will do), and it will be fetched from conda-forge.`,
    );
  }
  console.error(`Installing ${packages.join(" and ")} from conda-forge into .cache/ (once)`);
  const channel = ["--override-channels", "-c", "conda-forge"];
  await execa(installer, ["create", "--yes", "--quiet", "--prefix", prefix, ...channel, ...packages]);
}

function isDebianTool(name: BinaryName): name is DebianTool {
  return name in debianTools;
}

async function fromApt(name: DebianTool, prefix: string): Promise<void> {
  if (!findExecutable("apt-get", pathFolders()))
    throw new UserError(`${name} is not on PATH. Install it under that name: it comes from the Prometheus project.`);
  console.error(`Unpacking ${name} from apt into .cache/ (once)`);
  await unpackDebian(debianTools[name], prefix);
  if (name === "prometheus-alertmanager")
    await relocate(join(prefix, "bin", name), "/usr/share/prometheus/alertmanager");
}

function pathFolders(): string[] {
  return (process.env.PATH ?? "").split(delimiter).filter(Boolean);
}

function findExecutable(name: string, folders: string[]): string | undefined {
  return folders.map((folder) => join(folder, name)).find(isExecutable);
}

function isExecutable(path: string): boolean {
  try {
    accessSync(path, constants.X_OK);
    return statSync(path).isFile();
  } catch {
    return false;
  }
}
