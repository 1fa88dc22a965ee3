import { describe, expect, test } from "vitest";
import { evictionVersionsOf } from "../../agent/facts/pods.ts";
import { decode, encode } from "../../agent/turn/record/codec.ts";
import { COORDINATOR_LABELS } from "../../shared/api/names.ts";
import { MINUTE, SECOND } from "../../shared/time/duration.ts";
import { pod, turnIn } from "./drain-fixtures.ts";
import { stateIn, TurnPlayer } from "./turn-fixtures.ts";

const HOOK = [{ annotation: "example.com/ready" }];
const EVERY_HOOK = { beforeReboot: HOOK, afterDrain: HOOK, afterReboot: HOOK, afterUncordon: HOOK, onAbort: HOOK };

describe("a drain", () => {
  const critical = { priority: 2_000_000_000 };
  const refusing = (player: TurnPlayer, duration: number, ...pods: ReturnType<typeof pod>[]) => {
    const refusals = pods.map((each) => {
      const refusal = { kind: "Pdb", message: "", age: 0, duration, versions: evictionVersionsOf(each, []) };
      return [each.metadata.uid, { refusal }];
    });
    return player.play({ evictions: new Map([...player.facts.evictions, ...refusals]) });
  };
  const evicted = ({ effects }: TurnPlayer) =>
    effects.flatMap((effect) => (effect.kind === "Evict" ? effect.pods.map(({ metadata }) => metadata.name) : []));

  test("lets its order give way when the earlier pods cannot move", () => {
    const [disk, user] = [pod("disk"), pod("user", { spec: critical })];
    const rota = pod("rota", { spec: critical, metadata: { namespace: "rota-system", labels: COORDINATOR_LABELS } });
    const player = new TurnPlayer(stateIn("Draining", {}, { drain: undefined }), { pods: [disk, user, rota] }).play();
    expect(evicted(refusing(player, 9 * SECOND, disk))).toEqual(["disk"]);
    expect(evicted(refusing(player, 10 * SECOND, disk))).toEqual(["disk", "user"]);
    expect(evicted(refusing(player.play({ pods: [disk, rota] }), MINUTE, disk))).toEqual(["disk", "user", "rota"]);
  });

  test.for([
    ["an ordinary pod", {}],
    ["one that tolerates the cordon", { tolerations: [{ operator: "Exists" }] }],
  ] as const)("takes up again for %s that is bound during the hooks after it (G3)", ([, spec]) => {
    const player = new TurnPlayer(stateIn("AfterDrain", { hooks: EVERY_HOOK }))
      .play()
      .play({ pods: [pod("late", { spec })] });
    expect([player.turn.phase, evicted(player)]).toEqual(["Draining", ["late"]]);
    expect(player.play({ pods: [] }).turn).toMatchObject({ phase: "AfterDrain", wait: { waitingFor: "Hook" } });
  });

  test("does not begin with a record that no slot could hold", () => {
    const pods = Array.from({ length: 300 }, (_, index) => pod(`${"x".repeat(200)}${index}`));
    const player = new TurnPlayer(decode(turnIn("BeforeReboot")), { pods }).play();
    expect(encode(player.turn).abort?.message).toMatch(/300 workloads takes \d+ KiB, and 128 fit a slot/);
    expect(encode(player.turn).baseline).toBeUndefined();
  });
});
