import { DEFAULT_NAMESPACE } from "../../shared/api/names.ts";
import { UserError } from "../../shared/errors.ts";
import { hasCode, unless } from "../../shared/kube/transport.ts";
import { listOf } from "../../shared/text.ts";
import { counted, print } from "../output.ts";
import { readPolicyFiles } from "../read/policy-file.ts";
import { screenOf } from "../screen.ts";
import { type OperatorFlags, readCoordinator, type Session, withSession } from "../session.ts";
import { IMPACTS, type Impact } from "./causes.ts";
import { judge } from "./judge.ts";
import { type ImpactReport, renderImpact } from "./render.ts";
import { Rollout } from "./rollout.ts";
import { type Survey, survey } from "./survey.ts";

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
    const asked = flags.workloadsIn ?? (await namespaceMeant(session));
    const { namespace, found } = await surveyWhatIsAllowed(session, asked, (scope) =>
      withProgress((onProgress) => survey(session, scope, files, onProgress)),
    );
    const rollout = new Rollout(found.snapshot, found.placement, session.clock.now());
    const report: ImpactReport = {
      namespace,
      workloads: judge(found.pods, rollout),
      assumptions: [...found.assumptions, ...leftOut(rollout), ASSUMED],
      unseen: [...(namespace === asked ? [] : ["other namespaces"]), ...found.unseen],
    };
    await print(flags, report, () => renderImpact(report, screenOf(flags)));
    const limit = flags.failOn ? IMPACTS.indexOf(flags.failOn) : -1;
    if (report.workloads.some((each) => IMPACTS.indexOf(each.impact) <= limit)) process.exitCode = 1;
  });
}

/** `-n` names Rota's namespace. Whoever gives it one that has no Rota is thinking of kubectl's. */
async function namespaceMeant(session: Session): Promise<string | undefined> {
  const { namespace } = session;
  return namespace === DEFAULT_NAMESPACE || (await unless(readCoordinator(session), 403)) ? undefined : namespace;
}

async function surveyWhatIsAllowed(
  { contextNamespace }: Session,
  asked: string | undefined,
  read: (namespace: string | undefined) => Promise<Survey>,
): Promise<{ namespace?: string; found: Survey }> {
  const whole = asked ? undefined : await unless(read(undefined), 403);
  if (whole) return { found: whole };
  const namespace = asked ?? contextNamespace;
  const found = await read(namespace).catch((cause) => {
    if (!hasCode(cause, 403)) throw cause;
    const where = asked ? `in ${namespace}` : `in the whole cluster, nor in ${namespace}`;
    const fix = "Name a namespace where you may: rota impact --workloads-in NAMESPACE";
    throw new UserError(`You may not list pods, Deployments and StatefulSets ${where}. ${fix}`, { cause });
  });
  return { namespace, found };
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
