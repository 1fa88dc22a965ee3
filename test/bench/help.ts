import { execa } from "execa";
import { type CommandResult, runRota } from "../rig/cluster.ts";
import { isolatedEnv } from "../rig/daemon.ts";
import { type Benchmark, formatted, median, repeat, spreadOf, timed } from "./figure.ts";

/** A command that fails is quick, and must not count. */
export async function succeeding(command: Promise<CommandResult>): Promise<void> {
  const { exitCode, stderr } = await command;
  if (exitCode !== 0) throw new Error(stderr);
}

export const help: Benchmark = {
  name: "help",
  method: () => "Runs the built command, from its start to its exit.",
  async run({ of }) {
    const times = await repeat(of(20), () => timed(() => succeeding(runRota(["--help"]))));
    const bare = await repeat(of(20), () =>
      timed(() => execa(process.execPath, ["--eval", "0"], { env: isolatedEnv(), extendEnv: false })),
    );
    const detail = `${spreadOf(times)}. Node alone takes ${formatted(median(bare))} ms`;
    return [{ what: "rota --help", value: median(times), unit: "ms", target: 300, detail }];
  },
};
