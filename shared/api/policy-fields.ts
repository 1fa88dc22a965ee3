import * as z from "zod";
import { messageOf } from "../errors.ts";
import { DURATION_PATTERN, parseDuration } from "../time/duration.ts";

/** The kinds of field that a policy is made of, checked alike by the API server and for files. */

const AMOUNT_PATTERN = "^([0-9]{1,9}|(100|[1-9]?[0-9])%)$";

export function text(pattern: string, form: string, maxLength = 64): z.ZodString {
  return z.string(`must be ${form}`).max(maxLength).regex(new RegExp(pattern), `must be ${form}`).meta({ form });
}

/** A rule that the API server checks at apply, in CEL, and that the schema checks for files. */
export function rule<S extends z.ZodType>(
  schema: S,
  cel: string,
  message: string,
  holds: (value: z.output<S>) => boolean,
): S {
  return schema.refine(holds, message).meta({ "x-kubernetes-validations": [{ rule: cel, message }] });
}

export function exactlyOne<S extends z.ZodObject>(schema: S, a: string, b: string): S {
  const isSet = (value: Record<string, unknown>, key: string): boolean => value[key] !== undefined;
  const message = `must have exactly one of ${a} and ${b}`;
  return rule(schema, `has(self.${a}) != has(self.${b})`, message, (value) => isSet(value, a) !== isSet(value, b));
}

/** The pattern admits lengths that the parser refuses, and those would throw wherever the field is used. */
function checkLength(value: string, context: z.RefinementCtx): void {
  try {
    if (new RegExp(DURATION_PATTERN).test(value)) parseDuration(value);
  } catch (error) {
    context.addIssue(messageOf(error).replace(/\.$/, ""));
  }
}

export const Duration = text(DURATION_PATTERN, "a duration with a unit, such as 90s, 1h30m or 7d").superRefine(
  checkLength,
);
export const Name = z.string().min(1).max(253);
export const TimeZone = z.string().max(64).default("UTC").describe("An IANA name, such as `Europe/Berlin`.");
const AMOUNT_FORM = 'must be a count of 0 or more, or a percentage from "0%" to "100%"';

export const Amount = z
  .union(
    [z.int(AMOUNT_FORM).min(0, AMOUNT_FORM), z.string().regex(new RegExp(AMOUNT_PATTERN), AMOUNT_FORM)],
    AMOUNT_FORM,
  )
  // Templates quote their numbers, so "2" is a count too.
  .overwrite((amount) => (typeof amount === "string" && /^\d+$/.test(amount) ? Number(amount) : amount))
  .meta({
    "x-kubernetes-int-or-string": true,
    // Before 1.34, CEL's cost estimate ignores an int-or-string's maxLength, so no rule can afford to scan one.
    // It prices `==` on its type as a scan too. The pattern is exact, and the rule puts the usual mistakes into words.
    pattern: AMOUNT_PATTERN,
    "x-kubernetes-validations": [
      {
        rule: "type(self) in [string] && self.endsWith('%') ? self == '100%' || size(self) < 4 : int(self) >= 0",
        message: AMOUNT_FORM,
      },
    ],
    maxLength: 16,
  });

const Requirement = rule(
  z.strictObject({
    key: Name,
    operator: z.enum(["In", "NotIn", "Exists", "DoesNotExist"]),
    values: z.array(z.string().max(63)).max(5000).optional(),
  }),
  "(self.operator in ['In', 'NotIn']) == (has(self.values) && size(self.values) > 0)",
  "must have values with In and NotIn, and none with Exists and DoesNotExist",
  ({ operator, values = [] }) => operator.endsWith("In") === values.length > 0,
);

export const Selector = z
  .strictObject({
    matchLabels: z.record(z.string(), z.string()).optional(),
    matchExpressions: z.array(Requirement).max(32).optional(),
  })
  .meta({ form: "a label selector" });

export type Amount = z.output<typeof Amount>;
