import { randomUUID } from "node:crypto";
import { mkdirSync, renameSync, symlinkSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { tempFolder } from "./janitor.ts";

/** The files of a Flatcar host that the agent reads. */
export class HostRoot {
  readonly path = tempFolder("host");
  readonly bootIdFile = join(this.path, "proc/sys/kernel/random/boot_id");
  readonly uptimeFile = join(this.path, "proc/uptime");
  readonly machineId = randomUUID().replaceAll("-", "");
  bootId = "";
  version = "";
  #bootedAt = 0;
  #osRelease = (version: string): string => `ID="flatcar"\nVERSION="${version}"\nVERSION_ID="${version}"\n`;

  constructor(version: string, uptime: number) {
    this.write("etc/machine-id", `${this.machineId}\n`);
    this.write("etc/flatcar/update.conf", "REBOOT_STRATEGY=off\n");
    this.write("usr/share/flatcar/update.conf", "GROUP=stable\n");
    mkdirSync(join(this.path, "run"));
    symlinkSync("../usr/lib/os-release", join(this.path, "etc/os-release"));
    this.boot(version);
    this.setUptime(uptime);
  }

  boot(version: string): void {
    this.bootId = randomUUID();
    this.version = version;
    this.write("usr/lib/os-release", this.#osRelease(version));
    this.write("proc/sys/kernel/random/boot_id", `${this.bootId}\n`);
    this.setUptime(0);
  }

  /** For another system than Flatcar: what os-release says, now and on later boots. */
  setOsRelease(textFor: (version: string) => string): void {
    this.#osRelease = textFor;
    this.write("usr/lib/os-release", textFor(this.version));
  }

  setUptime(uptime: number): void {
    this.#bootedAt = Date.now() - uptime;
    this.tick();
  }

  /** A plain file does not count the seconds by itself. */
  tick(): void {
    this.write("proc/uptime", `${((Date.now() - this.#bootedAt) / 1000).toFixed(2)} 0.00\n`);
  }

  /** Atomic, so that the agent never reads half a file. Returns the full path. */
  write(relativePath: string, content: string, mode = 0o644): string {
    const path = join(this.path, relativePath);
    mkdirSync(dirname(path), { recursive: true });
    writeFileSync(`${path}.new`, content, { mode });
    renameSync(`${path}.new`, path);
    return path;
  }
}
