import { mkdir, readdir, readFile, rm, symlink, writeFile } from "node:fs/promises";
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

/**
 * For a program that has the folder of its data compiled in, with no flag for it. The unpacked copy is given a relative
 * path of the same length, so it finds its data when it runs in its prefix.
 */
export async function relocate(program: string, folder: string): Promise<void> {
  const relative = folder.slice(1).replace("/", "//");
  await writeFile(program, (await readFile(program, "latin1")).replaceAll(folder, relative), "latin1");
}
