import { realpath, rm } from "node:fs/promises";
import { join } from "node:path";
import { execa } from "execa";
import manifest from "../../package.json" with { type: "json" };
import { binary, REPO_ROOT } from "../rig/binaries.ts";
import { IMAGE_VALUES } from "../rig/helm.ts";
import { cached, IMAGES, minimalDebian, nodeRuntime, VM_CACHE } from "./parts.ts";

const BASE_IMAGE = "localhost/node:24";
const ROTA_IMAGE = `${IMAGE_VALUES.image.repository}:${manifest.version}`;
const PAUSE_IMAGE = "localhost/pause:1";
/** Has Node and etcd. */
export const APPS_IMAGE = "localhost/apps:1";

async function buildah(...args: string[]): Promise<string> {
  const storage = join(VM_CACHE, "buildah");
  const flags = ["--storage-driver=vfs", `--root=${storage}/root`, `--runroot=${storage}/run`];
  return (await execa("buildah", [...flags, ...args], { cwd: REPO_ROOT })).stdout;
}

/** Builds the repository's Dockerfile over a local base, and leaves it and the other images in an OCI layout. */
export async function buildImages(): Promise<void> {
  await cached("buildah", buildBases);
  console.error("Building the Dockerfile");
  const flags = ["--isolation=chroot", "--pull-never", `--build-arg=BASE_IMAGE=${BASE_IMAGE}`];
  await buildah("build", ...flags, `--tag=${ROTA_IMAGE}`, ".");
  await rm(IMAGES, { recursive: true, force: true });
  for (const image of [ROTA_IMAGE, PAUSE_IMAGE, APPS_IMAGE]) {
    await buildah("push", image, `oci:${IMAGES}:${image}`);
  }
  await buildah("rmi", ROTA_IMAGE);
}

/** Like node:24-slim, a minimal Debian with Node in /usr/local. It needs no image registry. */
async function buildBases(): Promise<void> {
  const base = await buildah("from", "scratch");
  await buildah("add", base, await minimalDebian(), "/");
  await buildah("add", base, await nodeRuntime(), "/usr/local");
  await buildah("config", "--env=PATH=/usr/local/bin:/usr/bin:/bin", base);
  // Where npm needs a private CA on this machine, it needs it in the build too.
  if (process.env.NODE_EXTRA_CA_CERTS) {
    await buildah("add", base, process.env.NODE_EXTRA_CA_CERTS, "/etc/extra-ca.crt");
    await buildah("config", "--env=NODE_EXTRA_CA_CERTS=/etc/extra-ca.crt", base);
  }
  await buildah("commit", "--rm", base, BASE_IMAGE);

  const pause = await buildah("from", "--pull-never", BASE_IMAGE);
  // As PID 1 it would otherwise ignore SIGTERM, and hold up the shutdown for 90 s.
  const entrypoint = ["/bin/sh", "-c", "trap 'exit 0' TERM; sleep infinity & wait"];
  await buildah("config", `--entrypoint=${JSON.stringify(entrypoint)}`, pause);
  await buildah("commit", "--rm", pause, PAUSE_IMAGE);

  const apps = await buildah("from", "--pull-never", BASE_IMAGE);
  await buildah("add", apps, await realpath(await binary("etcd")), "/usr/local/bin/etcd");
  await buildah("commit", "--rm", apps, APPS_IMAGE);
}
