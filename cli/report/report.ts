import { ClusterView } from "../../coordinator/view/index.ts";
import { AGENT_LABELS } from "../../shared/api/names.ts";
import { UserError } from "../../shared/errors.ts";
import { requireCrds } from "../../shared/kube/connect.ts";
import { Pods } from "../../shared/kube/resources.ts";
import { selectorText } from "../../shared/kube/selectors.ts";
import { unless } from "../../shared/kube/transport.ts";
import { type PodInfo, podInfoOf } from "../../shared/model/cluster/pod.ts";
import { listOf } from "../../shared/text.ts";
import { parseDuration } from "../../shared/time/duration.ts";
import { selectedNames } from "../node-choice.ts";
import { counted, print } from "../output.ts";
import { NO_EXTRAS, readFleet } from "../read/cluster.ts";
import { screenOf } from "../screen.ts";
import { type OperatorFlags, type Session, withSession } from "../session.ts";
import { renderCsv } from "./csv.ts";
import { renderPatchReport } from "./render.ts";
import { patchReport, unprovenOf } from "./rows.ts";

interface ReportFlags extends OperatorFlags {
  selector?: string;
  within?: string;
}

export function report(flags: ReportFlags): Promise<void> {
  const { selector, within, output } = flags;
  if (within !== undefined) parseDuration(within);
  return withSession(flags, async (session) => {
    const { api, clock } = session;
    await requireCrds(api);
    const view = new ClusterView(session);
    const [selected, agents] = await Promise.all([
      selectedNames(api, selector),
      unless(readAgents(session), 403),
      readFleet(view),
    ]);
    const result = patchReport(view.snapshot(NO_EXTRAS), { within, selected, agents }, clock.now());
    await print(flags, result, () =>
      output === "csv" ? renderCsv(result) : renderPatchReport(result, screenOf(flags)),
    );
    if (within === undefined) return;
    const { overdue, unknown } = unprovenOf(result);
    const problems = [
      overdue.length > 0 &&
        `${counted(overdue.length, "node")} took or waited longer than ${within}: ${listOf(overdue)}.`,
      unknown.length > 0 && `It is not known whether ${listOf(unknown)} needs a reboot. Run: rota doctor`,
    ].filter(Boolean);
    if (problems.length > 0) throw new UserError(problems.join(" "));
  });
}

async function readAgents({ api, namespace }: Session): Promise<PodInfo[]> {
  const agents: PodInfo[] = [];
  const scope = { namespace, labelSelector: selectorText({ matchLabels: AGENT_LABELS }) };
  await api.eachPage(Pods, scope, (page) => void agents.push(...page.map(podInfoOf)));
  return agents;
}
