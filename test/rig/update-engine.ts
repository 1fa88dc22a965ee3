import { rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import dbus from "dbus-next";
import { BusService, defineInterface, type PrivateBus } from "./bus.ts";

const NAME = "com.coreos.update1";
const PATH = "/com/coreos/update1";
const IDLE = "UPDATE_STATUS_IDLE";
const NEED_REBOOT = "UPDATE_STATUS_UPDATED_NEED_REBOOT";
const UNKNOWN_VERSION = "0.0.0";

/** Stands in for Flatcar's update_engine, with its quirks. */
export class UpdateEngine extends BusService {
  /** The version on the other partition, which any reboot would boot. */
  nextBoot: string | undefined;
  statusCalls = 0;
  readonly #sentinel: string;
  #status = IDLE;
  #version = UNKNOWN_VERSION;
  #lastChecked = 0;

  constructor(bus: PrivateBus, hostRoot: string) {
    super(bus, NAME, PATH);
    this.#sentinel = join(hostRoot, "run/reboot-required");
  }

  /** A restarted daemon remembers that an update is staged, but not which. */
  override async start(): Promise<void> {
    this.#status = this.#status === NEED_REBOOT ? NEED_REBOOT : IDLE;
    this.#version = UNKNOWN_VERSION;
    this.#lastChecked = 0;
    await super.start();
    this.ping();
  }

  stage(version: string): void {
    this.#lastChecked = Math.floor(Date.now() / 1000);
    for (const step of ["UPDATE_AVAILABLE", "DOWNLOADING", "FINALIZING"]) this.report(`UPDATE_STATUS_${step}`, version);
    this.nextBoot = version;
    writeFileSync(this.#sentinel, "");
    this.report(NEED_REBOOT, version);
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
      throw new dbus.DBusError("org.freedesktop.DBus.Error.Failed", "An update is in progress");
    }
    this.#status = IDLE;
    this.#version = UNKNOWN_VERSION;
  }

  /** What `locksmithctl send-need-reboot` does: the signal alone, from another connection. */
  async forgeSignal(): Promise<void> {
    const stranger = this.bus.connect();
    const body = [0, 0, NEED_REBOOT, "", 0];
    stranger.send(dbus.Message.newSignal(PATH, `${NAME}.Manager`, "StatusUpdate", "xdssx", body));
    // A round trip, so that the signal is out before the connection closes.
    await stranger.getProxyObject("org.freedesktop.DBus", "/org/freedesktop/DBus");
    stranger.disconnect();
  }

  /** Forgets all that a reboot would. */
  reset(): void {
    this.#status = IDLE;
    this.nextBoot = undefined;
    rmSync(this.#sentinel, { force: true });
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
      AttemptUpdate: () => undefined,
      ResetStatus: () => this.resetStatus(),
    });
  }

  #values(): unknown[] {
    const size = this.#version === UNKNOWN_VERSION ? 0 : 480_000_000;
    return [BigInt(this.#lastChecked), 0, this.#status, this.#version, BigInt(size)];
  }
}
