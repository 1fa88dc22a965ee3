import { ClusterView } from "../../coordinator/view/index.ts";
import { failuresOn } from "../../shared/api/failures.ts";
import { leaderOf } from "../../shared/api/leader.ts";
import { AGENT_LABELS } from "../../shared/api/names.ts";
import { requireCrds } from "../../shared/kube/connect.ts";
import { isReady } from "../../shared/kube/objects.ts";
import { Pods } from "../../shared/kube/resources.ts";
import { selectorText } from "../../shared/kube/selectors.ts";
import { unless } from "../../shared/kube/transport.ts";
import { unknownNodes } from "../node-choice.ts";
import { print } from "../output.ts";
import { coordinatorMayReap, glanceAtFleet, readCap, readWorkloads } from "../read/cluster.ts";
import { screenOf } from "../screen.ts";
import { type OperatorFlags, readLeaderLease, type Session, withSession } from "../session.ts";
import { renderWhy } from "./render.ts";
import { whyReport } from "./report.ts";

export function why(name: string, flags: OperatorFlags): Promise<void> {
  return withSession(flags, async (session) => {
    const { api, clock, namespace } = session;
    const view = new ClusterView(session);
    await requireCrds(api);
    const [lease, maxUnavailable] = await Promise.all([
      readLeaderLease(session),
      readCap(session),
      glanceAtFleet(view),
    ]);
    const hasLeader = leaderOf(lease, clock.now()) !== undefined;
    // Listing every pod is slow, so it is done only when no coordinator has judged them for this node.
    const { need, turn, waitReasons } = view.reboots.items.get(name)?.status ?? {};
    const isUnjudged = need && !turn && !(hasLeader && waitReasons);
    const listWorkloads = (): Promise<boolean> => readWorkloads(api, view).then(() => true);
    // While a turn's agent is silent, the node's pods tell what has gone wrong.
    if ([...view.slots.items.values()].some(({ holder }) => holder === name)) await readPodsOn(session, view, name);
    const [hasWorkloads = false, mayReap = false, hasAgentPod] = await Promise.all([
      isUnjudged ? unless(listWorkloads(), 403) : false,
      isUnjudged ? coordinatorMayReap(session) : false,
      view.nodes.items.has(name) ? isAgentReady(session, name) : undefined,
    ]);
    const snapshot = view.snapshot({ gates: new Map(), mayReap, maxUnavailable });
    const failures = hasLeader ? failuresOn(lease) : [];
    const report = whyReport(
      name,
      snapshot,
      { namespace, hasLeader, hasWorkloads, hasAgentPod, failures },
      clock.now(),
    );
    if (!report) throw unknownNodes([name]);
    await print(flags, report, () => renderWhy(report, screenOf(flags)));
  });
}

async function readPodsOn({ api }: Session, view: ClusterView, node: string): Promise<void> {
  const pods = await unless(api.list(Pods, { fieldSelector: `spec.nodeName=${node}` }), 403);
  for (const pod of pods ?? []) view.pods.observe(pod);
}

async function isAgentReady({ api, namespace }: Session, node: string): Promise<boolean | undefined> {
  const labelSelector = selectorText({ matchLabels: AGENT_LABELS });
  const pods = await unless(api.list(Pods, { namespace, labelSelector, fieldSelector: `spec.nodeName=${node}` }), 403);
  return pods?.some(isReady);
}
