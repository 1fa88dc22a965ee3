import { CST, type Document, isAlias, isCollection, isNode, isPair, Lexer, type LineCounter, Parser } from "yaml";

/** 1 MiB of YAML can cost gigabytes and minutes. Each limit is checked before the work that it bounds. */
export const YAML_LIMITS = { depth: 64, lines: 50_000, tokens: 100_000, documents: 2_000, aliases: 1_000 };

type Counted = Exclude<keyof typeof YAML_LIMITS, "depth">;

const WORDS: Record<Counted, string> = {
  lines: "lines",
  tokens: "keys, values and punctuation marks",
  documents: "documents",
  aliases: "anchors and aliases",
};
/** The lexer puts a mark of its own before each plain scalar and each document. */
const UNCOUNTED = new Set(["space", "scalar", "doc-mode"]);
const COUNTED_AS: Record<string, Counted> = { newline: "lines", anchor: "aliases", alias: "aliases" };

/** The syntax tree of each document, parsed no further than the limits. */
export function boundedTokens(text: string, lineCounter: LineCounter): CST.Token[] {
  const parser = new Parser(lineCounter.addNewLine);
  const counts = { lines: 0, tokens: 0, documents: 0, aliases: 0 };
  const count = (what: Counted): void => {
    if (++counts[what] > YAML_LIMITS[what]) throw tooMany(what);
  };
  const tokens: CST.Token[] = [];
  lineCounter.addNewLine(0);
  for (const lexeme of new Lexer().lex(text)) {
    const type = CST.tokenType(lexeme) ?? "";
    if (!UNCOUNTED.has(type)) count(COUNTED_AS[type] ?? "tokens");
    for (const token of parser.next(lexeme)) {
      tokens.push(token);
      // Only the first error is shown.
      if (token.type === "error") return tokens;
      if (token.type === "document") count("documents");
    }
    // The stack also holds the document and a scalar.
    if (parser.stack.length > YAML_LIMITS.depth + 2) throw tooDeep();
  }
  return [...tokens, ...parser.end()];
}

/** Aliases multiply what they stand for, so the limits hold again for the documents as they would be written out. */
export function requireBoundedExpansion(documents: readonly Document[]): void {
  let values = 0;
  for (const { contents } of documents) {
    const anchored = new Map<string, { values: number; depth: number } | "Open">();
    const depthOf = (node: unknown): number => {
      if (isPair(node)) {
        if (isCollection(node.key))
          throw new Error(
            "a key is a list or a map, as in a template's {{ }}. Render the template, or quote the text.",
          );
        return Math.max(depthOf(node.key), depthOf(node.value));
      }
      if (isAlias(node)) {
        const target = anchored.get(node.source);
        if (target === "Open") throw new Error(`*${node.source} is inside what it stands for. Write the value out.`);
        values += target?.values ?? 0;
        if (values > YAML_LIMITS.tokens) throw tooMany("tokens", "with its aliases written out, ");
        return target?.depth ?? 0;
      }
      const [before, anchor] = [values++, isNode(node) ? node.anchor : undefined];
      if (anchor) anchored.set(anchor, "Open");
      const items: unknown[] = isCollection(node) ? node.items : [];
      const depth = items.reduce((most: number, item) => Math.max(most, 1 + depthOf(item)), 0);
      if (depth > YAML_LIMITS.depth) throw tooDeep();
      if (anchor && anchored.get(anchor) === "Open") anchored.set(anchor, { values: values - before, depth });
      return depth;
    };
    depthOf(contents);
  }
}

function tooMany(what: Counted, condition = ""): Error {
  const limit = YAML_LIMITS[what].toLocaleString("en");
  return new Error(`${condition}it has more than the limit of ${limit} ${WORDS[what]}. Keep only the policies in it.`);
}

function tooDeep(): Error {
  return new Error(`it is nested too deeply, past the limit of ${YAML_LIMITS.depth} levels. Check its brackets.`);
}
