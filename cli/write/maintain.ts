import { attributed } from "../../shared/api/attribution.ts";
import { MAINTENANCE } from "../../shared/api/names.ts";
import { readsAsNo, switchedOn } from "../../shared/api/switches.ts";
import { UserError } from "../../shared/errors.ts";
import { requireCrds } from "../../shared/kube/connect.ts";
import type { Node } from "../../shared/kube/objects.ts";
import { NodeReboots, Nodes } from "../../shared/kube/resources.ts";
import { plainText } from "../../shared/text.ts";
import { unknownNodes } from "../node-choice.ts";
import type { Session } from "../session.ts";
import { timeoutOf } from "../timeout.ts";
import { type Change, nothingToDo, runChange, type WriteFlags } from "./change.ts";
import { awaitMaintenance } from "./maintain-wait.ts";
import { stillDownWarning } from "./maintenance-warnings.ts";
import { annotator } from "./nodes.ts";
import { stallWarnings } from "./request-warnings.ts";
import { whoAsks } from "./who.ts";

interface MaintainFlags extends WriteFlags {
  reason?: string;
  done?: boolean;
  wait?: boolean;
  timeout?: string;
}

export function maintain(name: string, flags: MaintainFlags): Promise<void> {
  const timeout = timeoutOf(flags);
  const reason = plainText(flags.reason ?? "");
  if (!name) throw new UserError("Name the node to work on.");
  if (!flags.done && (!reason || readsAsNo(reason)))
    throw new UserError('Say what it is for, such as --reason "replace a disk". To end it, pass --done.');
  return runChange(flags, async (session) => {
    const [node] = await Promise.all([session.api.get(Nodes, { name }), requireCrds(session.api)]);
    if (!node) throw unknownNodes([name]);
    const change = flags.done ? ending(session, node) : await beginning(session, node, reason, flags.wait ?? false);
    const goal = flags.done ? "Back" : "Safe";
    return flags.wait ? { ...change, andThen: () => awaitMaintenance(session, name, goal, timeout) } : change;
  });
}

async function beginning(session: Session, node: Node, reason: string, waits: boolean): Promise<Change> {
  const { api } = session;
  const { name, annotations } = node.metadata;
  const status = (await api.get(NodeReboots, { name }))?.status ?? {};
  if (!status.host) throw new UserError(`${name} has no agent to drain it. See: rota why ${name}`);
  const notes = [
    ...(waits ? [] : [`Do not touch it before its phase is Maintenance. See: rota why ${name}`]),
    `Afterwards run: rota maintain ${name} --done`,
  ];
  const earlier = switchedOn(annotations, MAINTENANCE);
  if (earlier !== undefined)
    return nothingToDo(`Maintenance of ${name} has been asked for already (${earlier}).`, ...notes);
  return {
    steps: [`drain ${name} in its turn, and keep it drained (${reason})`],
    warnings: [...(await stallWarnings(session, [node])), "It uses its policy's budget until you end the maintenance."],
    notes,
    apply: async () =>
      void (await annotator(
        api,
        attributed(MAINTENANCE, { value: reason, who: await whoAsks(session, reason) }),
      )(node)),
  };
}

function ending({ api }: Session, node: Node): Change {
  const { name, annotations } = node.metadata;
  const reason = switchedOn(annotations, MAINTENANCE);
  if (reason === undefined) return nothingToDo(`${name} is not in maintenance.`);
  return {
    steps: [`end the maintenance of ${name} (${reason})`],
    warnings: stillDownWarning(node),
    notes: ["It is uncordoned once it is Ready and its hooks have answered, and then soaks."],
    apply: async () => void (await annotator(api, attributed(MAINTENANCE))(node)),
  };
}
