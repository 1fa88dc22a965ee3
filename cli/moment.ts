import { UserError } from "../shared/errors.ts";
import { plainText } from "../shared/text.ts";
import { DURATION_PATTERN, parseDuration } from "../shared/time/duration.ts";

const TIME = /^\d{4}-\d\d-\d\d(?:[T ]\d\d:\d\d(?::\d\d(?:\.\d+)?)?(?<zone>Z|[+-]\d\d:\d\d)?)?$/;

/** Checks a flag at once, and gives the time that it means once the present is known. A duration counts from then. */
export function parseMoment(flag: string, text: string, direction: "ago" | "ahead"): (now: number) => number {
  if (new RegExp(DURATION_PATTERN).test(text))
    return (now) => now + (direction === "ago" ? -1 : 1) * parseDuration(text);
  const match = TIME.exec(text);
  // Every time that Rota shows is in UTC, so one that is copied from it must be read as that.
  const time = match ? Date.parse(text.length > 10 && !match.groups?.zone ? `${text}Z` : text) : Number.NaN;
  if (!Number.isNaN(time)) return () => time;
  throw new UserError(
    `${flag}: "${plainText(text, 40)}" is neither a duration nor a time. Write one such as 12h, 2026-12-20 or 2026-12-20T22:00 (UTC).`,
  );
}
