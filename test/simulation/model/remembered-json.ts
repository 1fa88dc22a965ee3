import type * as z from "zod";
import * as json from "../../../shared/json.ts";
import { ensure } from "../../../shared/maps.ts";

/**
 * In a campaign's bundle this stands in front of `shared/json.ts`. A run's processes share one heap and read the same
 * values over and over, so each value passes Rota's own check only once.
 */

export * from "../../../shared/json.ts";

const MOST_TEXTS = 2_000;
const byValue = new WeakMap<z.ZodType, WeakMap<object, json.Reading<unknown>>>();
const byText = new WeakMap<z.ZodType, Map<string | undefined, json.Reading<unknown>>>();

export function checkJson(schema: z.ZodType, value: unknown, field?: string): json.Reading<unknown> {
  if (typeof value !== "object" || !value) return json.checkJson(schema, value, field);
  const readings = ensure(byValue, schema, () => new WeakMap());
  return ensure(readings, value, () => json.checkJson(schema, value, field));
}

export function readAnnotation(schema: z.ZodType, text: string | undefined): json.Reading<unknown> {
  const readings = ensure(byText, schema, () => new Map());
  if (readings.size > MOST_TEXTS) readings.clear();
  return ensure(readings, text, () => json.readAnnotation(schema, text));
}
