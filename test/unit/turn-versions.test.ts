import { expect, test } from "vitest";
import { incarnationsOf } from "../../agent/facts/pod-health.ts";
import { encode } from "../../agent/turn/record/codec.ts";
import { iso } from "../../shared/time/clock.ts";
import { NOW, pod } from "./drain-fixtures.ts";
import { factsOf, NO_BASELINE, stateIn, TurnPlayer } from "./turn-fixtures.ts";

const need = { since: iso(NOW), sources: ["request"] };
const plainGrant = { ...factsOf().slot, grant: { staged: false } };

test.for<[string, object, object, RegExp]>([
  [
    "the policy has come to deny its version",
    {},
    { status: { need, assignment: { policy: "default", refusal: "2.0 is denied." } } },
    /2.0 is denied/,
  ],
  [
    "an unknown update appears under versions",
    { versions: { upTo: "2.0" } },
    { status: { need: { ...need, bootsUpdate: true } } },
    /unknown version/,
  ],
  [
    "an unknown update appears after a grant for none",
    {},
    { slot: plainGrant, status: { need: { ...need, sources: ["update-engine"] } } },
    /staged after the slot was granted/,
  ],
])("a drained node does not reboot if %s", ([, spec, facts, message]) => {
  expect(new TurnPlayer(stateIn("AfterDrain", spec), { slot: plainGrant }).play().deeds).toEqual(["Reboot"]);
  const player = new TurnPlayer(stateIn("AfterDrain", spec), facts).play();
  expect(player.deeds).not.toContain("Reboot");
  expect(encode(player.turn).abort?.message).toMatch(message);
});

test("a turn says that its DaemonSet pods are Ready only once they are on the new boot", () => {
  const before = pod("logs", { kind: "DaemonSet" });
  const [{ name, uid }] = before.metadata.ownerReferences;
  const residents = [{ namespace: "shop", name: "logs", daemonSet: { name, uid } }];
  const baseline = { ...NO_BASELINE, residents, incarnations: incarnationsOf([before]) };
  const spec = { hooks: { afterUncordon: [{ annotation: "example.com/ready" }] } };
  const player = new TurnPlayer(stateIn("AfterUncordon", spec, { baseline }), { pods: [before] }).play();
  expect(encode(player.turn).well).toBeUndefined();

  const after = { ...before, status: { ...before.status, containerStatuses: [{ restartCount: 1 }] } };
  expect(encode(player.play({ pods: [after] }).turn).well).toBe(true);
  expect(encode(player.play({ boot: { id: "boot-3", uptime: 0 } }).turn).well).toBeUndefined();
});
