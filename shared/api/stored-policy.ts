import * as z from "zod";
import { BoundedCache } from "../bounded-cache.ts";
import { bytesOf } from "../json.ts";
import { ensure } from "../maps.ts";
import { PolicySpec } from "./policy.ts";

/** The policy as grants and turns carry it. */

/** A slot holds it twice, in the grant and in the turn, and a Lease's annotations may take 256 KiB in all. */
const MOST_BYTES = 32 * 1024;

/** Without what only decides who gets a turn. */
export function policyForTurn(spec: PolicySpec): PolicySpec {
  return { ...spec, nodeSelector: {}, gates: [] };
}

/** Names the largest field of a policy that no slot could carry. */
export function policySizeProblem(spec: PolicySpec): string | undefined {
  const carried = policyForTurn(spec);
  const size = bytesOf(carried);
  if (size <= MOST_BYTES) return undefined;
  const limit = `A policy may take ${MOST_BYTES / 1024} KiB apart from nodeSelector and gates, and this one takes ${Math.ceil(size / 1024)}`;
  return `${largestPart(carried, "spec")} is too large. ${limit}. Shorten it, such as by selecting on one label.`;
}

function largestPart(value: unknown, path: string): string {
  if (typeof value !== "object" || !value || Array.isArray(value)) return path;
  const half = bytesOf(value) / 2;
  const part = Object.entries(value).find(([, each]) => each !== undefined && bytesOf(each) > half);
  return part ? largestPart(part[1], `${path}.${part[0]}`) : path;
}

/** Every write of a turn carries the policy again. One shared reading also makes it free to compare. */
const readings = new BoundedCache<z.ZodSafeParseResult<PolicySpec>>(8);

/** As any release wrote it. Fields that it lacks get today's defaults, and those of a newer Rota are left out. */
export const StoredPolicy = z.unknown().transform((stored, context): PolicySpec => {
  const parsed = ensure(readings, JSON.stringify(stored), () => {
    const strict = PolicySpec.safeParse(stored);
    return strict.error ? PolicySpec.safeParse(withoutUnknownFields(stored, strict.error)) : strict;
  });
  for (const { path, message } of parsed.error?.issues ?? []) context.addIssue({ code: "custom", path, message });
  return parsed.data ?? z.NEVER;
});

function withoutUnknownFields(stored: unknown, { issues }: z.ZodError): unknown {
  const copy = structuredClone(stored);
  for (const issue of issues) {
    if (issue.code !== "unrecognized_keys") continue;
    const holder = issue.path.reduce((part, key) => Reflect.get(part, key), copy as object);
    for (const key of issue.keys) Reflect.deleteProperty(holder, key);
  }
  return copy;
}
