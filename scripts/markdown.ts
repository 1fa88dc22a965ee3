export function code(text: unknown): string {
  return `\`${text}\``;
}

export function table(head: string[], rows: string[][]): string {
  const line = (cells: string[]): string => `| ${cells.map((cell) => cell.replaceAll("|", "\\|")).join(" | ")} |`;
  return [line(head), `|${"---|".repeat(head.length)}`, ...rows.map(line)].join("\n");
}

/** `source` is what to edit in the page's place. */
export function page(title: string, source: string, ...blocks: string[]): string {
  const notice = `<!-- Generated from ${source} by \`npm run generate\`. -->`;
  return `${[`# ${title}`, notice, ...blocks].filter(Boolean).join("\n\n")}\n`;
}
