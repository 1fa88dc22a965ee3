/** The most characters that Rota repeats of anyone else's text. */
export const MAX_QUOTED_LENGTH = 200;

/** Makes foreign text safe for one line of a terminal, a log or an Event: no controls, no reordering, and short. */
export function plainText(text: string, maxLength: number = MAX_QUOTED_LENGTH): string {
  const head = text.slice(0, maxLength * 4).replace(/[\p{Cc}\p{Bidi_Control}\p{Cs}\p{Zl}\p{Zp}]+/gu, " ");
  if (text.length <= maxLength) return head.trim();
  const characters = [...head.trim()];
  const fits = characters.length <= maxLength && text.length <= maxLength * 4;
  return fits ? characters.join("") : `${characters.slice(0, maxLength - 1).join("")}…`;
}

/** `plainText` without a final full stop, for quoting inside a sentence. */
export function plainClause(text: string, maxLength: number): string {
  return plainText(text, maxLength).replace(/\.$/, "");
}

/** "a, b, c and 4 more" */
export function listOf(names: readonly string[], most = 3): string {
  const shown = names.slice(0, most).join(", ");
  return names.length > most ? `${shown} and ${names.length - most} more` : shown;
}
