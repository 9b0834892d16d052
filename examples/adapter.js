// A whole `command:` adapter: tokparity check MODEL --impl 'command:node examples/adapter.js'
// Its tokenizer gives each byte the id of its own value. Put yours in `load`, `encode` and `decode`.
const readline = require("node:readline");

const load = (ggufPath) => ({
  encode: (text, { add_special, parse_special }) => [...Buffer.from(text, "utf8")],
  decode: (ids) => {
    if (ids.some((id) => id > 255)) throw new Error("no such token");
    return ids; // Bytes as numbers. A string would do where they are UTF-8.
  },
});

const each = (inputs, answer) =>
  inputs.map((input) => {
    try {
      return answer(input);
    } catch (error) {
      return { error: error.message }; // Only this input fails.
    }
  });

let tokenizer;
function reply(request) {
  if (request.op === "encode") return { results: each(request.texts, (text) => tokenizer.encode(text, request)) };
  if (request.op === "decode") return { results: each(request.ids, tokenizer.decode) };
  tokenizer = load(request.gguf);
  return { protocol: 1, version: "bytes 1.0", answers: ["encode", "decode"] };
}

// A request is one line of ASCII.
readline.createInterface({ input: process.stdin }).on("line", (line) => {
  process.stdout.write(JSON.stringify(reply(JSON.parse(line))) + "\n");
});
