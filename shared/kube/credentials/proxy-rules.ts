import { BlockList, isIP } from "node:net";

/** kubectl never takes these through the environment's proxy. */
const LOOPBACK = ["127.0.0.0/8", "::1"];

/** The proxy that kubectl would use. npm's libraries for this know neither its address ranges nor its subdomains. */
export function environmentProxy(server: string, env: NodeJS.ProcessEnv = process.env): string | undefined {
  const { protocol, hostname, port } = new URL(server);
  const variable = (name: string): string => env[name] || env[name.toLowerCase()] || "";
  const [proxy, defaultPort] =
    protocol === "https:" ? [variable("HTTPS_PROXY"), "443"] : [variable("HTTP_PROXY"), "80"];
  const host = hostname.replace(/^\[|\]$/g, "");
  if (!proxy || host === "localhost") return undefined;
  const exceptions = [...LOOPBACK, ...variable("NO_PROXY").toLowerCase().split(",")];
  return exceptions.some((entry) => covers(entry.trim(), host, port || defaultPort)) ? undefined : proxy;
}

function covers(entry: string, host: string, port: string): boolean {
  if (entry === "*") return true;
  const [, bracketed, plain, onlyPort = port] = /^(?:\[(.*)\]|([^:]*)):(\d+)$/.exec(entry) ?? [];
  const pattern = bracketed ?? plain ?? entry;
  if (!pattern || onlyPort !== port) return false;
  if (isIP(host)) return isInRange(host, pattern);
  // With a leading dot, the domain itself is not covered.
  const domain = pattern.replace(/^\*\./, ".");
  return domain.startsWith(".") ? host.endsWith(domain) : `.${host}`.endsWith(`.${domain}`);
}

function isInRange(address: string, range: string): boolean {
  const [family, allBits] = isIP(address) === 4 ? (["ipv4", 32] as const) : (["ipv6", 128] as const);
  const [, network = "", bits = allBits] = /^([^/]+)(?:\/(\d+))?$/.exec(range) ?? [];
  if (isIP(network) !== isIP(address) || Number(bits) > allBits) return false;
  const list = new BlockList();
  list.addSubnet(network, Number(bits), family);
  return list.check(address, family);
}
