import { because, type Cause } from "../api/causes.ts";
import type { Need } from "../api/node-reboot.ts";
import type { Blocker } from "../api/reasons.ts";
import { isStaged } from "../api/turn.ts";
import type { VersionRules } from "../api/version-rules.ts";
import { unstagingAdvice } from "./unstaging.ts";
import { isAtMost, isNamedBy } from "./version-order.ts";

/** A policy's `versions`. Any reboot boots what is staged, so it does not matter what asks for the reboot. */
export function versionBlockers(
  rules: VersionRules | undefined,
  policy: string,
  os: string | undefined,
  need: Need | undefined,
): Blocker[] {
  if (!rules || (!rules.deny?.length && rules.upTo === undefined)) return [];
  const version = need?.targetVersion;
  const wait = (cause: Cause, message: string, fix: string): Blocker[] => [
    {
      ...because(cause),
      subject: `version/${version ?? "unknown"}`,
      message,
      unblockedBy: `${unstagingAdvice(os)} ${fix}`,
    },
  ];
  if (version === undefined) {
    if (!isStaged(need)) return [];
    const message = `An update of unknown version is staged, and policy ${policy} allows only some versions.`;
    return wait("VersionUnknown", message, "To learn why it is unknown, run: rota doctor");
  }
  const edit = `kubectl edit rebootpolicy ${policy}`;
  switch (versionRefusalOf(rules, version)) {
    case "VersionDenied":
      return wait(
        "VersionDenied",
        `${version} is staged, and policy ${policy} denies it.`,
        `To allow it, take it out of versions.deny: ${edit}`,
      );
    case "VersionTooNew":
      return wait(
        "VersionTooNew",
        `${version} is staged, and policy ${policy} allows only up to ${rules.upTo}.`,
        `To allow it, raise versions.upTo: ${edit}`,
      );
    case "VersionIncomparable":
      return wait(
        "VersionIncomparable",
        `${version} is staged, and is not numbered like ${rules.upTo}, the versions.upTo of policy ${policy}.`,
        "To allow it, give each OS a policy of its own.",
      );
    default:
      return [];
  }
}

/** Why the rules keep a known version from running, if they do. */
export function versionRefusalOf({ deny, upTo }: VersionRules, version: string): Cause | undefined {
  if (deny?.some((name) => isNamedBy(version, name))) return "VersionDenied";
  const isAllowed = upTo === undefined || isAtMost(version, upTo);
  if (isAllowed === undefined) return "VersionIncomparable";
  return isAllowed ? undefined : "VersionTooNew";
}
