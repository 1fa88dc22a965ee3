import { existsSync } from "node:fs";
import { mkdir, rm, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { execa } from "execa";
import { UserError } from "../../shared/errors.ts";
import { REPO_ROOT } from "../rig/binaries.ts";

export const VM_CACHE = join(REPO_ROOT, ".cache/vm");
export const IMAGES = join(VM_CACHE, "images");

const DEBIAN = "bookworm";
const NO_MANUALS = ["doc", "man", "info", "locale"].map((name) => `--dpkgopt=path-exclude=/usr/share/${name}/*`);
const GUEST_PACKAGES = [
  ...["linux-image-cloud-amd64", "systemd-sysv", "udev", "dbus", "apparmor"],
  ...["containerd", "runc", "containernetworking-plugins", "iptables", "iproute2", "curl"],
];
/** Programs that the test runs on this machine, with their Debian packages. */
const PREREQUISITES = {
  "qemu-system-x86_64": "qemu-system-x86",
  mmdebstrap: "mmdebstrap",
  buildah: "buildah",
  mke2fs: "e2fsprogs",
  ip: "iproute2",
  iptables: "iptables",
  unshare: "util-linux",
};

export async function checkPrerequisites(): Promise<void> {
  if (process.platform !== "linux" || process.arch !== "x64" || process.getuid?.() !== 0) {
    throw new UserError("The VM test needs root on x86-64 Linux, to build a root filesystem and a network namespace.");
  }
  const missing: string[] = [];
  for (const [program, debianPackage] of Object.entries(PREREQUISITES)) {
    if (!(await isOnPath(program))) missing.push(debianPackage);
  }
  if (missing.length > 0) throw new UserError(`The VM test needs more programs: apt-get install ${missing.join(" ")}`);
}

/** Node 24, for the base image and for the guest's update_engine. */
export function nodeRuntime(): Promise<string> {
  return cached("node-24", async (prefix) => {
    for (const installer of ["micromamba", "mamba", "conda"]) {
      if (!(await isOnPath(installer))) continue;
      await execa(installer, ["create", "-yq", "-p", prefix, "--override-channels", "-c", "conda-forge", "nodejs=24"]);
      for (const unused of ["include", "share"]) await rm(join(prefix, unused), { recursive: true, force: true });
      return;
    }
    throw new UserError("The VM test takes Node 24 from conda-forge. Install micromamba (mamba or conda will do).");
  });
}

export function minimalDebian(): Promise<string> {
  return cached("base-root", (root) => execa("mmdebstrap", ["--variant=essential", ...NO_MANUALS, DEBIAN, root]));
}

export function guestDebian(): Promise<string> {
  const flags = ["--variant=minbase", `--include=${GUEST_PACKAGES.join(",")}`, ...NO_MANUALS];
  return cached("guest-root", (root) => execa("mmdebstrap", [...flags, DEBIAN, root]));
}

/** Fills a folder once. Delete .cache/vm to start over. */
export async function cached(name: string, fill: (folder: string) => Promise<unknown>): Promise<string> {
  const folder = join(VM_CACHE, name);
  const stamp = `${folder}.done`;
  if (existsSync(stamp)) return folder;
  console.error(`Making .cache/vm/${name} (once)`);
  await mkdir(VM_CACHE, { recursive: true });
  // An interrupted mmdebstrap can leave /dev and /proc mounted in there.
  await execa("rm", ["-rf", "--one-file-system", folder]);
  await fill(folder);
  await writeFile(stamp, "");
  return folder;
}

async function isOnPath(program: string): Promise<boolean> {
  return !(await execa("sh", ["-c", 'command -v "$0"', program], { reject: false })).failed;
}
