import { ClusterView } from "../../coordinator/view/index.ts";
import { leaderOf } from "../../shared/api/leader.ts";
import { print } from "../output.ts";
import { hasCrds, NO_EXTRAS, readFleet, readWorkloads } from "../read/cluster.ts";
import { noLeaderNotice } from "../read/notices.ts";
import { advice, paint, prose, type Screen, screenOf } from "../screen.ts";
import { type OperatorFlags, readLeaderLease, type Session, withSession } from "../session.ts";
import { annotationChecks } from "./annotations.ts";
import { type Check, checked, fleetChecks, problem, surroundingsChecks } from "./checks.ts";
import { clusterApiChecks } from "./cluster-api.ts";
import { faultChecks } from "./faults.ts";
import { rightsChecks } from "./rights.ts";

const COLOURS = { ok: "green", warn: "yellow", fail: "red" } as const;
const NOT_INSTALLED: Check = {
  name: "CRDs",
  result: "fail",
  message: "Rota's CRDs are not installed.",
  fix: "Install the chart, or run: kubectl apply -k manifests",
};

export function doctor(flags: OperatorFlags): Promise<void> {
  return withSession(flags, async (session) => {
    const checks = await examine(session);
    const healthy = checks.every(({ result }) => result !== "fail");
    await print(flags, { healthy, checks }, () => renderChecks(checks, screenOf(flags)));
    if (!healthy) process.exitCode = 1;
  });
}

async function examine(session: Session): Promise<Check[]> {
  const { api, clock, namespace } = session;
  const view = new ClusterView(session);
  const isInstalled = await hasCrds(api);
  await Promise.all([readFleet(view, isInstalled), readWorkloads(api, view)]);
  const snapshot = view.snapshot(NO_EXTRAS);
  const now = clock.now();
  if (!isInstalled) return [NOT_INSTALLED, ...surroundingsChecks(snapshot, now)];
  const lease = await readLeaderLease(session);
  const leader = leaderOf(lease, clock.now());
  return [
    ...checked("CRDs", [], "RebootPolicy and NodeReboot are installed."),
    ...(await rightsChecks(session, snapshot.policies)),
    ...checked(
      "Leader",
      leader ? [] : [problem("fail", noLeaderNotice(namespace))],
      `The coordinator ${leader} leads.`,
    ),
    ...faultChecks(snapshot, leader ? lease : undefined, now),
    ...fleetChecks(snapshot, namespace, now),
    ...surroundingsChecks(snapshot, now),
    ...clusterApiChecks(snapshot, now),
    ...(await annotationChecks(api)),
  ];
}

function renderChecks(checks: readonly Check[], screen: Screen): string[] {
  const indent = " ".repeat(16);
  return checks.flatMap(({ name, result, message, fix }) => {
    const [first = "", ...rest] = prose(screen, message, indent);
    const label = `${paint(screen, COLOURS[result], result.padEnd(6))}${name.padEnd(10)}`;
    return [label + first.trimStart(), ...rest, ...(fix ? advice(screen, fix, indent) : [])];
  });
}
