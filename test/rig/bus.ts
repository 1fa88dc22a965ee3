import { mkdirSync, rmSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import dbus, { type MessageBus } from "dbus-next";
import { binary } from "./binaries.ts";
import { Daemon } from "./daemon.ts";
import { until } from "./wait.ts";

/** A dbus-daemon of the test's own, where a host's system bus would be under `hostRoot`. */
export class PrivateBus {
  readonly socket: string;
  readonly address: string;
  readonly services: BusService[] = [];
  #daemon: Daemon | undefined;

  constructor(hostRoot: string) {
    this.socket = join(hostRoot, "run/dbus/system_bus_socket");
    this.address = `unix:path=${this.socket}`;
  }

  /** Starts the daemon, and every service that was made for this bus. */
  async start({ maxConnections = 256 } = {}): Promise<void> {
    const config = join(dirname(this.socket), "bus.conf");
    mkdirSync(dirname(this.socket), { recursive: true });
    rmSync(this.socket, { force: true });
    writeFileSync(
      config,
      `<busconfig><listen>${this.address}</listen><auth>EXTERNAL</auth><policy context="default">
      <allow send_destination="*"/><allow receive_sender="*"/><allow own="*"/></policy>
      <limit name="max_connections_per_user">${maxConnections}</limit></busconfig>`,
    );
    const command = [await binary("dbus-daemon"), `--config-file=${config}`, "--nofork", "--print-address"];
    const daemon = new Daemon("dbus-daemon", command).start();
    this.#daemon = daemon;
    const listening = (): boolean => {
      daemon.assertAlive();
      return daemon.log.includes(",guid=");
    };
    await until("dbus-daemon listens", listening, { interval: 5 });
    await Promise.all(this.services.map((service) => service.start()));
  }

  async stop(): Promise<void> {
    await this.#daemon?.kill();
    for (const service of this.services) service.stop();
  }

  async restart(): Promise<void> {
    await this.stop();
    await this.start();
  }

  connect(): MessageBus {
    // Tests kill the bus under its clients on purpose.
    return dbus.sessionBus({ busAddress: this.address }).on("error", () => undefined);
  }
}

/** A stand-in for one of the host's daemons, on a connection of its own. */
export abstract class BusService {
  protected readonly bus: PrivateBus;
  readonly #name: string;
  readonly #path: string;
  #connection: MessageBus | undefined;

  constructor(bus: PrivateBus, name: string, path: string) {
    this.bus = bus;
    this.#name = name;
    this.#path = path;
    bus.services.push(this);
  }

  protected abstract createInterface(): dbus.interface.Interface;

  async start(): Promise<void> {
    this.#connection = this.bus.connect();
    this.#connection.export(this.#path, this.createInterface());
    await this.#connection.requestName(this.#name, dbus.NameFlag.ALLOW_REPLACEMENT | dbus.NameFlag.REPLACE_EXISTING);
  }

  stop(): void {
    // A call that is already on its way would be answered on the closed stream, which throws where nobody can catch it.
    if (this.#connection) this.#connection.send = () => undefined;
    this.#connection?.disconnect();
    this.#connection = undefined;
  }

  async restart(): Promise<void> {
    this.stop();
    await this.start();
  }

  protected signal(member: string, signature: string, body: unknown[], from = `${this.#name}.Manager`): void {
    this.#connection?.send(dbus.Message.newSignal(this.#path, from, member, signature, body));
  }
}

type Members = Parameters<typeof dbus.interface.Interface.configureMembers>[0];

/** dbus-next keeps an interface's members on its class, and finds their code there by name. */
export function defineInterface(name: string, members: Members, code: object): dbus.interface.Interface {
  class Served extends dbus.interface.Interface {}
  Object.defineProperties(Served.prototype, Object.getOwnPropertyDescriptors(code));
  for (const signal of Object.keys(members.signals ?? {})) Object.assign(Served.prototype, { [signal]: () => [] });
  Served.configureMembers(members);
  return new Served(name);
}
