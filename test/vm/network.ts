import { writeFile } from "node:fs/promises";
import { networkInterfaces } from "node:os";
import { join } from "node:path";
import { execa } from "execa";
import { binary } from "../rig/binaries.ts";
import type { ControlPlane } from "../rig/control-plane.ts";
import { Daemon } from "../rig/daemon.ts";

/** A guest's link to the test. `guest/prepare.sh` works out the same addresses from the number. */
export function linkOf(number: number): { device: string; router: string; address: string; pods: string } {
  return {
    device: `tap${number}`,
    router: `10.0.${number}.1`,
    address: `10.0.${number}.2`,
    pods: `10.244.${number}.0/24`,
  };
}

/** Makes the test's own network namespace the router between the guests, their pods and the Services. */
export async function startNetwork(plane: ControlPlane, numbers: number[]): Promise<void> {
  if (Object.keys(networkInterfaces()).some((name) => name !== "lo")) {
    throw new Error("The guests need a network namespace of their own. Run `npm run test:vm`.");
  }
  await writeFile("/proc/sys/net/ipv4/ip_forward", "1");
  for (const { device, router, address, pods } of numbers.map(linkOf)) {
    await execa`ip tuntap add ${device} mode tap`;
    await execa`ip address add ${router}/24 dev ${device}`;
    await execa`ip link set ${device} up`;
    await execa`ip route add ${pods} via ${address}`;
    await writeFile(`/proc/sys/net/ipv4/conf/${device}/route_localnet`, "1");
  }
  // The clients need some route to a Service's address, before kube-proxy's rules replace it.
  await execa`ip link add services type veth peer name services-peer`;
  await execa`ip address add 10.0.0.1/24 dev services`;
  for (const device of ["services", "services-peer"]) await execa`ip link set ${device} up`;
  await execa`ip route add 10.96.0.0/16 dev services`;
  // The API server listens on loopback, which no EndpointSlice may name.
  await execa`iptables -t nat -A PREROUTING -p tcp -d 10.96.0.1 --dport 443 -j DNAT --to ${new URL(plane.url).host}`;
  await startKubeProxy(plane);
}

async function startKubeProxy(plane: ControlPlane): Promise<void> {
  const config = join(plane.folder, "kube-proxy.json");
  const settings = {
    apiVersion: "kubeproxy.config.k8s.io/v1alpha1",
    kind: "KubeProxyConfiguration",
    clientConnection: { kubeconfig: plane.kubeconfig },
    bindAddress: "10.0.0.1",
    healthzBindAddress: "127.0.0.1:10256",
    mode: "iptables",
    // These would change settings that the whole machine shares.
    conntrack: { maxPerCore: 0, tcpEstablishedTimeout: "0s", tcpCloseWaitTimeout: "0s" },
  };
  await writeFile(config, JSON.stringify(settings));
  plane.daemons.push(new Daemon("kube-proxy", [await binary("kube-proxy"), `--config=${config}`]).start());
}
