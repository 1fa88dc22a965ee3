import { describe, expect, test } from "vitest";
import { decode } from "../../agent/turn/record/codec.ts";
import { HOUR, MINUTE, SECOND } from "../../shared/time/duration.ts";
import { NOW } from "./drain-fixtures.ts";
import {
  badImage,
  crashing,
  DB,
  fresh,
  LOGS,
  offering,
  on,
  PEERS,
  restarted,
  rolled,
  SoakPlayer,
  SUCCESSOR,
  unready,
  WEB,
  WEB_A,
  WEB_B,
} from "./soak-fixtures.ts";
import { stateIn } from "./turn-fixtures.ts";

const BACK = [WEB_B, SUCCESSOR];
const logs = (life) => [fresh("a", "logs-0", life)];
const elsewhere = { owner: { placement: { nodeSelector: { gpu: "yes" } } } };

describe("what the node offers", () => {
  test.for([
    [{ "example.com/gpu": "0" }, "0 of example.com/gpu, and had 2"],
    [{ "example.com/gpu": "1" }, "1 of example.com/gpu, and had 2"],
    [{ "hugepages-2Mi": "0" }, "0 of hugepages-2Mi, and had 1Gi"],
    [{ cpu: "7" }, "7 of cpu, and had 8"],
    [{ memory: "28Gi" }, "28Gi of memory, and had 32Gi"],
  ])("%j stalls the soak until it is back", ([changes, words]) => {
    const player = new SoakPlayer(WEB).watch(BACK).play({ node: offering(changes) }, HOUR);
    expect(player.record).toMatchObject({ stalled: true, well: undefined, detail: expect.stringContaining(words) });
    const node = { ...player.facts.node, status: offering({}).status };
    expect(player.play({ node }).play({}, 5 * MINUTE).record).toMatchObject({ soaked: true, well: true });
  });

  test("may be a little less CPU and memory, more devices, and any disk", () => {
    const node = offering({ cpu: "7200m", memory: "29Gi", "example.com/gpu": "3", "ephemeral-storage": "1Gi" });
    expect(
      new SoakPlayer(WEB)
        .watch(BACK)
        .play({ node })
        .play({}, 5 * MINUTE).record.soaked,
    ).toBe(true);
  });
});

describe("a pod that stayed", () => {
  test.for([
    ["has left the node", [], elsewhere, []],
    ["has been deleted with its DaemonSet", [], { owner: { isGone: true } }, []],
    ["has a new template that fails everywhere", logs(badImage), rolled, ["BrokenElsewhere"]],
    [
      "fails on the old version too",
      logs(crashing),
      { elsewhere: [fresh("b", "logs-1", crashing)] },
      ["BrokenElsewhere"],
    ],
  ])("is not waited for if it %s", ([, after, world, reasons]) => {
    const player = new SoakPlayer(LOGS).sees(after, world, MINUTE).sees(after, world, 5 * MINUTE);
    expect([player.record.soaked, player.reasons]).toEqual([true, reasons]);
  });

  test("does not count while it only shows Ready from the old boot", () => {
    const { record } = new SoakPlayer(LOGS).sees(LOGS, {}, HOUR);
    expect(record).toMatchObject({ stalled: true, well: undefined, evidence: undefined });
    expect(record.detail).toMatch(/logs-0 .* not Ready on this boot/);
  });

  test("has its DaemonSet's other pods listed only once it is overdue", () => {
    const player = new SoakPlayer(LOGS).sees([on("a", "logs-0", { ...crashing, since: NOW - HOUR })]);
    const hasListed = () => player.effects.some(({ inquiries }) => inquiries?.some(({ kind }) => kind === "Siblings"));
    expect(hasListed()).toBe(false);
    player.play({}, MINUTE);
    expect(hasListed()).toBe(true);
  });

  test("leaves the node well by failing one probe, but not by staying down", () => {
    const player = new SoakPlayer(LOGS, "AfterUncordon", {
      hooks: { afterUncordon: [{ annotation: "example.com/ok" }] },
    });
    const blip = () => player.sees(logs({ ...unready, since: player.now }));
    player.sees(logs()).sees(logs(), {}, HOUR);
    expect(blip().record).toMatchObject({ stalled: true, well: true });
    expect(player.sees(logs({ since: player.now })).facts.slot.turn.well).toBe(true);
    expect(blip().play({}, MINUTE).facts.slot.turn.well).toBeUndefined();
  });

  test("that keeps flapping leaves the node unwell at the timeout, also while it is Ready", () => {
    const player = new SoakPlayer(LOGS);
    for (let flap = 0; flap < 36; flap++) player.sees(logs({ since: player.now + MINUTE }), {}, MINUTE);
    expect(player.record).toMatchObject({ stalled: true, well: undefined });
    expect(player.play({}, 5 * MINUTE).record).toMatchObject({ soaked: true, well: true });
  });
});

describe.for(["logs", "web"])("a pod of %s that crash-loops after the reboot", (app) => {
  const after = [fresh("a", `${app}-2`, crashing)];
  const play = (ran: number, backOff: number) =>
    new SoakPlayer([restarted(`${app}-0`, ran, backOff)]).sees(after, {}, MINUTE).sees(after, {}, HOUR).record;

  test("was broken before if it was Ready only between two crashes", () => {
    expect(play(30 * SECOND, 5 * MINUTE)).toMatchObject({ soaked: true, well: true, evidence: undefined });
  });

  test.for([
    ["had crashed only once", 30 * SECOND, SECOND],
    ["had left its crash loop", 4 * MINUTE, 5 * MINUTE],
  ])("stalls the turn if it %s", ([, ran, backOff]) => {
    expect(play(ran, backOff).stalled).toBe(true);
  });
});

describe("an unasked reboot", () => {
  const soaking = (spec?: object) => new SoakPlayer(WEB, "Soaking", spec).sees(BACK, {}, 0);

  test("starts the soak again, and the node is not well until that has passed", () => {
    const player = soaking()
      .reboots(4 * MINUTE)
      .play({}, 4 * MINUTE);
    expect(player.record).toMatchObject({ well: undefined, detail: expect.stringContaining("unasked, once") });
    expect(player.play({}, MINUTE).record).toMatchObject({ soaked: true, well: true });
  });

  test.for([
    ["during the hooks", "AfterReboot", { hooks: { afterReboot: [{ annotation: "example.com/ok" }] } }],
    ["while another pod is not back", "Soaking", {}],
  ])("that comes %s leaves no pod of the boot before counting as Ready (G4)", ([, phase, spec]) => {
    const [first, second] = [fresh("a", "db-2"), fresh("a", "db-2", { since: NOW + MINUTE })];
    const late = fresh("b", "db-3", unready);
    const player = new SoakPlayer([...DB, on("a", "db-3")], phase, spec).sees([...PEERS, first, late]);
    player.turn = { ...player.turn, policySpec: stateIn("Soaking", {}).policySpec };
    const back = [...PEERS, fresh("b", "db-3")];
    player.reboots(MINUTE).sees([...back, first]);
    expect(player.record.detail).toContain("db-2 of StatefulSet shop/db is not Ready on this boot");
    expect(player.sees([...back, second]).record.waitingFor).toBe("Soak");
  });

  test("does not move the deadline, and no further one hides the stall (G7)", () => {
    const player = soaking();
    for (let panic = 1; panic < 210; panic++) player.reboots(10 * SECOND);
    expect(player.record.stalled).toBeUndefined();
    player.reboots(10 * SECOND).effects.length = 0;
    player.reboots(10 * SECOND);
    expect(player.record).toMatchObject({ well: undefined, detail: expect.stringContaining("unasked, 211 times") });
    const stalls = player.effects.flatMap(({ record }) => (record ? [record.stalled] : []));
    expect(new Set(stalls)).toEqual(new Set([true]));
    expect(player.play({}, 5 * MINUTE).record.soaked).toBe(true);
  });

  test("stalls a node that keeps rebooting after its clock has stepped back (G7)", () => {
    const player = soaking()
      .reboots(MINUTE)
      .reboots(-24 * HOUR);
    for (let panic = 0; panic < 34; panic++) player.reboots(MINUTE);
    expect(player.record.stalled).toBeUndefined();
    expect(player.reboots(MINUTE).record.stalled).toBe(true);
  });

  test("stalls a node that never stays up for its hooks, but not one that a hook reboots once", () => {
    const hooks = { afterReboot: [{ annotation: "example.com/ok", timeout: "2h" }] };
    const held = () => new SoakPlayer(WEB, "AfterReboot", { hooks }).sees(BACK).reboots(MINUTE);
    expect(held().play({}, HOUR).record).toMatchObject({ stalled: undefined, well: true });
    const player = held();
    for (let panic = 0; panic < 35; panic++) player.reboots(MINUTE);
    expect(player.record).toMatchObject({
      stalled: true,
      well: undefined,
      detail: expect.stringContaining("36 times"),
    });
  });

  test("ends the turn unwell under timeoutPolicy: Continue", () => {
    const player = soaking({ soak: { timeoutPolicy: "Continue" } });
    for (let panic = 0; panic < 35; panic++) player.reboots(MINUTE);
    expect(player.record).toMatchObject({ outcome: "Completed", soaked: undefined, well: undefined });
  });
});

describe("the uncordon", () => {
  const spec = { priority: 2_000_001_000 };
  const NETWORK = on("a", "logs-0", { spec });
  const starting = logs({ ...unready, spec });
  const back = (policy?: object, before = [NETWORK]) => new SoakPlayer(before, "AfterReboot", policy);

  test.for([
    ["shows Ready from the old boot", [NETWORK], {}],
    ["is starting", starting, {}],
    ["is missing", [], {}],
    ["has a new template that fails everywhere", logs({ ...badImage, spec }), rolled],
  ])("waits while a critical DaemonSet's pod %s, and stalls at soak.timeout", ([, pods, world]) => {
    const player = back().sees(pods, world, 29 * MINUTE);
    expect(player.record).toMatchObject({
      stalled: undefined,
      detail: expect.stringMatching(/cordoned.*shop\/logs-0/),
    });
    expect([player.sees(pods, world, MINUTE).record.stalled, player.isCordoned]).toEqual([true, true]);
    expect(player.sees(logs({ spec })).isCordoned).toBe(false);
  });

  test.for([
    ["is not critical", () => back({}, LOGS).sees(logs(unready))],
    ["was not Ready before", () => back({}, [on("a", "logs-0", { ...unready, spec })]).sees(starting)],
    ["no longer belongs there", () => back().sees([], elsewhere)],
    [
      "is late under timeoutPolicy: Continue",
      () => back({ soak: { timeoutPolicy: "Continue" } }).sees(starting, {}, HOUR),
    ],
    ["is starting when the slot is released", () => back().sees(starting).play({ slot: "Lost" })],
  ])("does not wait for one that %s", ([, play]) => {
    expect(play().isCordoned).toBe(false);
  });

  test("waits for two minutes at most if a pod that the node lost has no other node", () => {
    const shutOut = [...starting, fresh("", "web-2")];
    const player = back({}, [WEB_A, NETWORK]).sees(shutOut, {}, 2 * MINUTE - 1);
    expect([player.isCordoned, player.sees(shutOut, {}, 1).isCordoned]).toEqual([true, false]);
    expect(back({}, [WEB_A, NETWORK]).sees([...starting, SUCCESSOR], {}, 3 * MINUTE).isCordoned).toBe(true);
  });

  test("waits also in a turn whose record tells neither what is critical nor what the node offered", () => {
    const player = back();
    const { residents, incarnations } = player.record.baseline;
    const old = residents.map(({ namespace, name, daemonSet }) => ({ namespace, name, daemonSet }));
    player.turn = decode({ ...player.record, baseline: { workloads: [], residents: old, incarnations, minSoak: 0 } });
    expect(player.sees(starting).isCordoned).toBe(true);
    expect(player.sees(logs({ spec })).play({}, 5 * MINUTE).record.soaked).toBe(true);
  });
});
