import type { Command, Option } from "commander";

/** Every command's flags. A flag that takes a value in one command takes one in all. */
export function allOptions(program: Command): Option[] {
  return program.commands.flatMap(({ options }) => options);
}

/** How many words at the start are flags that Rota knows, with their values. */
export function countLeadingFlags(program: Command, words: readonly string[]): number {
  const options = allOptions(program);
  let count = 0;
  while (count < words.length) {
    const length = lengthOf(words[count] ?? "", options);
    if (length === 0) break;
    count += length;
  }
  return count;
}

/** `--context x status` becomes `status --context x`. The command then judges its flags, wherever they stood. */
export function commandFirst(program: Command, words: readonly string[]): string[] {
  const count = countLeadingFlags(program, words);
  const [name, ...rest] = words.slice(count);
  // With no command, what is left is --help, a mistake to report, or nothing.
  if (name === undefined || name.startsWith("-")) return words.slice(count);
  return [name, ...words.slice(0, count), ...rest];
}

/** 2 if the next word is the flag's value, and 0 if the word is no flag that Rota knows. */
function lengthOf(word: string, options: Option[]): number {
  const option = options.find(({ long, short }) => long === word.split("=")[0] || short === word.slice(0, 2));
  if (!option) return 0;
  if (word === option.long || word === option.short) return option.required ? 2 : 1;
  // As in -yo json.
  return option.required || word.startsWith("--") ? 1 : lengthOf(`-${word.slice(2)}`, options);
}
