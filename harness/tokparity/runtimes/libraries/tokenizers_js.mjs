// `tokenizers.js@VERSION`: @huggingface/tokenizers, called as its README shows. The argument is the package's folder.
import { existsSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { pathToFileURL } from "node:url";

console.log = console.info = console.error; // Standard output holds only the replies.
const read = (...path) => JSON.parse(readFileSync(join(...path), "utf8"));
const about = read(process.argv[2], "package.json");
const { Tokenizer } = await import(pathToFileURL(join(process.argv[2], about.main)));
let tokenizer;

function load({ model }) {
  if (!existsSync(join(model, "tokenizer.json")))
    return { error: "it reads only a tokenizer.json, and the model has none", kind: "unsupported" };
  try {
    const config = existsSync(join(model, "tokenizer_config.json")) ? read(model, "tokenizer_config.json") : {};
    tokenizer = new Tokenizer(read(model, "tokenizer.json"), config);
  } catch (error) {
    return { error: String(error) };
  }
  const answers = ["encode", "decode", "pair", ...(tokenizer.id_to_token ? ["piece"] : [])];
  return { version: about.version, answers, fixed: { parse_special: true } };
}

function encoded(text, options) {
  const found = tokenizer.encode(text, options);
  const ids = found.ids ?? found; // The first releases return the ids alone.
  if (!ids.every(Number.isInteger)) throw new Error("it gives a token that has no id");
  return { ids, types: found.token_type_ids ?? null };
}

function text(value) {
  if (typeof value !== "string") throw new Error(`it gives ${value}, not a text`);
  if (/\p{Surrogate}/u.test(value)) throw new Error("it gives half of a surrogate pair");
  return value;
}

const each = (inputs, answer) =>
  inputs.map((input) => {
    try {
      return answer(input);
    } catch (error) {
      return { error: String(error).replace(/\p{Surrogate}/gu, "\ufffd") };
    }
  });

const operations = {
  encode: ({ texts, add_special }) => each(texts, (one) => encoded(one, { add_special_tokens: add_special }).ids),
  decode: ({ ids }) => each(ids, (some) => text(tokenizer.decode(some, { skip_special_tokens: false }))),
  piece: ({ ids }) => each(ids, (id) => text(tokenizer.id_to_token(id))),
  pair: ({ pairs }) => each(pairs, (one) => encoded(one.query, { text_pair: one.document, return_token_type_ids: true })),
};

createInterface({ input: process.stdin }).on("line", (line) => {
  const request = JSON.parse(line);
  const reply = request.op === "load" ? { protocol: 1, ...load(request) } : { results: operations[request.op](request) };
  process.stdout.write(JSON.stringify(reply) + "\n");
});
