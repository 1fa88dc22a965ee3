import { because } from "../../../shared/api/causes.ts";
import type { HostWarning } from "../../../shared/api/node-reboot.ts";
import type { Blocker } from "../../../shared/api/reasons.ts";
import { messageOf } from "../../../shared/errors.ts";
import { plainText } from "../../../shared/text.ts";
import { isMasked, isNullLink, listHostFolder, readHostFile, undefinedIfMissing } from "../files.ts";

/** Of two files with one name, Zincati's code takes the later folder's. */
const FOLDERS = ["/usr/lib", "/run", "/etc"].map((top) => `${top}/zincati/config.d`);
const LOOPBACK = /^(localhost|127(\.\d+){3}|\[::1\])$/;

interface Updates {
  enabled?: unknown;
  strategy?: unknown;
  fleet_lock?: { base_url?: unknown };
}

interface Settings {
  strategy: string;
  server?: URL;
}

/** A Zincati that does not ask this node's agent before it reboots. */
export async function zincatiObstacles(hostRoot: string): Promise<Blocker[]> {
  const rival = (message: string): Blocker => ({
    ...because("RivalOnHost"),
    subject: "zincati",
    message,
    unblockedBy:
      'Set updates.strategy = "fleet_lock" with the agent\'s address in /etc/zincati/config.d/55-rota.toml, and restart zincati.service.',
  });
  try {
    const how = unaskedReboots(await readZincatiSettings(hostRoot));
    return how ? [rival(`Zincati ${how}, and would reboot this node undrained.`)] : [];
  } catch (error) {
    return [rival(`Cannot tell whether Zincati would reboot this node: ${plainText(messageOf(error))}`)];
  }
}

/** A Zincati that asks a port of this node where nobody answers. It then never even looks for an update. */
export async function zincatiWarnings(hostRoot: string, servedPort: number | undefined): Promise<HostWarning[]> {
  const settings = await readZincatiSettings(hostRoot).catch(() => undefined);
  if (!settings?.server || unaskedReboots(settings)) return [];
  const port = Number(settings.server.port || 80);
  if (port === servedPort) return [];
  const message = `Zincati asks port ${port} of this node, which the agent does not serve, so the node gets no updates.`;
  const unblockedBy = `Set the chart's agent.fleetLock to {enabled: true, port: ${port}}, or correct Zincati's base_url.`;
  return [{ cause: "ZincatiUnheard", message, unblockedBy }];
}

/** Undefined where no Zincati looks for updates. */
async function readZincatiSettings(hostRoot: string): Promise<Settings | undefined> {
  const files = await configFiles(hostRoot);
  if (files.length === 0 || (await isMasked(hostRoot, "zincati.service"))) return undefined;
  const fragments = await Promise.all(files.map((file) => updatesIn(hostRoot, file)));
  const last = (pick: (fragment: Updates) => unknown): unknown => fragments.map(pick).findLast((v) => v !== undefined);
  if (last(({ enabled }) => enabled) === false) return undefined;
  const url = String(last(({ fleet_lock }) => fleet_lock?.base_url));
  const strategy = String(last(({ strategy }) => strategy) || "immediate");
  return { strategy, server: URL.canParse(url) ? new URL(url) : undefined };
}

function unaskedReboots(settings: Settings | undefined): string | undefined {
  if (!settings) return undefined;
  const { strategy, server } = settings;
  if (strategy !== "fleet_lock") return `has the strategy ${plainText(strategy, 30)}`;
  // With no valid address it does not start.
  if (!server || LOOPBACK.test(server.hostname)) return undefined;
  return `asks another FleetLock server (${plainText(server.hostname, 60)})`;
}

/** In the order in which they are merged. */
async function configFiles(hostRoot: string): Promise<string[]> {
  const byName = new Map<string, string>();
  for (const folder of FOLDERS) {
    for (const name of await listHostFolder(hostRoot, folder)) {
      if (name.endsWith(".toml") && !name.startsWith(".")) byName.set(name, `${folder}/${name}`);
    }
  }
  return [...byName].sort(([a], [b]) => (a < b ? -1 : 1)).map(([, file]) => file);
}

async function updatesIn(hostRoot: string, file: string): Promise<Updates> {
  if (await isNullLink(hostRoot, file)) return {};
  const { parse } = await import("smol-toml");
  try {
    const text = (await readHostFile(hostRoot, file).catch(undefinedIfMissing)) ?? "";
    return (parse(text.replace(/^\uFEFF/, "")).updates ?? {}) as Updates;
  } catch (cause) {
    // The parser goes on to quote the file, where an address may hold a password.
    throw new Error(`${file}: ${messageOf(cause).split("\n")[0]}`, { cause });
  }
}
