import dbus from "dbus-next";
import { expect, test } from "vitest";
import { HostBus } from "../../agent/host/bus.ts";
import { testMachine } from "./open-host.ts";

test("a reply's variants, dictionaries, structs and 64-bit integers arrive as plain values", async () => {
  const { bus, clock, signal } = testMachine();
  await bus.start();
  const service = bus.connect();
  await service.requestName("dev.rota.Test", 0);
  const deployment = { booted: new dbus.Variant("b", true), layers: new dbus.Variant("a(st)", [["é", 2n ** 63n]]) };
  const body = [new dbus.Variant("aa{sv}", [deployment, {}]), { a: -1n }, [], ["x", [1, 2]]];
  service.addMethodHandler((call: dbus.Message) => {
    service.send(dbus.Message.newMethodReturn(call, "va{sx}as(sau)", body));
    return true;
  });

  const call = { destination: "dev.rota.Test", path: "/", interface: "dev.rota.Test", member: "Get" };
  const layers = { signature: "a(st)", value: [["é", 2n ** 63n]] };
  expect(await new HostBus(bus.address, clock, signal).call(call)).toEqual([
    { signature: "aa{sv}", value: [{ booted: { signature: "b", value: true }, layers }, {}] },
    ...body.slice(1),
  ]);
});
