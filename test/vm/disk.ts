import { cp, mkdir, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { build } from "esbuild";
import { execa } from "execa";
import { binary } from "../rig/binaries.ts";
import type { ControlPlane } from "../rig/control-plane.ts";
import { guestDebian, IMAGES, nodeRuntime } from "./parts.ts";

/** Writes a root disk that joins this control plane when it boots, and returns its path. */
export async function writeDisk(folder: string, plane: ControlPlane): Promise<string> {
  const root = join(folder, "root");
  const own = join(root, "opt/guest");
  await execa("cp", ["-a", await guestDebian(), root]);
  await execa("cp", ["-a", await nodeRuntime(), join(root, "opt/node")]);
  await cp(join(import.meta.dirname, "guest"), own, { recursive: true });
  await cp(await binary("kubelet"), join(own, "kubelet"), { dereference: true });
  await cp(plane.caFile, join(own, "ca.crt"));
  await execa("tar", ["-cf", join(own, "images.tar"), "-C", IMAGES, "."]);
  await writeFile(join(own, "token"), plane.adminToken);
  await build({
    entryPoints: [join(import.meta.dirname, "update-engine.ts")],
    outfile: join(own, "update-engine.mjs"),
    bundle: true,
    format: "esm",
    platform: "node",
    external: ["usocket", "x11"],
    banner: { js: 'import{createRequire as requireFrom}from"node:module";const require=requireFrom(import.meta.url);' },
  });
  await mkdir(join(root, "etc/cni/net.d"), { recursive: true });
  const apart = ["--net", "--mount", "--pid", "--fork", "--kill-child", `--mount-proc=${join(root, "proc")}`];
  await execa("unshare", [...apart, "chroot", root, "/bin/sh", "/opt/guest/install.sh"]);

  const disk = join(folder, "disk.img");
  await execa("mke2fs", ["-q", "-t", "ext4", "-d", root, disk, "8G"]);
  await execa("rm", ["-rf", "--one-file-system", root]);
  return disk;
}
