import type { Command } from "commander";
import { DEFAULT_NAMESPACE } from "../../shared/api/names.ts";

/** Fixed words, or the names of a kind of object in the cluster. */
export type Candidates = string[] | "node" | "policy";

/** A prompt that hangs is worse than one that offers nothing. */
const PATIENCE = 3_000;

/** The last word is the one being typed, and may be empty. */
export function candidatesFor(program: Command, words: readonly string[]): Candidates {
  const [name, ...before] = words.slice(0, -1);
  const help = program.createHelp();
  if (name === undefined || name === "help") return help.visibleCommands(program).map((command) => command.name());
  const command = program.commands.find((each) => each.name() === name);
  if (!command) return [];
  const takesValue = (word: string | undefined): Command["options"][number] | undefined =>
    command.options.find(({ long, short, required }) => required && word && (word === long || word === short));
  // bash splits --output=json into three words.
  const option = takesValue(before.at(before.at(-1) === "=" ? -2 : -1));
  if (option) return option.name() === "policy" ? "policy" : (option.argChoices ?? []);
  if (words.at(-1)?.startsWith("-")) return help.visibleOptions(command).flatMap(({ long }) => long ?? []);
  const [argument] = command.registeredArguments;
  const isGiven = before.some((word, index) => !word.startsWith("-") && !takesValue(before[index - 1]));
  if (!argument || (isGiven && !argument.variadic)) return [];
  return argument.argChoices ?? (argument.name() === "policy" ? "policy" : "node");
}

export async function complete(program: Command, words: string[]): Promise<void> {
  const candidates = candidatesFor(program, words);
  const all = Array.isArray(candidates) ? candidates : await namesOf(candidates, words);
  for (const word of all) if (word.startsWith(words.at(-1) ?? "")) process.stdout.write(`${word}\n`);
}

async function namesOf(kind: "node" | "policy", words: string[]): Promise<string[]> {
  setTimeout(() => process.exit(1), PATIENCE).unref();
  const { withSession } = await import("../session.ts");
  const { Nodes, RebootPolicies } = await import("../../shared/kube/resources.ts");
  const typed = (flag: string): string | undefined =>
    new RegExp(`--${flag}[ =]+(\\S+)`).exec(words.join(" "))?.[1] ?? process.env[`ROTA_${flag.toUpperCase()}`];
  const flags = { kubeconfig: typed("kubeconfig"), context: typed("context"), namespace: DEFAULT_NAMESPACE };
  const rows = await withSession(flags, ({ api }) => api.table(kind === "node" ? Nodes : RebootPolicies));
  return rows.map(({ Name }) => String(Name));
}
