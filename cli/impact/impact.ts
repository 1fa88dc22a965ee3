import { listOf } from "../../shared/text.ts";
import { counted, print } from "../output.ts";
import { readPolicyFiles } from "../read/policy-file.ts";
import { survey } from "../read/survey.ts";
import { readWhatIsAllowed } from "../read/survey-scope.ts";
import { screenOf } from "../screen.ts";
import { type OperatorFlags, withSession } from "../session.ts";
import { IMPACTS, type Impact } from "./causes.ts";
import { judge } from "./judge.ts";
import { type ImpactReport, renderImpact } from "./render.ts";
import { Rollout } from "./rollout.ts";

interface ImpactFlags extends OperatorFlags {
  filename?: string[];
  failOn?: Impact;
  workloadsIn?: string;
}

const ASSUMED = "It judges the pods that run now, DaemonSets aside, and assumes spare capacity. Nothing was changed.";
const CLEAR_LINE = "\r\x1b[K";

export async function impact(flags: ImpactFlags): Promise<void> {
  const files = await readPolicyFiles(flags.filename ?? []);
  await withSession(flags, async (session) => {
    const { namespace, found, unseen } = await readWhatIsAllowed(session, flags.workloadsIn, (scope) =>
      withProgress((onProgress) => survey(session, scope, files, onProgress)),
    );
    const rollout = new Rollout(found.snapshot, found.placement, session.clock.now());
    const report: ImpactReport = {
      namespace,
      workloads: judge(found.pods, rollout),
      assumptions: [...found.assumptions, ...leftOut(rollout), ASSUMED],
      unseen,
    };
    await print(flags, report, () => renderImpact(report, screenOf(flags)));
    const limit = flags.failOn ? IMPACTS.indexOf(flags.failOn) : -1;
    if (report.workloads.some((each) => IMPACTS.indexOf(each.impact) <= limit)) process.exitCode = 1;
  });
}

/** A large cluster's pods take a while to list. */
async function withProgress<T>(work: (onProgress: (kind: string, count: number) => void) => Promise<T>): Promise<T> {
  const { stderr, env } = process;
  let isShowing = stderr.isTTY && env.TERM !== "dumb";
  try {
    return await work((kind, count) => isShowing && stderr.write(`${CLEAR_LINE}Reading ${kind}: ${count}`));
  } finally {
    if (isShowing) stderr.write(CLEAR_LINE);
    // Lists that were running beside one that failed go on for a moment.
    isShowing = false;
  }
}

function leftOut(rollout: Rollout): string[] {
  const names = [...rollout.fleet.members.keys()].filter((name) => !rollout.policyOn(name));
  return names.length > 0
    ? [`It leaves out ${counted(names.length, "node")} that no valid policy would reboot: ${listOf(names)}.`]
    : [];
}
