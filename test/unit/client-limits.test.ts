import { setImmediate } from "node:timers/promises";
import fc from "fast-check";
import { expect, test } from "vitest";
import { Api } from "../../shared/kube/api.ts";
import { MAX_QUEUED_EVENTS, Recorder } from "../../shared/kube/events.ts";
import { isOlder } from "../../shared/kube/resource-version.ts";
import { Nodes } from "../../shared/kube/resources.ts";
import { ApiError, UnreachableError } from "../../shared/kube/transport.ts";
import { createLogger } from "../../shared/log.ts";
import { SystemClock } from "../../shared/time/clock.ts";
import { retryDelay } from "../../shared/time/retry.ts";

test("resourceVersions of any size are ordered as integers", () => {
  const version = fc.bigInt({ min: 1n, max: 2n ** 130n });
  fc.assert(
    fc.property(version, version, (a, b) => {
      expect(isOlder(`${a}`, `${b}`)).toBe(a < b);
      expect([isOlder(`${a}`, `${a + 1n}`), isOlder(`${a}`, `${a}`)]).toEqual([true, false]);
    }),
    { seed: 1 },
  );
});

test.for(["0", "", "007", "1e3", "abc", undefined])("the resourceVersion %j has no order", (odd) => {
  for (const other of ["5", "12345"]) expect([isOlder(odd, other), isOlder(other, odd)]).toEqual([false, false]);
});

test.for([
  [1, 50],
  [4, 400],
  [5000, 10_000],
] as const)("after %i failures, retries are spread over the second half of %i ms", ([failures, longest]) => {
  const delays = Array.from({ length: 2000 }, () => retryDelay(failures) / longest);
  expect(Math.min(...delays)).toSatisfy((share: number) => share >= 0.5 && share < 0.6);
  expect(Math.max(...delays)).toSatisfy((share: number) => share > 0.9 && share <= 1);
});

test.for([
  ["hang", new UnreachableError("no answer"), 1],
  ["are refused", new ApiError({ code: 403 }), 0],
] as const)("while Events %s, only the newest are kept", async ([, error, resent]) => {
  const tried: string[] = [];
  let endOutage = () => {};
  let outage: Promise<void> | undefined = new Promise((resolve) => {
    endOutage = resolve;
  });
  const send = async ({ body }: { body?: unknown }) => {
    tried.push((body as { message: string }).message);
    if (outage) throw await outage.then(() => error);
  };
  const api = new Api({ send, watch: async () => {} });
  const recorder = new Recorder({ api, clock: new SystemClock(), log: createLogger("", "silent"), namespace: "" }, "");
  const object = { name: "a", uid: "u" };
  const record = (index: number) =>
    recorder.record({
      resource: Nodes,
      object,
      type: "Normal",
      reason: "R",
      message: `${index}`,
      occasion: `${index}`,
    });

  for (let index = 0; index < 3 * MAX_QUEUED_EVENTS; index++) record(index);
  endOutage();
  await setImmediate();
  const newest = Array.from({ length: MAX_QUEUED_EVENTS }, (_, index) => `${2 * MAX_QUEUED_EVENTS + index}`);
  expect(tried.splice(0)).toEqual(["0", ...newest]);

  // What was dropped or unanswered is sent when it is next recorded, but what was refused is not.
  outage = undefined;
  for (const index of [1, 1, 0]) record(index);
  await setImmediate();
  expect(tried).toEqual(["1", "0"].slice(0, 1 + resent));
});
