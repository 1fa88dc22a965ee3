import {
  fleetOf,
  isGoverned,
  type Policy,
  policyOf,
  SUPPOSED_UID,
  supposing,
} from "../../coordinator/planner/index.ts";
import { unless } from "../../shared/kube/transport.ts";
import { listOf } from "../../shared/text.ts";
import { counted, print } from "../output.ts";
import { readPolicyFiles } from "../read/policy-file.ts";
import { withProgress } from "../read/progress.ts";
import { type Survey, survey, unknownNamespace } from "../read/survey.ts";
import { readWhatIsAllowed } from "../read/survey-scope.ts";
import { screenOf } from "../screen.ts";
import { type OperatorFlags, type Session, withSession } from "../session.ts";
import { IMPACTS, type Impact } from "./causes.ts";
import { judge } from "./judge.ts";
import { readAtQuota } from "./quotas.ts";
import { type ImpactReport, renderImpact } from "./render.ts";
import { readHashServices } from "./services.ts";

interface ImpactFlags extends OperatorFlags {
  filename?: string[];
  failOn?: Impact;
  workloadsIn?: string;
}

const ASSUMED = "It judges the pods that run now, DaemonSets aside, and counts on no new node. Nothing was changed.";

export async function impact(flags: ImpactFlags): Promise<void> {
  const files = await readPolicyFiles(flags.filename ?? []);
  await withSession(flags, async (session) => {
    const { namespace, found, unseen } = await readWhatIsAllowed(session, flags.workloadsIn, (scope) =>
      withProgress((show) => surveyAround(session, scope, show)),
    );
    const now = session.clock.now();
    const { policies, assumptions } = policiesOf(found, files);
    const snapshot = supposing(found.snapshot, { policies, needing: new Set(found.snapshot.nodes.keys()) }, now);
    const leftOut = [...fleetOf(snapshot, now).fleetNodes].flatMap(([name, each]) => (isGoverned(each) ? [] : name));
    if (leftOut.length > 0)
      assumptions.push(
        `It leaves out ${counted(leftOut.length, "node")} that no valid policy would reboot: ${listOf(leftOut)}.`,
      );
    const pods = found.pods.filter((pod) => pod.namespace === (namespace ?? pod.namespace));
    const [atQuota, services] = await Promise.all([
      unless(readAtQuota(session.api, namespace), 403),
      unless(readHashServices(session.api, namespace), 403),
    ]);
    if (!services) unseen.push("Services, so each is taken to keep a pod that is surged");
    if (!atQuota) unseen.push("quotas, so each is taken to allow a surge");
    const workloads = judge(pods, snapshot, now, atQuota ?? new Set(), services ?? []);
    const report: ImpactReport = { namespace, workloads, assumptions: [...assumptions, ASSUMED], unseen };
    await print(flags, report, () => renderImpact(report, screenOf(flags)));
    const limit = flags.failOn ? IMPACTS.indexOf(flags.failOn) : -1;
    if (workloads.some((each) => IMPACTS.indexOf(each.impact) <= limit)) process.exitCode = 1;
  });
}

/** Whether one namespace's pods have room depends on every other's, so those are read too where that is allowed. */
async function surveyAround(
  session: Session,
  scope: string | undefined,
  show: (text: string) => void,
): Promise<Survey> {
  if (scope === undefined) return survey(session, undefined, show);
  const whole = await unless(survey(session, undefined, show), 403);
  const known = whole?.snapshot.cluster.namespaces;
  if (known?.size && !known.has(scope)) throw unknownNamespace(scope);
  if (whole?.unseen.length === 0) return whole;
  // A team may have rights in its own namespace that it lacks in the others.
  const own = await survey(session, scope, show);
  if (whole && whole.unseen.length <= own.unseen.length) return whole;
  return { ...own, unseen: [...own.unseen, ...(own.hasNodes ? ["the room that other namespaces' pods take"] : [])] };
}

function policiesOf({ snapshot, hasNodes }: Survey, files: Policy[]): { policies: Policy[]; assumptions: string[] } {
  const all = [...snapshot.policies.filter(({ name }) => !files.some((file) => file.name === name)), ...files];
  if (all.length === 0) {
    const metadata = { name: "default", uid: SUPPOSED_UID, resourceVersion: "", creationTimestamp: "" };
    const assumption = "As if a policy with every default were applied. Try your own with -f.";
    return { policies: [policyOf({ metadata })], assumptions: [assumption] };
  }
  // Without the Nodes' labels no selector would match, so the policy that ranks first stands for all.
  const policies = hasNodes ? all : all.map((each) => ({ ...each, spec: { ...each.spec, nodeSelector: {} } }));
  const names = files.map(({ name }) => name);
  return {
    policies,
    assumptions: names.length > 0 ? [`As if these policies were applied: ${listOf(names, 10)}.`] : [],
  };
}
