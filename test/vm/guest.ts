import { connect } from "node:net";
import { networkInterfaces } from "node:os";
import { join } from "node:path";
import { text } from "node:stream/consumers";
import type { ControlPlane } from "../rig/control-plane.ts";
import { Daemon } from "../rig/daemon.ts";
import { removeFolder, tempFolder } from "../rig/janitor.ts";
import { freePort } from "../rig/ports.ts";
import { writeDisk } from "./disk.ts";
import { guestDebian } from "./parts.ts";

export const NODE = "vm";

/** A QEMU machine with real systemd, logind, D-Bus, containerd and kubelet. */
export class Guest {
  /** Its log is the guest's console. */
  readonly qemu = new Daemon("the guest", []);
  readonly #folder = tempFolder("vm");
  #shellPort = 0;

  async boot(plane: ControlPlane): Promise<void> {
    if (Object.keys(networkInterfaces()).some((name) => name !== "lo")) {
      throw new Error("The guest needs a network namespace of its own. Run `npm run test:vm`.");
    }
    const system = await guestDebian();
    const disk = await writeDisk(this.#folder, plane);
    this.#shellPort = await freePort();
    this.qemu.command = [
      ...["qemu-system-x86_64", "-accel", "tcg", "-m", "3G", "-nodefaults", "-display", "none", "-serial", "stdio"],
      ...["-kernel", join(system, "vmlinuz"), "-initrd", join(system, "initrd.img")],
      ...["-append", "root=/dev/vda rw console=ttyS0 net.ifnames=0 mitigations=off quiet rota.guest"],
      ...["-drive", `file=${disk},format=raw,if=virtio,cache=unsafe`, "-device", "virtio-rng-pci"],
      ...["-nic", `user,model=virtio-net-pci,hostfwd=tcp:127.0.0.1:${this.#shellPort}-:7000`],
    ];
    this.qemu.start();
  }

  /** Runs a script in the guest as root, and returns its output. Rejects if it fails. */
  async run(script: string): Promise<string> {
    const socket = connect(this.#shellPort, "127.0.0.1").setTimeout(180_000, () => socket.destroy());
    socket.write(`(set -e; ${script}) </dev/null 2>&1; echo "exit $?"; exit\n`);
    const output = await text(socket);
    if (!output.endsWith("exit 0\n")) throw new Error(`In the guest, \`${script}\` failed:\n${output}`);
    return output.slice(0, -"exit 0\n".length).trim();
  }

  bootId(): Promise<string> {
    return this.run("cat /proc/sys/kernel/random/boot_id");
  }

  async stop(): Promise<void> {
    await this.qemu.kill();
    await removeFolder(this.#folder);
  }
}
