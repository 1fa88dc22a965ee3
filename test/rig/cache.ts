import { existsSync } from "node:fs";
import { mkdir, rm, symlink } from "node:fs/promises";
import { basename, dirname, join } from "node:path";

const filling = new Map<string, Promise<string>>();

/** Resolves to `folder`, which `fill` makes first if it is not there. */
export function cached(folder: string, fill: (prefix: string) => Promise<void>): Promise<string> {
  const filled = filling.get(folder) ?? fillOnce(folder, fill);
  filling.set(folder, filled);
  return filled;
}

async function fillOnce(folder: string, fill: (prefix: string) => Promise<void>): Promise<string> {
  if (existsSync(folder)) return folder;
  await mkdir(dirname(folder), { recursive: true });
  // A conda prefix cannot be moved. So each caller fills its own and the first symlink wins,
  // which needs no lock and never shows half an install.
  const prefix = join(dirname(folder), `.${basename(folder)}-${process.pid}-${Date.now()}`);
  try {
    await fill(prefix);
    await symlink(basename(prefix), folder);
  } catch (error) {
    await rm(prefix, { recursive: true, force: true });
    if (!existsSync(folder)) throw error;
  }
  return folder;
}
