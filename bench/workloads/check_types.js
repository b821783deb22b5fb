// Has TypeScript check its own library's declarations until it is killed.
'use strict';
module.paths.push('/usr/share/nodejs');
const ts = require('typescript');

for (;;) ts.getPreEmitDiagnostics(ts.createProgram([ts.getDefaultLibFilePath({})], {types: []}));
