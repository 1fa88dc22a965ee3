import { connect } from "node:net";
import { join } from "node:path";
import { text } from "node:stream/consumers";
import { Daemon } from "../rig/daemon.ts";
import { linkOf } from "./network.ts";
import { guestDebian } from "./parts.ts";

/** Fixed addresses let QEMU reuse the code that it has translated, and coarse timers wake Go programs less. */
const EASY_TO_EMULATE = "mitigations=off norandmaps nokaslr highres=off init_on_alloc=0";

/** A QEMU machine with real systemd, logind, D-Bus, containerd and kubelet. */
export class Guest {
  readonly number: number;
  /** Its Node's too. */
  readonly name: string;
  /** Its log is the guest's console. */
  readonly qemu: Daemon;

  constructor(number: number) {
    this.number = number;
    this.name = `vm${number}`;
    this.qemu = new Daemon(this.name, []);
  }

  /** Guests share the disk's file. Each keeps its own changes, through reboots, until it is stopped. */
  async boot(disk: string): Promise<void> {
    const system = await guestDebian();
    const identity = `systemd.hostname=${this.name} rota.guest=${this.number}`;
    this.qemu.command = [
      ...["qemu-system-x86_64", "-accel", "tcg", "-m", "2G", "-nodefaults", "-display", "none", "-serial", "stdio"],
      ...["-kernel", join(system, "vmlinuz"), "-initrd", join(system, "initrd.img")],
      ...["-append", `root=/dev/vda rw console=ttyS0 net.ifnames=0 quiet ${EASY_TO_EMULATE} ${identity}`],
      ...["-drive", `file=${disk},format=raw,if=virtio,cache=unsafe,snapshot=on`, "-device", "virtio-rng-pci"],
      ...["-nic", `tap,model=virtio-net-pci,ifname=${linkOf(this.number).device},script=no,downscript=no`],
    ];
    this.qemu.start();
  }

  /** Runs a script in the guest as root, and returns its output. Rejects if it fails. */
  async run(script: string): Promise<string> {
    const socket = connect(7000, linkOf(this.number).address).setTimeout(180_000, () => socket.destroy());
    socket.write(`(set -e; ${script}) </dev/null 2>&1; echo "exit $?"; exit\n`);
    const output = await text(socket);
    if (!output.endsWith("exit 0\n")) throw new Error(`In ${this.name}, \`${script}\` failed:\n${output}`);
    return output.slice(0, -"exit 0\n".length).trim();
  }

  bootId(): Promise<string> {
    return this.run("cat /proc/sys/kernel/random/boot_id");
  }

  async stageUpdate(): Promise<void> {
    await this.run("systemctl kill --signal=USR2 update-engine");
  }
}
