// Prints each slice that Chrome's trace engine finds in a file: thread, stack, start and length.
'use strict';

function print(thread, node, above) {
  const stack = [...above, node.entry.name];

  console.log(`${thread}: ${stack.join(';')} at ${node.entry.ts} for ${node.entry.dur}`);
  for (const child of node.children) print(thread, child, stack);
}

async function main(path) {
  const engine = await import('@paulirish/trace_engine');
  const model = engine.TraceModel.Model.createWithAllHandlers();

  await model.parse(JSON.parse(require('fs').readFileSync(path, 'utf8')).traceEvents);
  for (const { threads } of model.parsedTrace().data.Renderer.processes.values()) {
    for (const { name, tree } of threads.values()) tree.roots.forEach((root) => print(name, root, []));
  }
}

global.DOMRect = class {};
main(process.argv[2]);
