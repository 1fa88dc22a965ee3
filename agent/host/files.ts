import { lstat, readFile, readlink } from "node:fs/promises";
import { join, posix } from "node:path";

/** The kernel's own limit. */
const MAX_SYMLINKS = 40;

/**
 * Where a host's path is in this container. Symlinks are followed as the host would follow them: left to the kernel,
 * an absolute one would lead into the container's own files. Throws ENOENT if there is no such file.
 */
export async function resolveOnHost(hostRoot: string, path: string): Promise<string> {
  const remaining = path.split("/");
  let resolved = "/";
  let links = 0;
  for (let part = remaining.shift(); part !== undefined; part = remaining.shift()) {
    const next = posix.join(resolved, part);
    if (next === "/" || !(await lstat(join(hostRoot, next))).isSymbolicLink()) {
      resolved = next;
      continue;
    }
    if (++links > MAX_SYMLINKS) throw new Error(`${path} on the host is a loop of symlinks`);
    const target = await readlink(join(hostRoot, next));
    if (posix.isAbsolute(target)) resolved = "/";
    remaining.unshift(...target.split("/"));
  }
  return join(hostRoot, resolved);
}

export async function readHostFile(hostRoot: string, path: string): Promise<string> {
  return readFile(await resolveOnHost(hostRoot, path), "utf8");
}

/** The `KEY=value` lines of a file, without their quotes. Undefined if there is no such file. */
export async function readSettings(hostRoot: string, path: string): Promise<Record<string, string> | undefined> {
  const text = await readHostFile(hostRoot, path).catch(undefinedIfMissing);
  if (text === undefined) return undefined;
  const lines = text.matchAll(/^[ \t]*(\w+)=(["']?)(.*?)\2[ \t]*$/gm);
  return Object.fromEntries([...lines].map(([, key, , value]) => [key, value]));
}

/** For `catch`: a missing file is an answer, and any other failure is not. */
export function undefinedIfMissing(error: NodeJS.ErrnoException): undefined {
  if (error.code === "ENOENT") return undefined;
  throw error;
}
