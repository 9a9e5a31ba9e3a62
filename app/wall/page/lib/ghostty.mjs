// Prints libghostty's wasm, which restty ships only inside a script and compiles
// anew for every instance. As a file it is compiled once, while it loads.
import { createHeadlessTerminal } from "restty/headless";

const { instantiate } = WebAssembly;
WebAssembly.instantiate = (bytes, imports) => {
  process.stdout.write(bytes);
  return instantiate(bytes, imports);
};
await createHeadlessTerminal();
