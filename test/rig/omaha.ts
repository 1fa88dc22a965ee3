import { createHash } from "node:crypto";

/** An update server's answers, in the Omaha protocol. */

/** On the loopback of the real daemon's own network namespace. */
export const OMAHA_PORT = 8000;

/**
 * The least payload that update_engine installs: its header, and a manifest of no operations whose new partition
 * (field 9) is the first byte of the old one, which is zero.
 */
export const PAYLOAD = (() => {
  const partition = Buffer.concat([Buffer.from([0x08, 1, 0x12, 32]), sha256(Buffer.alloc(1))]);
  const manifest = Buffer.concat([Buffer.from([0x4a, partition.length]), partition]);
  const header = Buffer.alloc(20, "CrAU");
  header.writeBigUInt64BE(1n, 4);
  header.writeBigUInt64BE(BigInt(manifest.length), 12);
  return Buffer.concat([header, manifest]);
})();

export const NO_UPDATE = responseOf('<updatecheck status="noupdate"></updatecheck>');

export function offerOf(version: string): string {
  return responseOf(`<updatecheck status="ok">
    <urls><url codebase="http://127.0.0.1:${OMAHA_PORT}/"></url></urls>
    <manifest version="${version}">
      <packages><package name="payload" size="${PAYLOAD.length}" required="true"></package></packages>
      <actions>
        <action event="postinstall" sha256="${sha256(PAYLOAD).toString("base64")}" DisablePayloadBackoff="true"></action>
      </actions>
    </manifest>
  </updatecheck>`);
}

function responseOf(updateCheck: string): string {
  return `<?xml version="1.0" encoding="UTF-8"?>\n<response protocol="3.0"><app status="ok">${updateCheck}</app></response>`;
}

function sha256(data: Buffer): Buffer {
  return createHash("sha256").update(data).digest();
}
