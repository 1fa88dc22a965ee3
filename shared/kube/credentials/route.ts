import { existsSync, readFileSync } from "node:fs";
import { Agent as HttpAgent } from "node:http";
import { Agent as HttpsAgent, type RequestOptions } from "node:https";
import { isIP } from "node:net";
import { type ConnectionOptions, checkServerIdentity, createSecureContext, rootCertificates } from "node:tls";
import { messageOf, UserError } from "../../errors.ts";

/** How to reach one server. */
export interface RouteSpec {
  server: string;
  proxy?: string;
  serverName?: string;
  isUnverified?: boolean;
  ca?: string;
  cert?: string;
  key?: string;
}

/** Request options, on one pool of connections. */
export type Route = RequestOptions & ConnectionOptions & { agent: HttpAgent };

const POOL = { keepAlive: true, maxFreeSockets: 16 };
/** Where Linux systems keep the authorities that they trust, which Node does not read by itself. */
const SYSTEM_BUNDLES = [
  "/etc/ssl/certs/ca-certificates.crt",
  "/etc/pki/tls/certs/ca-bundle.crt",
  "/etc/ssl/ca-bundle.pem",
  "/etc/ssl/cert.pem",
];

export async function openRoute(spec: RouteSpec): Promise<Route> {
  const tls = tlsOptions(spec);
  if (spec.proxy) return { ...tls, agent: await (await import("./proxy-agent.ts")).proxyAgent(spec.proxy, POOL, tls) };
  return { ...tls, agent: spec.server.startsWith("https:") ? new HttpsAgent(POOL) : new HttpAgent(POOL) };
}

function tlsOptions({ serverName, isUnverified, ca, cert, key }: RouteSpec): ConnectionOptions {
  try {
    return {
      // Go lets any certificate of a chain be the trusted one, and not only its root.
      secureContext: createSecureContext({ ca: ca ?? systemAuthorities(), cert, key, allowPartialTrustChain: true }),
      rejectUnauthorized: !isUnverified,
      ...(serverName && {
        servername: isIP(serverName) ? "" : serverName,
        checkServerIdentity: (_host, certificate) => checkServerIdentity(serverName, certificate),
      }),
    };
  } catch (cause) {
    throw new UserError(
      `The client certificate or its key cannot be used (${messageOf(cause)}). Get a new kubeconfig.`,
    );
  }
}

function systemAuthorities(): string[] {
  const { SSL_CERT_FILE, NODE_EXTRA_CA_CERTS } = process.env;
  const files = [SSL_CERT_FILE || SYSTEM_BUNDLES.find((file) => existsSync(file)), NODE_EXTRA_CA_CERTS];
  return [
    ...rootCertificates,
    ...files.flatMap((file) => (file && existsSync(file) ? readFileSync(file, "utf8") : [])),
  ];
}
