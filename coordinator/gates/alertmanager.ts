import * as z from "zod";
import type { Gate } from "../../shared/api/policy-gates.ts";
import { filtersFor } from "../remote/alertmanager-filters.ts";
import type { CallDeps } from "../remote/calls.ts";
import { ask, listOfAll, requireSuccess } from "../remote/http.ts";
import { firingAlerts, GateShut } from "./shut.ts";

const Alerts = listOfAll(z.object({ labels: z.record(z.string(), z.string()), fingerprint: z.string() }));

/** Throws GateShut while an alert with all the gate's labels is neither silenced nor inhibited. */
export async function checkAlertmanager(gate: NonNullable<Gate["alertmanager"]>, deps: CallDeps): Promise<void> {
  const wanted = Object.entries(gate.noAlerts ?? {});
  const query: [string, string][] = [["silenced", "false"], ["inhibited", "false"], ...filtersFor(wanted)];
  const reply = await ask("Alertmanager", gate, { path: "/api/v2/alerts", query }, deps);
  requireSuccess(reply);
  const alerts = Alerts.safeParse(reply.body).data;
  if (!alerts) throw new GateShut(`${reply.server} did not answer with alerts.`, "Give Alertmanager's base URL.");
  const matching = alerts.filter(({ labels }) => wanted.every(([name, value]) => (labels[name] ?? "") === value));
  if (matching.length > 0)
    throw firingAlerts(
      matching.map(({ labels }) => labels),
      "Resolve or silence them.",
    );
}
