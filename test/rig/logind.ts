import dbus from "dbus-next";
import { BusService, defineInterface, type PrivateBus } from "./bus.ts";

const NAME = "org.freedesktop.login1";
const OBEY_INHIBITORS = 0x01;
const SKIP_INHIBITORS = 0x10;

export type RebootBehaviour =
  | "reboot"
  /** Says yes, and then the shutdown fails to start. */
  | "accept-and-do-nothing"
  /** Says yes and is `PreparingForShutdown` for ever. */
  | "accept-and-hang"
  | "refuse"
  /** Starts the shutdown, but leaves the bus without replying. */
  | "drop-reply";

export interface Inhibitor {
  what: string;
  who: string;
  why: string;
  mode: "block" | "block-weak" | "delay";
  uid: number;
  pid: number;
}

/** Stands in for systemd-logind. All that it does about a reboot is call `onShutdown`. */
export class Logind extends BusService {
  behaviour: RebootBehaviour = "reboot";
  /** From 257, a block inhibitor stops root too. */
  systemdVersion = 257;
  preparingForShutdown = false;
  inhibitors: Inhibitor[] = [];
  /** Every reboot call, whatever came of it. */
  readonly calls: { at: number; flags: number }[] = [];
  onShutdown: () => void = () => undefined;

  constructor(bus: PrivateBus) {
    super(bus, NAME, "/org/freedesktop/login1");
  }

  /** Returns the function that releases the lock. */
  inhibit(lock: Partial<Inhibitor> = {}): () => void {
    const held: Inhibitor = { what: "shutdown", who: "backup", why: "Busy", mode: "block", uid: 0, pid: 4242, ...lock };
    this.inhibitors.push(held);
    return () => {
      this.inhibitors = this.inhibitors.filter((other) => other !== held);
    };
  }

  /** Forgets all that a reboot would. */
  reset(): void {
    this.preparingForShutdown = false;
    this.inhibitors = [];
  }

  protected createInterface(): dbus.interface.Interface {
    const logind = this;
    const members = {
      methods: {
        Reboot: { inSignature: "b" },
        RebootWithFlags: { inSignature: "t" },
        CanReboot: { outSignature: "s" },
        ListInhibitors: { outSignature: "a(ssssuu)" },
      },
      properties: { PreparingForShutdown: { signature: "b", access: dbus.interface.ACCESS_READ } },
      signals: { PrepareForShutdown: { signature: "b" } },
    } as const;
    return defineInterface(`${NAME}.Manager`, members, {
      Reboot: () => this.#reboot(0),
      RebootWithFlags: (flags: bigint) => this.#reboot(Number(flags)),
      CanReboot: () => (this.behaviour === "refuse" ? "no" : "yes"),
      ListInhibitors: () =>
        this.inhibitors.map(({ what, who, why, mode, uid, pid }) => [what, who, why, mode, uid, pid]),
      get PreparingForShutdown(): boolean {
        return logind.preparingForShutdown;
      },
    });
  }

  #reboot(flags: number): Promise<never> | undefined {
    this.calls.push({ at: Date.now(), flags });
    this.#refuseIfDue(flags);
    this.signal("PrepareForShutdown", "b", [true]);
    if (this.behaviour === "accept-and-do-nothing") {
      this.signal("PrepareForShutdown", "b", [false]);
      return undefined;
    }
    this.preparingForShutdown = true;
    if (this.behaviour !== "accept-and-hang") setImmediate(this.onShutdown);
    if (this.behaviour !== "drop-reply") return undefined;
    // The bus then tells the caller NoReply. It may itself be gone before we are back.
    this.restart().catch(() => undefined);
    return new Promise(() => undefined);
  }

  #refuseIfDue(flags: number): void {
    const strict = this.systemdVersion >= 257;
    if (flags & SKIP_INHIBITORS && !strict) {
      throw new dbus.DBusError("org.freedesktop.DBus.Error.InvalidArgs", "Invalid flags parameter");
    }
    if (this.behaviour === "refuse")
      throw new dbus.DBusError("org.freedesktop.DBus.Error.AccessDenied", "Access denied");
    if (this.preparingForShutdown) {
      throw new dbus.DBusError(
        `${NAME}.OperationInProgress`,
        "There's already a shutdown or sleep operation in progress",
      );
    }
    const blocks = ({ what, mode, uid }: Inhibitor): boolean => {
      if (!what.split(":").includes("shutdown") || mode === "delay" || flags & SKIP_INHIBITORS) return false;
      return (strict && mode === "block") || (Boolean(flags & OBEY_INHIBITORS) && uid !== 0);
    };
    if (this.inhibitors.some(blocks)) {
      const error = strict ? `${NAME}.BlockedByInhibitorLock` : "org.freedesktop.DBus.Error.AccessDenied";
      throw new dbus.DBusError(error, "Operation denied due to active block inhibitor");
    }
  }
}
