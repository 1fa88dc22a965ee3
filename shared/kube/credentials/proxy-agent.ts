import type { Agent, AgentOptions } from "node:http";
import type { ConnectionOptions } from "node:tls";
import { HttpsProxyAgent } from "https-proxy-agent";
import { SocksProxyAgent } from "socks-proxy-agent";
import { UserError } from "../../errors.ts";

export function proxyAgent(
  proxy: string,
  pool: AgentOptions & { signal?: AbortSignal },
  tls: ConnectionOptions,
): Agent {
  const url = URL.parse(proxy.includes("://") ? proxy : `http://${proxy}`);
  switch (url?.protocol) {
    case "http:":
    case "https:":
      return new HttpsProxyAgent(url, {
        ...pool,
        secureContext: tls.secureContext,
        rejectUnauthorized: tls.rejectUnauthorized,
      });
    case "socks5:":
    case "socks5h:":
      // With kubectl the proxy always resolves the name, which a private cluster relies on.
      url.protocol = "socks5h:";
      return new SocksProxyAgent(url, pool);
    default:
      throw new UserError("The proxy is not an http, https or socks5 URL. Correct proxy-url, or else HTTPS_PROXY.");
  }
}
