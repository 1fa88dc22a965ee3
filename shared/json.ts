import type * as z from "zod";
import { messageOf } from "./errors.ts";
import { plainText } from "./text.ts";

/** Equal once stored: the order of keys and keys set to undefined make no difference. */
export function isSameJson(a: unknown, b: unknown): boolean {
  return isSame(a ?? null, b ?? null);
}

/** Every step compares whole records that share most of their parts, so this skips what is shared and copies nothing. */
function isSame(a: unknown, b: unknown): boolean {
  if (Object.is(a, b)) return true;
  if (typeof a !== "object" || typeof b !== "object" || !a || !b) return a === b;
  if (Array.isArray(a) || Array.isArray(b))
    return (
      Array.isArray(a) && Array.isArray(b) && a.length === b.length && a.every((item, i) => isSameJson(item, b[i]))
    );
  const [left, right] = [a as Record<string, unknown>, b as Record<string, unknown>];
  for (const key in left) if (!isSame(left[key], right[key])) return false;
  for (const key in right) if (right[key] !== undefined && !Object.hasOwn(left, key)) return false;
  return true;
}

interface JsonLimits {
  characters: number;
  values: number;
}

export type Reading<T> = { value: T; problem?: undefined } | { value?: undefined; problem: string };

/** All of an object's annotations together may take this much. */
const ANNOTATION_LIMITS: JsonLimits = { characters: 256 * 1024, values: 50_000 };
const DEEPEST_NESTING = 32;

/** A text's shape is checked before it is built, because each `[` in it costs a hundred times its size. */
export function parseJson(text: string, limits: JsonLimits): Reading<unknown> {
  const excess = excessOf(text, limits);
  if (excess) return { problem: excess };
  try {
    // This also takes off a byte-order mark.
    return { value: JSON.parse(text.trim()) };
  } catch (error) {
    return { problem: `it is not JSON (${plainText(messageOf(error))})` };
  }
}

export function excessOf(text: string, limits: JsonLimits): string | undefined {
  if (text.length > limits.characters) return `it is larger than ${limits.characters / 1024} KiB`;
  let [depth, values, isInString] = [0, 0, false];
  for (let index = 0; index < text.length; index++) {
    const character = text[index];
    if (character === '"') isInString = !isInString;
    else if (isInString) index += Number(character === "\\");
    else if (character === "]" || character === "}") depth--;
    else if (character === "[" || character === "{" || character === ",") {
      if (character !== "," && ++depth > DEEPEST_NESTING) return `it is nested more than ${DEEPEST_NESTING} deep`;
      if (++values > limits.values) return `it has more than ${limits.values} values`;
    }
  }
  return undefined;
}

/** The value as the schema gives it, or the first field that does not fit. */
export function checkJson<T>(schema: z.ZodType<T>, value: unknown, field = ""): Reading<T> {
  const { success, data, error } = schema.safeParse(value);
  if (success) return { value: data };
  const { path = [], message = "" } = error.issues[0] ?? {};
  const name = path.reduce<string>(
    (text, part) => text + (typeof part === "number" ? `[${part}]` : `${text && "."}${String(part)}`),
    field,
  );
  return { problem: plainText(name ? `${name}: ${message}` : message) };
}

/** Reads a JSON annotation, which anyone may have edited. One that is absent has neither a value nor a problem. */
export function readAnnotation<T>(schema: z.ZodType<T>, text: string | undefined): Reading<T | undefined> {
  if (text === undefined) return { value: undefined };
  const parsed = parseJson(text, ANNOTATION_LIMITS);
  return parsed.problem === undefined ? checkJson(schema, parsed.value) : parsed;
}

export function bytesOf(value: unknown): number {
  return Buffer.byteLength(JSON.stringify(value));
}
