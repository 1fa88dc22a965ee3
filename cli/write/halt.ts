import { type Halt, readState, requireReadable, type State, updateState } from "../../shared/api/state.ts";
import { nodeRebootOf } from "../../shared/api/stored-status.ts";
import { VERSION_PATTERN } from "../../shared/api/version-rules.ts";
import { UserError } from "../../shared/errors.ts";
import { requireCrds } from "../../shared/kube/connect.ts";
import { NodeReboots } from "../../shared/kube/resources.ts";
import { isNamedBy, isSameName, withoutV } from "../../shared/rules/version-order.ts";
import { listOf, plainText } from "../../shared/text.ts";
import { iso } from "../../shared/time/clock.ts";
import { LONGEST_VERSION } from "../flags.ts";
import { requireInstallation } from "../session.ts";
import { nothingToDo, runChange, type WriteFlags } from "./change.ts";
import { unstoppedBy } from "./maintenance-warnings.ts";
import { reportDropped } from "./pause.ts";
import { whoAsks } from "./who.ts";

/** A version that a node runs or has staged. */
interface KnownVersion {
  os?: string;
  version?: string;
}

export function halt(flags: WriteFlags & { osVersion: string; reason?: string }): Promise<void> {
  const named = flags.osVersion.trim();
  if (named.length > LONGEST_VERSION || !new RegExp(VERSION_PATTERN).test(named))
    throw new UserError(`"${plainText(named, LONGEST_VERSION)}" is not a version. Give one, as rota status shows it.`);
  return runChange(flags, async (session) => {
    const { api, clock, namespace } = session;
    await Promise.all([requireInstallation(session), requireCrds(api)]);
    const [state, listed] = await Promise.all([readState(api, namespace), api.list(NodeReboots)]);
    requireReadable(state);
    const reboots = listed.map(nodeRebootOf);
    const seen = reboots.flatMap(({ status: { host, need } = {} }): KnownVersion[] => [
      { os: host?.os, version: need?.targetVersion },
      { os: host?.os, version: host?.version },
    ]);
    const scope = scopeOf(named, seen);
    const { version } = scope;
    const lifting = `To lift it, run: rota resume --os-version ${version}`;
    const isHalted = ({ halts }: State): boolean =>
      halts.some((each) => isSameName(each.version, version) && (each.os === undefined || each.os === scope.os));
    if (isHalted(state)) return nothingToDo(`Version ${version} is halted already.`, lifting);

    const reason = plainText(flags.reason ?? "") || undefined;
    const known = [...new Set(seen.flatMap((each) => each.version ?? []))];
    const covered = known.filter((each) => isNamedBy(each, version) && !isSameName(each, version));
    const isForeseen = !known.some((each) => isNamedBy(each, version));
    return {
      steps: [`halt ${scope.os ?? "OS"} ${version}${reason ? ` (${reason})` : ""}`],
      warnings: [
        ...(covered.length > 0 ? [`As in versions.deny, that stands for ${listOf(covered, 10)} too.`] : []),
        "No node that has it staged will reboot, nor one whose staged version is unknown. Their turns abort, unless they have rebooted.",
        ...unstoppedBy(scope, reboots),
        ...(isForeseen ? [`No node runs it or has it staged yet. They have: ${listOf(known, 10) || "none"}.`] : []),
      ],
      notes: [lifting],
      apply: async () => {
        const entry: Halt = {
          ...scope,
          node: "",
          by: (await whoAsks(session, reason)).by,
          reason,
          since: iso(clock.now()),
        };
        const withHalt = (current: State): State =>
          isHalted(current) ? current : { ...current, halts: [...current.halts, entry] };
        await updateState(api, namespace, withHalt, reportDropped);
      },
    };
  });
}

/** With its OS, other systems' unknown versions go on. */
function scopeOf(named: string, seen: readonly KnownVersion[]): { os?: string; version: string } {
  const having = seen.filter(({ version }) => version !== undefined && isNamedBy(version, named));
  const [os, ...others] = new Set(having.map((each) => each.os));
  return { os: others.length === 0 ? os : undefined, version: withoutV(named) };
}
