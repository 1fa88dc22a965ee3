import type { KubeObject } from "./objects.ts";

export interface Request {
  method: "GET" | "POST" | "PUT" | "PATCH" | "DELETE";
  apiVersion: string;
  /** Without it, the request is for the API group's discovery document. */
  plural?: string;
  namespace?: string;
  name?: string;
  subresource?: string;
  query?: Record<string, string | undefined>;
  /** For PATCH, a JSON merge patch. */
  body?: unknown;
  /** Asks for rows as `kubectl get` prints them, in place of whole objects. */
  asTable?: boolean;
}

export interface WatchEvent<T extends KubeObject = KubeObject> {
  type: "ADDED" | "MODIFIED" | "DELETED" | "BOOKMARK";
  object: T;
}

export interface WatchListener<T extends KubeObject = KubeObject> {
  event(event: WatchEvent<T>): void;
}

/** The wire. After any error but a 4xx, a write may or may not have landed (G6). */
export interface Transport {
  send(request: Request): Promise<unknown>;
  /** Resolves when the server ends the watch or the signal aborts. An ERROR event rejects, as an ApiError. */
  watch(request: Request, listener: WatchListener, signal: AbortSignal): Promise<void>;
}

export interface Status {
  code: number;
  reason?: string;
  message?: string;
  details?: { causes?: { reason?: string; message?: string }[] };
}

/** No answer came, so a write may or may not have landed. */
export class UnreachableError extends Error {}

/** The API server answered, and the answer was no. */
export class ApiError extends Error {
  readonly status: Status;

  constructor(status: Status) {
    super(status.message ?? `The API server answered ${status.code}`);
    this.status = status;
  }

  hasCause(reason: string): boolean {
    return this.status.details?.causes?.some((cause) => cause.reason === reason) ?? false;
  }
}

export function hasCode(error: unknown, ...codes: number[]): error is ApiError {
  return error instanceof ApiError && codes.includes(error.status.code);
}

/** Resolves to undefined if the API server answers with one of the codes. */
export async function unless<T>(call: Promise<T>, ...codes: number[]): Promise<T | undefined> {
  try {
    return await call;
  } catch (error) {
    if (hasCode(error, ...codes)) return undefined;
    throw error;
  }
}

/** A webhook or an admission policy has said no. Each may choose any code, so only the API server's message tells. */
export function isDenial(error: unknown): boolean {
  return error instanceof ApiError && /denied (the )?request/.test(error.message);
}
