/** A problem that the person can fix. Its message is one line, with the cause and the fix. */
export class UserError extends Error {}

export function messageOf(error: unknown): string {
  return error instanceof Error ? error.message : String(error);
}
