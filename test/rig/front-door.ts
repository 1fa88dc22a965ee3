import { once } from "node:events";
import { readFileSync } from "node:fs";
import { createServer as createHttpServer, type IncomingMessage, type RequestListener } from "node:http";
import { createServer as createHttpsServer, request } from "node:https";
import { type AddressInfo, connect, createServer, type Server, type Socket } from "node:net";
import type { Duplex } from "node:stream";
import type { ControlPlane } from "./control-plane.ts";

/** The servers that stand between people and their clusters. Each leads only to this control plane. */
export class FrontDoors {
  /** The host:port that each proxy was asked for. */
  readonly tunnels: string[] = [];
  readonly #plane: ControlPlane;
  readonly #servers: Server[] = [];
  readonly #sockets = new Set<Socket>();

  constructor(plane: ControlPlane) {
    this.#plane = plane;
  }

  /** Resolves to its host:port. With TLS it has the API server's certificate. */
  serve(scheme: "http" | "https", listener: RequestListener): Promise<string> {
    return this.#listen(this.#create(scheme).on("request", listener));
  }

  /** Serves the API under a path, as the administrator, to the requests that it admits. */
  gateway(scheme: "http" | "https", prefix: string, admits: (incoming: IncomingMessage) => boolean): Promise<string> {
    return this.serve(scheme, (incoming, response) => {
      const { url = "", method } = incoming;
      if (!url.startsWith(`${prefix}/`) || !admits(incoming)) return void response.writeHead(401).end();
      const headers = { ...incoming.headers, authorization: `Bearer ${this.#plane.adminToken}` };
      const options = { method, headers, ca: readFileSync(this.#plane.caFile) };
      const outgoing = request(this.#plane.url + url.slice(prefix.length), options, (reply) =>
        reply.pipe(response.writeHead(reply.statusCode ?? 502, reply.headers)),
      );
      incoming.pipe(outgoing.on("error", () => response.destroy()));
    });
  }

  /** An HTTP proxy that wants this user:password. */
  connectProxy(scheme: "http" | "https", login: string): Promise<string> {
    const server = this.#create(scheme).on("connect", ({ url = "", headers }: IncomingMessage, client: Duplex) => {
      if (headers["proxy-authorization"] !== `Basic ${btoa(login)}`) return void client.end("HTTP/1.1 407 No\r\n\r\n");
      client.write("HTTP/1.1 200 OK\r\n\r\n");
      this.#tunnel(url, client);
    });
    return this.#listen(server);
  }

  /** SOCKS 5, for a target that is given by name. */
  socksProxy(): Promise<string> {
    const server = createServer((client) =>
      client.once("data", () => {
        client.write(Buffer.from([5, 0]));
        client.once("data", (asked: Buffer) => {
          client.write(Buffer.from([5, 0, 0, 1, 0, 0, 0, 0, 0, 0]));
          this.#tunnel(`${asked.subarray(5, -2)}:${asked.readUInt16BE(asked.length - 2)}`, client);
        });
      }),
    );
    return this.#listen(server);
  }

  close(): void {
    for (const server of this.#servers) server.close();
    for (const socket of this.#sockets) socket.destroy();
  }

  #tunnel(target: string, client: Duplex): void {
    this.tunnels.push(target);
    const upstream = connect(Number(new URL(this.#plane.url).port), "127.0.0.1");
    this.#keep(upstream);
    client.on("error", () => upstream.destroy());
    client.pipe(upstream).pipe(client);
  }

  #create(scheme: "http" | "https"): Server {
    const { caFile, keyFile } = this.#plane;
    return scheme === "http"
      ? createHttpServer()
      : createHttpsServer({ cert: readFileSync(caFile), key: readFileSync(keyFile) });
  }

  async #listen(server: Server): Promise<string> {
    this.#servers.push(server.on("connection", (socket) => this.#keep(socket)));
    await once(server.listen(0, "127.0.0.1"), "listening");
    return `127.0.0.1:${(server.address() as AddressInfo).port}`;
  }

  #keep(socket: Socket): void {
    this.#sockets.add(socket.on("error", () => socket.destroy()));
  }
}
