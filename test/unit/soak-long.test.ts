import { describe, expect, test } from "vitest";
import { iso } from "../../shared/time/clock.ts";
import { HOUR, MINUTE } from "../../shared/time/duration.ts";
import { NOW, pod } from "./drain-fixtures.ts";
import { NO_BASELINE, readyNode, stateIn, TurnPlayer } from "./turn-fixtures.ts";

describe("a soak of two hours", () => {
  const workload = { apiVersion: "apps/v1", kind: "ReplicaSet", namespace: "shop", name: "web", uid: "uid-web" };
  const baseline = { ...NO_BASELINE, workloads: [{ ...workload, ready: 1, pods: ["web-0"] }] };
  const web = (readySince = NOW) =>
    pod("web-1", {
      metadata: { creationTimestamp: iso(NOW) },
      spec: { nodeName: "b" },
      status: { conditions: [{ type: "Ready", status: "True", lastTransitionTime: iso(readySince) }] },
    });
  const soaking = () =>
    new TurnPlayer(stateIn("Soaking", { soak: { minDuration: "2h" } }, { baseline })).watch([web()]).play();

  test("loses nothing by a reset of its watch that missed nothing, but cannot end during one", () => {
    const player = soaking()
      .watch([web()], "listing again")
      .play({}, 2 * HOUR);
    expect(player.turn.phase).toBe("Soaking");
    expect(player.watch([web()]).play().last?.isOver).toBe(true);
  });

  test("starts again if the reset hid a flap, of a pod or of the Node", () => {
    const flaps = [
      (player: TurnPlayer) => player.watch([web(NOW + MINUTE)]).play({}, 10 * MINUTE),
      (player: TurnPlayer) =>
        player.play({ node: { ...player.facts.node, status: readyNode("boot-2", NOW + MINUTE).status } }, 10 * MINUTE),
    ];
    for (const flap of flaps) {
      const player = flap(soaking());
      expect(player.play({}, 2 * HOUR - 1).turn.phase).toBe("Soaking");
      expect(player.play({}, 1).last?.isOver).toBe(true);
    }
  });

  test.for([3 * HOUR, -3 * HOUR])("counts elapsed time when the clock steps by %d ms", (total) => {
    const player = soaking().play({ clockSteps: { total, at: new Map() } }, total + 2 * HOUR - 1);
    expect(player.turn).toMatchObject({ phase: "Soaking", wait: { waitingFor: "Soak", stalled: undefined } });
    expect(player.play({}, 1).last?.isOver).toBe(true);
  });
});
