import { lstatSync, readdirSync, readFileSync, readlinkSync } from "node:fs";
import { join, posix } from "node:path";

// These few small files are read at every step of a turn. The calls block, since a trip to the thread pool and back for
// each part of each path costs many times as much.

/** The kernel's own limit. */
const MAX_SYMLINKS = 40;
const MAX_FILE_BYTES = 1024 * 1024;
const UNIT_FOLDERS = ["/etc/systemd/system", "/run/systemd/system"];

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
    if (next === "/" || !lstatSync(join(hostRoot, next)).isSymbolicLink()) {
      resolved = next;
      continue;
    }
    if (++links > MAX_SYMLINKS) throw new Error(`${path} on the host is a loop of symlinks`);
    const target = readlinkSync(join(hostRoot, next));
    if (posix.isAbsolute(target)) resolved = "/";
    remaining.unshift(...target.split("/"));
  }
  return join(hostRoot, resolved);
}

export async function readHostFile(hostRoot: string, path: string): Promise<string> {
  const file = await resolveOnHost(hostRoot, path);
  const stats = lstatSync(file);
  if (stats.isFIFO()) throw new Error(`${path} on the host is a pipe, which may never end`);
  if (stats.size > MAX_FILE_BYTES) throw new Error(`${path} on the host is larger than 1 MiB`);
  return readFileSync(file, "utf8");
}

/** When a file was last touched, by the host's clock. Undefined if there is no such file. */
export function changedAt(hostRoot: string, path: string): Promise<number | undefined> {
  return resolveOnHost(hostRoot, path)
    .then((file) => Math.floor(lstatSync(file).mtimeMs))
    .catch(undefinedIfMissing);
}

/** Empty if there is no such folder. */
export async function listHostFolder(hostRoot: string, path: string): Promise<string[]> {
  const folder = await resolveOnHost(hostRoot, path).catch(undefinedIfMissing);
  return folder ? readdirSync(folder) : [];
}

/** A link to /dev/null is how systemd and Zincati turn a file off. */
export async function isNullLink(hostRoot: string, path: string): Promise<boolean> {
  try {
    const folder = await resolveOnHost(hostRoot, posix.dirname(path));
    return posix.resolve(posix.dirname(path), readlinkSync(join(folder, posix.basename(path)))) === "/dev/null";
  } catch {
    return false;
  }
}

export async function isMasked(hostRoot: string, unit: string): Promise<boolean> {
  return (await Promise.all(UNIT_FOLDERS.map((folder) => isNullLink(hostRoot, `${folder}/${unit}`)))).includes(true);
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
