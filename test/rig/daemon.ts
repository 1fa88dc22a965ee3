import { execa } from "execa";
import { tellJanitor } from "./janitor.ts";

const MOST_LOG_CHARACTERS = 2_000_000;

export interface Exit {
  code: number | undefined;
  signal: string | undefined;
}

/** A long-running program that can be stopped and started again. Its log spans all of its runs. */
export class Daemon {
  readonly name: string;
  /** Read at each start. */
  command: string[];
  env: Record<string, string>;
  log = "";
  starts = 0;
  /** Settles when the latest run ends. */
  exited: Promise<Exit> = Promise.resolve({ code: undefined, signal: undefined });
  /** Set if the latest run ended without being asked to. */
  crash: Exit | undefined;
  #pid: number | undefined;
  #askedToEnd = false;

  constructor(name: string, command: string[], env: Record<string, string> = {}) {
    this.name = name;
    this.command = command;
    this.env = env;
  }

  get pid(): number | undefined {
    return this.#pid;
  }

  get running(): boolean {
    return this.#pid !== undefined;
  }

  start(): this {
    if (this.running) return this;
    const [file = "", ...args] = this.command;
    const child = execa(file, args, {
      // Its own process group, so that Ctrl-C reaches only us, and a kill takes its children too.
      detached: true,
      env: { ...isolatedEnv(), ...this.env },
      extendEnv: false,
      stdin: "ignore",
      buffer: false,
      reject: false,
    });
    const { pid } = child;
    this.#pid = pid;
    this.#askedToEnd = false;
    this.crash = undefined;
    this.starts++;
    if (pid !== undefined) tellJanitor("add", pid);
    for (const stream of [child.stdout, child.stderr]) {
      stream?.setEncoding("utf8").on("data", (text: string) => this.#append(text));
    }
    this.exited = child.then(({ exitCode: code, signal, shortMessage }) => {
      this.#append(`--- ${this.name} ended: ${signal ?? code ?? shortMessage}\n`);
      if (pid !== undefined) tellJanitor("drop", pid);
      this.#pid = undefined;
      if (!this.#askedToEnd) this.crash = { code, signal };
      return { code, signal };
    });
    return this;
  }

  /** SIGKILL. */
  kill(): Promise<Exit> {
    return this.#end("SIGKILL");
  }

  /** SIGTERM. */
  stop(): Promise<Exit> {
    return this.#end("SIGTERM");
  }

  /** For a run that should end by itself, which would otherwise count as a crash. */
  expectExit(): Promise<Exit> {
    this.#askedToEnd = true;
    this.crash = undefined;
    return this.exited;
  }

  async restart(): Promise<void> {
    await this.kill();
    this.start();
  }

  freeze(): void {
    this.#signal("SIGSTOP");
  }

  thaw(): void {
    this.#signal("SIGCONT");
  }

  tail(lines = 60): string {
    return `===== ${this.name} =====\n${this.log.trimEnd().split("\n").slice(-lines).join("\n")}`;
  }

  /** For polling loops, which would otherwise wait out their timeout on a program that is gone. */
  assertAlive(): void {
    if (this.crash) throw new Error(`${this.name} ended unexpectedly.\n${this.tail(20)}`);
  }

  #end(signal: NodeJS.Signals): Promise<Exit> {
    this.#askedToEnd = true;
    this.#signal(signal);
    return this.exited;
  }

  #signal(signal: NodeJS.Signals): void {
    if (this.#pid === undefined) return;
    try {
      process.kill(signal === "SIGKILL" ? -this.#pid : this.#pid, signal);
    } catch {
      // It ended a moment ago.
    }
  }

  #append(text: string): void {
    this.log += text;
    if (this.log.length > MOST_LOG_CHARACTERS) this.log = this.log.slice(-MOST_LOG_CHARACTERS / 2);
  }
}

/** Nothing that could point a child at the developer's own cluster, bus or proxy. */
export function isolatedEnv(): Record<string, string> {
  return { PATH: process.env.PATH ?? "", HOME: "/nonexistent", KUBECONFIG: "/nonexistent/kubeconfig" };
}
