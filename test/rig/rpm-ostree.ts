import { rmSync } from "node:fs";
import { join } from "node:path";
import dbus from "dbus-next";
import { BusService, defineInterface, type PrivateBus } from "./bus.ts";
import type { HostRoot } from "./host-root.ts";

const NAME = "org.projectatomic.rpmostree1";
const PROPERTIES = "org.freedesktop.DBus.Properties";
const LOCK_FILE = "run/ostree/staged-deployment-locked";
export const ROLLBACK_VERSION = "40.20240416.3.1";

type Entry = Record<string, dbus.Variant>;

/** Stands in for rpm-ostree's daemon, written from its source. */
export class RpmOstree extends BusService {
  /** `Reload` fails. */
  isBroken = false;
  /** The image's version label, where os-release has only that of its base. */
  label: string | undefined;
  readonly #root: HostRoot;
  #staged: { version: string; locked: boolean; isRollback?: boolean } | undefined;
  /** As of the daemon's last look at the disk. */
  #deployments: Entry[] = [];

  constructor(bus: PrivateBus, root: HostRoot) {
    super(bus, NAME, "/org/projectatomic/rpmostree1/Sysroot");
    this.#root = root;
  }

  /** What a plain reboot would boot. It discards a locked deployment. */
  get nextBoot(): string | undefined {
    return this.#staged?.locked ? undefined : this.#staged?.version;
  }

  override async start(): Promise<void> {
    this.#load();
    await super.start();
  }

  /** Zincati stages locked. With `unseen`, as when bootc does it, the daemon knows only after `Reload`. */
  stage(version: string, { locked = false, unseen = false } = {}): void {
    this.reset();
    this.#staged = { version, locked };
    if (locked) this.#root.write(LOCK_FILE, "");
    if (!unseen) this.#announce();
  }

  /** `rpm-ostree cleanup --pending` */
  unstage(): void {
    this.reset();
    this.#announce();
  }

  /** `rpm-ostree rollback` */
  rollBack(): void {
    if (this.#staged && !this.#staged.isRollback) throw new Error("Staged deployment (remove with cleanup -p)");
    this.#staged = { version: ROLLBACK_VERSION, locked: false, isRollback: true };
    this.#announce();
  }

  /** Forgets all that a reboot would. */
  reset(): void {
    this.#staged = undefined;
    rmSync(join(this.#root.path, LOCK_FILE), { force: true });
  }

  protected createInterface(): dbus.interface.Interface {
    const deployments = (): Entry[] => this.#deployments;
    const members = {
      methods: { Reload: {} },
      properties: { Deployments: { signature: "aa{sv}", access: dbus.interface.ACCESS_READ } },
    } as const;
    return defineInterface(`${NAME}.Sysroot`, members, {
      Reload: () => {
        if (this.isBroken) throw new dbus.DBusError("org.projectatomic.rpmostreed.Error.Failed", "Reading the sysroot");
        this.#load();
      },
      get Deployments(): Entry[] {
        return deployments();
      },
    });
  }

  #announce(): void {
    this.#load();
    const changed = { Deployments: new dbus.Variant("aa{sv}", this.#deployments) };
    this.signal("PropertiesChanged", "sa{sv}as", [`${NAME}.Sysroot`, changed, []], PROPERTIES);
  }

  #load(): void {
    const staged = this.#staged && {
      ...entry(this.#staged.version, { staged: !this.#staged.isRollback, booted: false }),
      ...(this.#staged.locked && { "finalization-locked": new dbus.Variant("b", true) }),
    };
    this.#deployments = [
      ...(staged ? [staged] : []),
      entry(this.label ?? this.#root.version, { staged: false, booted: true }),
      ...(this.#staged?.isRollback ? [] : [entry(ROLLBACK_VERSION, { staged: false, booted: false })]),
    ];
  }
}

function entry(version: string, { staged, booted }: { staged: boolean; booted: boolean }): Entry {
  return {
    version: new dbus.Variant("s", version),
    timestamp: new dbus.Variant("t", 1_732_000_000n),
    packages: new dbus.Variant("as", []),
    "base-commit-meta": new dbus.Variant("a{sv}", { "ostree.bootable": new dbus.Variant("b", true) }),
    staged: new dbus.Variant("b", staged),
    booted: new dbus.Variant("b", booted),
  };
}
