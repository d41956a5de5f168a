/** With a capital, unless it begins with a file's name, which keeps its case. */
export function asSentence(text: string): string {
  return text.replace(/^[a-z](?=[a-z]* )/, (letter) => letter.toUpperCase());
}
