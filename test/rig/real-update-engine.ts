import { once } from "node:events";
import { mkdirSync, realpathSync, statSync } from "node:fs";
import { createServer, type ServerResponse } from "node:http";
import { join } from "node:path";
import { text } from "node:stream/consumers";
import { execa } from "execa";
import { binary } from "./binaries.ts";
import { Daemon } from "./daemon.ts";
import type { HostRoot } from "./host-root.ts";
import { NO_UPDATE, OMAHA_PORT, PAYLOAD } from "./omaha.ts";

/** Written in place of the partition table, when the daemon runs flatcar-setgoodroot. */
export const MARKED_GOOD = "run/marked-good";

/** Told that the new partition is the running one, the daemon runs /usr/postinst and mounts nothing. */
const NO_MOUNT = "#include <errno.h>\nint mount(void) { errno = EEXIST; return -1; }\n";

/** Runs in the sandbox, where it joins that network's loopback to the test's update server. */
const LAUNCHER = `
const net = require("node:net");
net.createServer((client) => require("node:stream").pipeline(client, net.connect("/run/omaha"), client, () => {}))
  .listen(${OMAHA_PORT}, "127.0.0.1", () => require("node:child_process")
    .spawn(process.argv[1], ["-foreground"], { stdio: "inherit", env: { ...process.env, LD_PRELOAD: "/usr/no-mount.so" } })
    .on("exit", () => process.exit(1)));`;

/**
 * A build of Flatcar's update_engine, in namespaces of its own. It sees the test's host root and its own libraries:
 * no disk, no network and no bus but the test's. Its partitions are files, and its two scripts are ours.
 */
export class RealUpdateEngine {
  readonly daemon = new Daemon("update_engine", []);
  /** The update server's next answer to a check. */
  answer = { status: 200, body: NO_UPDATE };
  /** A download that has had its first half. */
  download: { finish(): void; corrupt(): void } | undefined;
  readonly #server = createServer(async (request, response) => {
    const body = await text(request);
    response.setHeader("connection", "close");
    if (request.method === "GET") return this.#serveHalf(response);
    const { status, body: reply } = body.includes("<updatecheck") ? this.answer : { status: 200, body: "" };
    response.writeHead(status).end(reply);
  });

  static async on(root: HostRoot, program: string): Promise<RealUpdateEngine> {
    const engine = new RealUpdateEngine();
    await furnish(root);
    await once(engine.#server.listen(join(root.path, "run/omaha")), "listening");
    engine.daemon.command = await sandboxed(root.path, realpathSync(program));
    engine.daemon.env = { DBUS_SYSTEM_BUS_ADDRESS: "unix:path=/run/dbus/system_bus_socket" };
    return engine;
  }

  async dispose(): Promise<void> {
    await this.daemon.kill();
    this.#server.close().closeAllConnections();
  }

  #serveHalf(response: ServerResponse): void {
    const half = PAYLOAD.length >> 1;
    response.writeHead(200, { "content-length": PAYLOAD.length }).write(PAYLOAD.subarray(0, half));
    this.download = {
      finish: () => response.end(PAYLOAD.subarray(half)),
      corrupt: () => response.end(Buffer.alloc(PAYLOAD.length - half)),
    };
  }
}

async function furnish(root: HostRoot): Promise<void> {
  root.write("etc/flatcar/update.conf", `REBOOT_STRATEGY=off\nSERVER=http://127.0.0.1:${OMAHA_PORT}/\n`);
  root.write("usr/share/flatcar/release", `FLATCAR_RELEASE_VERSION=${root.version}\n`);
  root.write("usr/sbin/flatcar-setgoodroot", `#!/bin/sh\n: > /${MARKED_GOOD}\n`, 0o755);
  root.write("usr/postinst", "#!/bin/sh\n: > /run/reboot-required\n", 0o755);
  root.write("disk/vda3", "\0".repeat(4096));
  // The daemon finds its partition by looking for the device number of /usr in /sys.
  const { dev } = statSync(join(root.path, "usr"));
  root.write("sys/block/vda3/dev", `${(dev >> 8) & 0xfff}:${(dev & 0xff) | ((dev >> 12) & 0xfff00)}\n`);
  mkdirSync(join(root.path, "var/lib/update_engine/prefs"), { recursive: true });
  await execa("cc", ["-shared", "-fPIC", "-xc", "-", "-o", join(root.path, "usr/no-mount.so")], { input: NO_MOUNT });
}

async function sandboxed(root: string, program: string): Promise<string[]> {
  const programs = [program, process.execPath, "/bin/sh"];
  const libraries = (await execa("ldd", programs)).stdout.match(/\/\S+(?= \(0x)/g) ?? [];
  return [
    ...[await binary("bwrap"), "--unshare-user", "--unshare-net", "--unshare-pid", "--unshare-ipc"],
    ...["--die-with-parent", "--cap-drop", "ALL", "--dev", "/dev", "--dir", "/tmp", "--dir", "/boot/flatcar"],
    ...["run", "var/lib", "etc/flatcar", "usr", "sys"].flatMap((path) => ["--bind", join(root, path), `/${path}`]),
    ...["--symlink", "/run", "/var/run", "--ro-bind", join(root, "disk/vda3"), "/dev/vda3"],
    ...[...new Set([...programs, ...libraries])].flatMap((path) => ["--ro-bind", path, path]),
    ...[process.execPath, "-e", LAUNCHER, program],
  ];
}
