/** How operating systems number their versions. */

interface Version {
  /** The dotted parts, without Fedora CoreOS's stream. */
  parts: string[];
  /** After `-` or `~`. It comes before the version itself. */
  preview?: string;
  /** After `+`, as in Flatcar's nightly builds. `VERSION_ID` leaves it out. */
  build?: string;
  stream?: string;
  /** MAJOR.YYYYMMDD and so on, as Fedora CoreOS and most bootc images have it. */
  isDated: boolean;
}

const NUMBER = /^\d{1,15}$/;
const FORM = /^(?:v(?=\d))?([^-~+]*)(?:[-~]([^+]*))?(?:\+(.*))?$/s;
/** Flatcar's majors count days, and so have four digits. A dated version's have one or two. */
const DATED_MAJOR = /^\d{1,2}$/;

function parse(text: string): Version {
  const [, dotted = text, preview, build] = FORM.exec(text) ?? [];
  const parts = dotted.split(".");
  const isDated = /^\d{8}$/.test(parts[1] ?? "");
  // In X.YYYYMMDD.S.R, S is next, testing or stable. One day's packages pass through them in turn.
  const [stream] = isDated && parts.length === 4 ? parts.splice(2, 1) : [];
  return { parts, preview, build, stream, isDated };
}

let collator: Intl.Collator | undefined;

/** Making a collator would slow every agent's start, and most versions have only numbers. */
function compareParts(a: string, b: string): number {
  if (NUMBER.test(a) && NUMBER.test(b)) return Math.sign(Number(a) - Number(b));
  collator ??= new Intl.Collator("en", { numeric: true });
  return collator.compare(a, b);
}

function compare(a: Version, b: Version): number {
  for (let index = 0; index < Math.max(a.parts.length, b.parts.length); index++) {
    const order = compareParts(a.parts[index] ?? "0", b.parts[index] ?? "0");
    if (order !== 0) return order;
  }
  if (a.preview !== b.preview)
    return a.preview === undefined || b.preview === undefined
      ? Number(a.preview === undefined) - Number(b.preview === undefined)
      : compareParts(a.preview, b.preview);
  return a.build === undefined || b.build === undefined ? 0 : compareParts(a.build, b.build);
}

/** Below zero if `a` is the older. Both must be of one OS. */
export function compareVersions(a: string, b: string): number {
  return a === b ? 0 : compare(parse(a), parse(b));
}

export function isSameVersion(a: string | undefined, b: string | undefined): boolean {
  if (a === undefined || b === undefined) return false;
  if (a === b) return true;
  const [first, second] = [parse(a), parse(b)];
  return first.stream === second.stream && compare(first, second) === 0;
}

/** Whether a person's `name` stands for the version: it is that version, or its leading parts, as 4230.2 of 4230.2.1. */
export function isNamedBy(version: string, name: string): boolean {
  return isSameVersion(version, name) || withoutV(version).startsWith(`${withoutV(name)}.`);
}

/** Whether two names stand for the same versions. 4230.2 and 4230.2.0 are one version, but the first names more. */
export function isSameName(a: string | undefined, b: string | undefined): boolean {
  return isSameVersion(a, b) && parse(a ?? "").parts.length === parse(b ?? "").parts.length;
}

export function withoutV(version: string): string {
  return version.replace(/^v(?=\d)/, "");
}

/** Undefined if the two are numbered in different ways, so that the bound is meant for another OS. */
export function isAtMost(version: string, bound: string): boolean | undefined {
  if (isNamedBy(version, bound)) return true;
  const [own, limit] = [parse(version), parse(bound)];
  const isMajorOnly = limit.parts.length === 1 && DATED_MAJOR.test(limit.parts[0] ?? "");
  const isAlike = own.isDated === limit.isDated || (own.isDated && isMajorOnly);
  const isNumbered = [own, limit].every(({ parts }) => /^\d/.test(parts[0] ?? ""));
  return isAlike && isNumbered ? compare(own, limit) <= 0 : undefined;
}
