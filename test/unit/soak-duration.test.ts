import { describe, expect, test } from "vitest";
import { MIN_SOAK } from "../../shared/api/names.ts";
import { HOUR, MINUTE, SECOND } from "../../shared/time/duration.ts";
import { NOW } from "./drain-fixtures.ts";
import { fresh, LATER, on, SoakPlayer, SUCCESSOR, scaled, unready, WEB, WEB_B } from "./soak-fixtures.ts";

describe("a soak of five minutes", () => {
  const healthy = () => new SoakPlayer(WEB).sees([WEB_B, SUCCESSOR], {}, 0);
  const endsOnTime = (player, pods) =>
    player.sees(pods, player.world, NOW + 5 * MINUTE - player.now).last.isOver === true;

  test("is not restarted by a pod elsewhere that flaps", () => {
    const player = healthy().sees([on("b", "web-1", { ...unready, since: LATER }), SUCCESSOR]);
    expect(endsOnTime(player, [on("b", "web-1", { since: LATER }), SUCCESSOR])).toBe(true);
  });

  test("nor by an autoscaler that goes down and up again, however quickly", () => {
    const next = (life) => fresh("a", "web-3", { createdAt: NOW + 5 * SECOND, ...life });
    for (const player of [healthy().sees([WEB_B], scaled(1)), healthy()]) {
      player.sees([WEB_B, next(unready)], { owner: { generation: 3 } });
      expect(player.turn.wait?.waitingFor).toBe("Recovery");
      expect(endsOnTime(player, [WEB_B, next({ since: NOW + 9 * SECOND })])).toBe(true);
    }
  });

  test.for([{}, scaled(3)])("is restarted by its successor's flap", (world) => {
    const player = healthy().sees([WEB_B, fresh("b", "web-2", { ...unready, since: LATER })], world);
    expect(endsOnTime(player, [WEB_B, fresh("b", "web-2", { since: LATER + SECOND })])).toBe(false);
  });

  test("does not wait for what replaces a successor on a lost node", () => {
    const player = new SoakPlayer(WEB).sees([WEB_B, fresh("lost", "web-2", unready)], {}, 0);
    expect(endsOnTime(player, [WEB_B, fresh("", "web-3", { createdAt: LATER })])).toBe(true);
    expect(player.record.excused).toMatchObject([{ workload: "ReplicaSet shop/web", pods: ["web-0"] }]);
  });
});

describe("rota.dev/min-soak", () => {
  const asking = [on("a", "web-0", { annotations: { [MIN_SOAK]: "7d" } })];
  const soaking = () => new SoakPlayer(asking).sees([SUCCESSOR], {}, 0);

  test("is cut to maxSoak, and names its pod", () => {
    const player = soaking().sees([SUCCESSOR], {}, HOUR - 1);
    expect(player.record.detail).toContain("for 1h without a break, as pod shop/web-0 asks");
    expect(player.play({}, 1).last?.isOver).toBe(true);
  });

  test("ends at once with its slot", () => {
    expect(soaking().play({ slot: "Lost" }).record).toMatchObject({ outcome: "Released", soaked: undefined });
  });

  test("ends with its workload", () => {
    expect(soaking().sees([], { owner: { isGone: true } }, 6 * MINUTE).record).toMatchObject({ soaked: true });
  });
});
