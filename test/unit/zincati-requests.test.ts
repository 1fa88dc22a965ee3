import { expect, test } from "vitest";
import { ZincatiRequests } from "../../agent/sources/zincati.ts";
import { MINUTE, SECOND } from "../../shared/time/duration.ts";

/** Zincati's period, with the most jitter that it adds. */
const PERIOD = 330 * SECOND;
const boot = { id: "first", uptime: 0 };
const stored = { host: { bootId: "first" }, need: { sources: ["fleetlock"] } };

test("a request outlasts one lost call, and lapses once Zincati stops repeating it", () => {
  const requests = new ZincatiRequests();
  expect(requests.isWaiting({}, boot, 0)).toBe(false);
  void requests.call(0);
  expect(requests.isWaiting(stored, boot, 2 * PERIOD)).toBe(true);
  void requests.call(2 * PERIOD);
  expect(requests.isWaiting(stored, boot, 4 * PERIOD)).toBe(true);
  expect(requests.isWaiting(stored, boot, 5 * PERIOD)).toBe(false);
});

test("a restarted agent keeps the stored request until Zincati has had time to repeat it", () => {
  const requests = new ZincatiRequests();
  const restart = 60 * MINUTE;
  expect(requests.isWaiting(stored, boot, restart)).toBe(true);
  expect(requests.isWaiting(stored, boot, restart + 2 * PERIOD)).toBe(true);
  expect(requests.isWaiting(stored, boot, restart + 3 * PERIOD)).toBe(false);
});

test("a request does not survive a reboot", () => {
  expect(new ZincatiRequests().isWaiting(stored, { id: "second", uptime: 0 }, 0)).toBe(false);
});
