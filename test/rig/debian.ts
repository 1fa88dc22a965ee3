import { mkdir, readdir, rm, symlink } from "node:fs/promises";
import { join } from "node:path";
import { execa } from "execa";

/** Unpacks the first of these packages that apt knows into `prefix`. It needs no root, and installs and starts nothing. */
export async function unpackDebian(packages: readonly string[], prefix: string): Promise<void> {
  const cwd = join(prefix, "apt");
  await mkdir(join(cwd, "lists/partial"), { recursive: true });
  const apt = ["--quiet", "-o", `Dir::State::Lists=${cwd}/lists`, "-o", `Dir::Cache=${cwd}`];
  await execa("apt-get", [...apt, "update"], { cwd });
  for (const name of packages) {
    const { failed } = await execa("apt-get", [...apt, "download", name], { cwd, reject: name === packages.at(-1) });
    if (!failed) break;
  }
  const archive = (await readdir(cwd)).find((name) => name.endsWith(".deb")) ?? "";
  await execa("dpkg-deb", ["--extract", archive, prefix], { cwd });
  await symlink("usr/bin", join(prefix, "bin"));
  await rm(cwd, { recursive: true });
}
