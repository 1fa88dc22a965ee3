import { existsSync, mkdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import dbus from "dbus-next";
import { UNSTAGED_FILE } from "../../shared/rules/unstaging.ts";
import { BusService, defineInterface, type PrivateBus } from "./bus.ts";
import { NO_UPDATE, offerOf } from "./omaha.ts";

const NAME = "com.coreos.update1";
const PATH = "/com/coreos/update1";
const IDLE = "UPDATE_STATUS_IDLE";
const NEED_REBOOT = "UPDATE_STATUS_UPDATED_NEED_REBOOT";
const UNKNOWN_VERSION = "0.0.0";

/** Under the host's root. */
export const ENGINE_FILES = {
  sentinel: "run/reboot-required",
  completed: "run/update_engine_autoupdate_completed",
  response: "var/lib/update_engine/prefs/full-response",
  previousVersion: "var/lib/update_engine/prefs/previous-version",
};

/** Stands in for Flatcar's update_engine, with its quirks. update-engine-real.test.ts compares the two. */
export class UpdateEngine extends BusService {
  /** The version on the other partition, which any reboot would boot. */
  nextBoot: string | undefined;
  statusCalls = 0;
  /** A check marks the boot good. Without one that takes 45 s, which few tests care to wait for. */
  checksAfterBoot = true;
  readonly #hostRoot: string;
  #status = IDLE;
  #version = UNKNOWN_VERSION;
  #lastChecked = 0;
  #progress = 0;
  #isNewBoot = false;

  constructor(bus: PrivateBus, hostRoot: string) {
    super(bus, NAME, PATH);
    this.#hostRoot = hostRoot;
  }

  /** A restarted daemon remembers that an update is staged, but not which. */
  override async start(): Promise<void> {
    this.#status = existsSync(this.#path("completed")) ? NEED_REBOOT : IDLE;
    this.#version = UNKNOWN_VERSION;
    this.#lastChecked = 0;
    this.#progress = 0;
    await super.start();
    this.ping();
    if (this.#isNewBoot && this.checksAfterBoot) this.findNothing();
    this.#isNewBoot = false;
  }

  findNothing(): void {
    this.#check(NO_UPDATE);
    this.#lastChecked = Math.floor(Date.now() / 1000);
    this.report(IDLE);
  }

  /** An HTTP error leaves the file empty. A `page` is what a proxy sends with status 200. */
  failCheck(page = ""): void {
    this.#check(page);
    this.fail();
  }

  /** Stops in mid-download, until `finish` or `fail`. */
  download(version: string): void {
    this.#check(offerOf(version));
    this.#lastChecked = Math.floor(Date.now() / 1000);
    this.report("UPDATE_STATUS_UPDATE_AVAILABLE", version);
    this.#progress = 0.5;
    this.report("UPDATE_STATUS_DOWNLOADING");
  }

  finish(): void {
    this.#receiveTheRest();
    this.#progress = 0;
    this.report("UPDATE_STATUS_FINALIZING");
    this.nextBoot = this.#version;
    this.#write("sentinel", "");
    this.#write("completed", "");
    this.#write("previousVersion", this.#runningVersion());
    this.report(NEED_REBOOT);
  }

  fail(): void {
    if (this.#progress > 0) this.#receiveTheRest();
    this.#progress = 0;
    this.report("UPDATE_STATUS_REPORTING_ERROR_EVENT");
    this.report(IDLE, UNKNOWN_VERSION);
  }

  stage(version: string): void {
    this.download(version);
    this.finish();
  }

  /** Enters any status, and signals it. */
  report(status: string, version = this.#version): void {
    this.#status = status;
    this.#version = version;
    this.ping();
  }

  /** Repeats the current status, as the real one does periodically while staged. */
  ping(): void {
    this.signal("StatusUpdate", "xdssx", this.#values());
  }

  /** Sends no signal, and leaves the sentinel file and the partition as they are. */
  resetStatus(): void {
    if (this.#status !== IDLE && this.#status !== NEED_REBOOT) {
      throw new dbus.DBusError("org.freedesktop.DBus.GLib.ErrorError", "An update is in progress");
    }
    this.#status = IDLE;
    this.#version = UNKNOWN_VERSION;
    rmSync(this.#path("completed"), { force: true });
  }

  /** What the commands in a halt's advice do. */
  unstage(): void {
    this.resetStatus();
    this.nextBoot = undefined;
    rmSync(this.#path("sentinel"), { force: true });
    write(join(this.#hostRoot, UNSTAGED_FILE), "");
  }

  /** What `locksmithctl send-need-reboot` does: the signal alone, from another connection. */
  async forgeSignal(status = NEED_REBOOT): Promise<void> {
    const stranger = this.bus.connect();
    const body = [0, 0, status, "", 0];
    stranger.send(dbus.Message.newSignal(PATH, `${NAME}.Manager`, "StatusUpdate", "xdssx", body));
    // A round trip, so that the signal is out before the connection closes.
    await stranger.getProxyObject("org.freedesktop.DBus", "/org/freedesktop/DBus");
    stranger.disconnect();
  }

  /** Forgets all that a reboot would. */
  reset(): void {
    this.#status = IDLE;
    this.nextBoot = undefined;
    this.#isNewBoot = true;
    const inRun = [this.#path("sentinel"), this.#path("completed"), join(this.#hostRoot, UNSTAGED_FILE)];
    for (const file of inRun) rmSync(file, { force: true });
  }

  protected createInterface(): dbus.interface.Interface {
    const members = {
      methods: { GetStatus: { outSignature: "xdssx" }, AttemptUpdate: {}, ResetStatus: {} },
      signals: { StatusUpdate: { signature: "xdssx" } },
    };
    return defineInterface(`${NAME}.Manager`, members, {
      GetStatus: () => {
        this.statusCalls++;
        return this.#values();
      },
      // The test decides when a check runs, and how it ends.
      AttemptUpdate: () => undefined,
      ResetStatus: () => this.resetStatus(),
    });
  }

  #check(response: string): void {
    this.report("UPDATE_STATUS_CHECKING_FOR_UPDATE");
    this.#write("previousVersion", "");
    this.#write("response", response);
  }

  #receiveTheRest(): void {
    this.#progress = 1;
    this.ping();
  }

  #runningVersion(): string {
    const osRelease = readFileSync(join(this.#hostRoot, "usr/lib/os-release"), "utf8");
    return /^VERSION_ID="?([^"\n]*)/m.exec(osRelease)?.[1] ?? "";
  }

  #path(file: keyof typeof ENGINE_FILES): string {
    return join(this.#hostRoot, ENGINE_FILES[file]);
  }

  #write(file: keyof typeof ENGINE_FILES, content: string): void {
    write(this.#path(file), content);
  }

  #values(): unknown[] {
    const size = this.#version === UNKNOWN_VERSION ? 0 : 480_000_000;
    return [BigInt(this.#lastChecked), this.#progress, this.#status, this.#version, BigInt(size)];
  }
}

function write(path: string, content: string): void {
  mkdirSync(dirname(path), { recursive: true, mode: 0o700 });
  writeFileSync(path, content, { mode: 0o600 });
}
