import { type ChildProcessByStdio, spawn } from "node:child_process";
import { once } from "node:events";
import { mkdtempSync } from "node:fs";
import { rm } from "node:fs/promises";
import type { Socket } from "node:net";
import { tmpdir } from "node:os";
import { join } from "node:path";
import type { Writable } from "node:stream";
import { REPO_ROOT } from "./binaries.ts";

let janitor: ChildProcessByStdio<Writable, null, null> | undefined;

/** Exit handlers do not run after SIGKILL or a crash, but a pipe always closes. So another process cleans up. */
export function tellJanitor(action: "add" | "drop", groupOrFolder: number | string): void {
  if (!janitor) {
    if (action === "drop") return;
    const script = join(REPO_ROOT, "test/rig/janitor.mjs");
    janitor = spawn(process.execPath, [script], { detached: true, stdio: ["pipe", "ignore", "ignore"] });
    janitor.unref();
    (janitor.stdin as Socket).unref();
  }
  janitor.stdin.write(`${JSON.stringify([action, groupOrFolder])}\n`);
}

/** Has the janitor do now what it would do after this process ends, and waits for that. */
export async function sweep(): Promise<void> {
  const leaving = janitor;
  if (!leaving) return;
  janitor = undefined;
  leaving.ref();
  leaving.stdin.end();
  await once(leaving, "exit");
}

/** A folder that goes when this process does, at the latest. Keep the name short: socket paths hold 104 bytes. */
export function tempFolder(name: string): string {
  const folder = mkdtempSync(join(process.platform === "darwin" ? "/tmp" : tmpdir(), `rota-${name}-`));
  tellJanitor("add", folder);
  return folder;
}

export async function removeFolder(folder: string): Promise<void> {
  await rm(folder, { recursive: true, force: true, maxRetries: 3 });
  tellJanitor("drop", folder);
}
