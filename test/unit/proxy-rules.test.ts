import { expect, test } from "vitest";
import { environmentProxy } from "../../shared/kube/credentials/proxy-rules.ts";

test.for([
  ["api.example.com", "", true],
  ["api.example.com", "*", false],
  ["api.example.com", "other.org, EXAMPLE.com", false],
  ["api.example.com", "*.example.com", false],
  ["example.com", ".example.com", true],
  ["notexample.com", "example.com", true],
  ["example.com", "example.com:443", false],
  ["example.com:6443", "example.com:443", true],
  ["10.1.2.3:6443", "10.0.0.0/8", false],
  ["11.1.2.3:6443", "10.0.0.0/8,fd00::/8,11.0.0.0/99,2.3", true],
  ["10.1.2.3:6443", "10.1.2.3:6443", false],
  ["[fd00::1]:6443", "fd00::/8", false],
  ["[fd00::1]:6443", "[fd00::1]:6443", false],
  ["localhost:6443", "", false],
  ["[::1]:6443", "", false],
] as const)("%s with NO_PROXY=%s goes through the proxy: %s", ([host, no_proxy, isProxied]) => {
  const env = { HTTPS_PROXY: "secure", HTTP_PROXY: "plain", no_proxy };
  expect(environmentProxy(`https://${host}`, env)).toBe(isProxied ? "secure" : undefined);
});
