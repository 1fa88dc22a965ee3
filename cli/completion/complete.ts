import type { Command } from "commander";
import { DEFAULT_NAMESPACE } from "../../shared/api/names.ts";
import { operatorFlags } from "../declare.ts";
import { allOptions, countLeadingFlags } from "../leading-flags.ts";

/** Fixed words, or the names of a kind of object in the cluster. */
export type Candidates = string[] | "node" | "policy";

/** A prompt that hangs is worse than one that offers nothing. */
const PATIENCE = 3_000;

/** The last word is the one being typed, and may be empty. */
export function candidatesFor(program: Command, words: readonly string[]): Candidates {
  const typed = rejoined(words.slice(0, -1));
  const [name, ...before] = typed.slice(countLeadingFlags(program, typed));
  const help = program.createHelp();
  const command = program.commands.find((each) => each.name() === name);
  if (name !== undefined && name !== "help" && !command) return [];
  const takesValue = (word: string | undefined): Command["options"][number] | undefined =>
    (command?.options ?? allOptions(program)).find(
      ({ long, short, required }) => required && word && (word === long || word === short),
    );
  const option = takesValue(typed.at(-1)?.replace(/=$/, ""));
  if (option) return option.name() === "policy" ? "policy" : (option.argChoices ?? []);
  if (words.at(-1)?.startsWith("-"))
    return (command ? help.visibleOptions(command) : operatorFlags()).flatMap(({ long }) => long ?? []);
  if (!command) return help.visibleCommands(program).map((each) => each.name());
  const [argument] = command.registeredArguments;
  const isGiven = before.some((word, index) => !word.startsWith("-") && !takesValue(before[index - 1]));
  if (!argument || (isGiven && !argument.variadic)) return [];
  return argument.argChoices ?? (argument.name() === "policy" ? "policy" : "node");
}

/** bash splits `--context=admin@prod` into five words. */
function rejoined(words: readonly string[]): string[] {
  return words.length > 0
    ? words
        .join("\0")
        .replace(/\0([=:@]+)(?:\0|$)/g, "$1")
        .split("\0")
    : [];
}

export async function complete(program: Command, words: string[]): Promise<void> {
  const candidates = candidatesFor(program, words);
  const all = Array.isArray(candidates) ? candidates : await namesOf(candidates, rejoined(words.slice(0, -1)));
  for (const word of all) if (word.startsWith(words.at(-1) ?? "")) process.stdout.write(`${word}\n`);
}

async function namesOf(kind: "node" | "policy", words: string[]): Promise<string[]> {
  setTimeout(() => process.exit(1), PATIENCE).unref();
  const { withSession } = await import("../session.ts");
  const { Nodes, RebootPolicies } = await import("../../shared/kube/resources.ts");
  const typed = (flag: string): string | undefined =>
    new RegExp(`--${flag}[ =]+(\\S+)`).exec(words.join(" "))?.[1] ?? process.env[`ROTA_${flag.toUpperCase()}`];
  const flags = { kubeconfig: typed("kubeconfig"), context: typed("context"), namespace: DEFAULT_NAMESPACE };
  const rows = await withSession({ ...flags, neverPrompt: true }, ({ api }) =>
    api.table(kind === "node" ? Nodes : RebootPolicies),
  );
  return rows.map(({ Name }) => String(Name));
}
