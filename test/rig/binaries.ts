import { accessSync, constants, statSync } from "node:fs";
import { mkdir, rm, symlink } from "node:fs/promises";
import { basename, delimiter, dirname, join } from "node:path";
import { fileURLToPath } from "node:url";
import { execa } from "execa";
import { UserError } from "../../shared/errors.ts";
import { unpackDebian } from "./debian.ts";

export const REPO_ROOT = join(dirname(fileURLToPath(import.meta.url)), "../..");
const TOOLS = join(REPO_ROOT, ".cache/tools");

/** conda-forge packages, by the folder that they are installed into. */
const bundles = {
  "kubernetes-1.34": ["kubernetes-server=1.34", "kubernetes-client=1.34"],
  etcd: ["etcd"],
  helm: ["kubernetes-helm"],
  dbus: ["dbus"],
  prometheus: ["prometheus"],
  actionlint: ["actionlint"],
} as const;
/** conda-forge has no promtool. Debian and Ubuntu have it in one of these, by release. */
const PROMTOOL_PACKAGES = ["promtool", "prometheus"];
type Bundle = keyof typeof bundles | "promtool";

const providers = {
  etcd: "etcd",
  etcdctl: "etcd",
  "kube-apiserver": "kubernetes-1.34",
  "kube-controller-manager": "kubernetes-1.34",
  "kube-scheduler": "kubernetes-1.34",
  kubelet: "kubernetes-1.34",
  kubectl: "kubernetes-1.34",
  helm: "helm",
  "dbus-daemon": "dbus",
  prometheus: "prometheus",
  promtool: "promtool",
  actionlint: "actionlint",
} as const satisfies Record<string, Bundle>;
export type BinaryName = keyof typeof providers;

const installs = new Map<Bundle, Promise<void>>();

/** The path of a program: from PATH, or else installed from conda-forge or apt into `.cache/`. */
export async function binary(name: BinaryName): Promise<string> {
  // kubectl is supported only within one version of the server, so prefer the one that came with it.
  const preferred = name === "kubectl" ? [dirname(await binary("kube-apiserver"))] : [];
  const bundle = providers[name];
  const cached = join(TOOLS, bundle, "bin");
  const found = findExecutable(name, [...preferred, ...pathFolders(), cached]);
  if (found) return found;

  if (!installs.has(bundle)) installs.set(bundle, install(bundle, name));
  await installs.get(bundle);
  return join(cached, name);
}

async function install(bundle: Bundle, wanted: BinaryName): Promise<void> {
  await mkdir(TOOLS, { recursive: true });
  // A conda prefix cannot be moved. So each caller fills its own and the first symlink wins,
  // which needs no lock and never shows half an install.
  const prefix = join(TOOLS, `.${bundle}-${process.pid}-${Date.now()}`);
  try {
    await (bundle === "promtool" ? promtoolFromApt(prefix) : fromConda(bundle, wanted, prefix));
    await symlink(basename(prefix), join(TOOLS, bundle));
  } catch (error) {
    await rm(prefix, { recursive: true, force: true });
    if (!findExecutable(wanted, [join(TOOLS, bundle, "bin")])) throw error;
  }
}

async function fromConda(bundle: keyof typeof bundles, wanted: BinaryName, prefix: string): Promise<void> {
  const installer = ["micromamba", "mamba", "conda"].map((name) => findExecutable(name, pathFolders())).find(Boolean);
  if (!installer) {
    throw new UserError(
      `${wanted} is not on PATH. Install micromamba (mamba or conda will do), and it will be fetched from conda-forge.`,
    );
  }
  console.error(`Installing ${bundles[bundle].join(" and ")} from conda-forge into .cache/ (once)`);
  const channel = ["--override-channels", "-c", "conda-forge"];
  await execa(installer, ["create", "--yes", "--quiet", "--prefix", prefix, ...channel, ...bundles[bundle]]);
}

async function promtoolFromApt(prefix: string): Promise<void> {
  if (!findExecutable("apt-get", pathFolders()))
    throw new UserError("promtool is not on PATH. Install it: it comes with Prometheus.");
  console.error("Unpacking promtool from apt into .cache/ (once)");
  await unpackDebian(PROMTOOL_PACKAGES, prefix);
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
