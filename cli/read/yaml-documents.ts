import { Composer, type Document, isScalar, LineCounter, type ScalarTag, visit } from "yaml";
import { messageOf } from "../../shared/errors.ts";
import { excerpt, indexOfInvisible, visible, yamlProblem } from "../../shared/yaml-text.ts";
import { boundedTokens, requireBoundedExpansion } from "./yaml-limits.ts";

/** kubectl reads these as YAML 1.1 does. */
const YES_OR_NO: ScalarTag = {
  tag: "tag:yaml.org,2002:bool",
  default: true,
  test: /^(y|Y|yes|Yes|YES|on|On|ON|n|N|no|No|NO|off|Off|OFF)$/,
  resolve: (word) => /^(y|on)/i.test(word),
};

/** Gives a file's documents to `read`. If either fails, the error shows the line that is likely to blame. */
export function readDocuments<T>(text: string, read: (documents: unknown[]) => T): T {
  const lineCounter = new LineCounter();
  const composer = new Composer({ merge: true, uniqueKeys: false, customTags: [YES_OR_NO], logLevel: "silent" });
  const documents = withoutStackTraces(() => [...composer.compose(boundedTokens(text, lineCounter), true)]);
  const lineAt = (offset: number): string => {
    const { line, col } = lineCounter.linePos(offset);
    const [whole = ""] = text.slice(offset - col + 1).split(/\r?\n/, 1);
    return `Line ${line} reads "${excerpt(whole, col)}".`;
  };
  try {
    const [error] = documents.flatMap(({ errors }) => errors);
    if (error) {
      const { line, col } = lineCounter.linePos(error.pos[0]);
      throw new Error(
        `${yamlProblem(error)} at line ${line}, column ${col}. ${lineAt(error.pos[0])} Correct the YAML there.`,
      );
    }
    const [repeated] = documents.flatMap(repeatedKeyOffsets);
    if (repeated !== undefined) throw new Error(`a key is given twice. ${lineAt(repeated)} Correct the YAML there.`);
    requireBoundedExpansion(documents);
    return read(documents.map(plainValueOf));
  } catch (cause) {
    const problem = visible(messageOf(cause));
    const [offset] = documents.flatMap((document) => invisibleOffsets(document, text));
    if (offset === undefined) throw new Error(problem, { cause });
    const advice = `${lineAt(offset)} Type it again, without the character that cannot be seen.`;
    throw new Error(`${advice} As it is: ${problem.replace(` ${lineAt(offset)} Correct the YAML there.`, "")}`, {
      cause,
    });
  }
}

/** The library makes an Error of each fault, and a file of nothing but faults would spend seconds on their traces. */
function withoutStackTraces<T>(work: () => T): T {
  const { stackTraceLimit } = Error;
  Error.stackTraceLimit = 0;
  try {
    return work();
  } finally {
    Error.stackTraceLimit = stackTraceLimit;
  }
}

function plainValueOf(document: Document): unknown {
  // The API server takes a field with no value as left out.
  return document.toJS({ maxAliasCount: -1, reviver: (_key, value) => value ?? undefined });
}

/** The library's own check compares every pair, which takes minutes for a file of 1 MiB. */
function repeatedKeyOffsets(document: Document): number[] {
  const offsets: number[] = [];
  visit(document, {
    Map(_key, { items }) {
      const seen = new Set<unknown>();
      for (const { value, range } of items.map(({ key }) => key).filter(isScalar)) {
        if (seen.has(value)) offsets.push(range?.[0] ?? 0);
        seen.add(value);
      }
    },
  });
  return offsets;
}

/** Pasting from a web page or a chat brings these. In a comment or between quotes they do no harm. */
function invisibleOffsets(document: Document, text: string): number[] {
  const offsets: number[] = [];
  visit(document, {
    Scalar(_key, { type, range }) {
      const index = type === "PLAIN" && range ? indexOfInvisible(text.slice(range[0], range[1])) : -1;
      if (range && index >= 0) offsets.push(range[0] + index);
    },
  });
  return offsets;
}
