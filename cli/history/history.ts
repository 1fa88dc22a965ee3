import { nodeRebootOf } from "../../shared/api/stored-status.ts";
import { UserError } from "../../shared/errors.ts";
import { requireCrds } from "../../shared/kube/connect.ts";
import { NodeReboots } from "../../shared/kube/resources.ts";
import { nodeChoice } from "../node-choice.ts";
import { print } from "../output.ts";
import { screenOf } from "../screen.ts";
import { type OperatorFlags, withSession } from "../session.ts";
import { renderHistory } from "./render.ts";
import { historyReport, parseSince } from "./report.ts";

interface HistoryFlags extends OperatorFlags {
  selector?: string;
  since?: string;
}

export function history(name: string | undefined, flags: HistoryFlags): Promise<void> {
  if (name !== undefined && flags.selector) throw new UserError("Name a node or select some with -l, but not both.");
  const startOf = parseSince(flags.since);
  const isEvery = name === undefined && !flags.selector;
  const readChosen = isEvery ? undefined : nodeChoice("history", name === undefined ? [] : [name], flags.selector);
  return withSession(flags, async ({ api, clock }) => {
    await requireCrds(api);
    const fieldSelector = name && `metadata.name=${name}`;
    const chosen = await readChosen?.(api);
    const names = chosen && new Set(chosen.map(({ metadata }) => metadata.name));
    const reboots = (await api.list(NodeReboots, { fieldSelector })).filter(
      ({ metadata }) => names?.has(metadata.name) ?? true,
    );
    const report = historyReport(reboots.map(nodeRebootOf), startOf(clock.now()));
    await print(flags, report, () => renderHistory(report, screenOf(flags)));
  });
}
