import { attributed, whoAndWhy } from "../../shared/api/attribution.ts";
import { REBOOT_REQUESTED, STATE_CONFIG_MAP } from "../../shared/api/names.ts";
import { isOwnRequest } from "../../shared/api/request-value.ts";
import { readState, updateState } from "../../shared/api/state.ts";
import type { Override, State } from "../../shared/api/state-record.ts";
import type { Node } from "../../shared/kube/objects.ts";
import { NodeReboots } from "../../shared/kube/resources.ts";
import { listOf } from "../../shared/text.ts";
import { counted } from "../output.ts";
import { requireInstallation, type Session } from "../session.ts";
import { type Change, nothingToDo } from "./change.ts";
import { annotator, listOfNodes, nameOf } from "./nodes.ts";

/** Takes back these nodes' overrides, and the requests of `rota request` that have not been served. */
export async function cancelling(session: Session, nodes: Node[], isAll: boolean): Promise<Change> {
  const { api, clock, namespace } = session;
  const [state, reboots] = await Promise.all([
    readState(api, namespace),
    api.list(NodeReboots),
    requireInstallation(session),
  ]);
  const names = new Set(nodes.map(nameOf));
  // With --all also those of Nodes that are gone, which may come back.
  const isChosen = (name: string): boolean => isAll || names.has(name);
  const overrides = state.overrides.filter((each) => Date.parse(each.until) > clock.now() && each.nodes.some(isChosen));
  const served = new Map(reboots.map(({ metadata, status }) => [metadata.name, status?.servedRequest]));
  const asked = nodes.filter(({ metadata: { name, annotations } }) => {
    const value = annotations?.[REBOOT_REQUESTED];
    return isOwnRequest(value) && value !== served.get(name);
  });
  if (overrides.length + asked.length === 0)
    return nothingToDo("These nodes have no override, and no request of rota request.");

  const step = (override: Override): string =>
    `cancel the override of ${override.ignore.join(", ")} on ${listOf(override.nodes.filter(isChosen), 10)} (made${whoAndWhy(override) || " earlier"})`;
  const without = (current: State): State => {
    const narrowed = current.overrides.map((each) => ({
      ...each,
      nodes: each.nodes.filter((name) => !isChosen(name)),
    }));
    return { ...current, overrides: narrowed.filter((each) => each.nodes.length > 0) };
  };
  return {
    steps: [
      ...overrides.map(step),
      ...(asked.length > 0 ? [`withdraw the request of ${counted(asked.length, "node")}: ${listOfNodes(asked)}`] : []),
    ],
    warnings: ["A turn that depended on them aborts, unless it has rebooted."],
    apply: async (progress) => {
      const stores = overrides.length > 0 ? [STATE_CONFIG_MAP] : [];
      const cancel = progress.plan("cancel the overrides", stores, String, () => updateState(api, namespace, without));
      const withdraw = progress.plan(
        "withdraw the requests",
        asked,
        nameOf,
        annotator(api, attributed(REBOOT_REQUESTED)),
      );
      await cancel();
      await withdraw();
    },
  };
}
