// Workloads with known answers. Usage: node scenes.js SCENE [MILLISECONDS OF CPU TIME]
// Without a time, a scene runs until the process is killed.
'use strict';
const zlib = require('zlib');
const threads = require('worker_threads');

function leaf(x, i) {
    return (Math.imul(x, 31) + i) % 1000003; // line: leaf
}

function work(count) {
    let x = 1;
    for (let i = 0; i < count; i++) x = leaf(x, i); // line: work
    return x;
}

function heavy(count) {
    return work(3 * count) + 1; // line: heavy
}

function light(count) {
    return work(count) + 2;
}

function split() {
    let sum = 0;
    for (let i = 0; i < 20; i++) sum += heavy(500) + light(500);
    return sum;
}

function third(n) {
    return n + 1;
}

function second(n) {
    return [n, 1].map(function mapped(item) {
        return third(item);
    })[0];
}

function first(n) {
    return Reflect.apply(second, null, [n]);
}

function calls() {
    let sum = 0;
    for (let i = 0; i < 2000; i++) sum = first(sum);
    return sum;
}

const text = Array.from({length: 5000}, (unused, i) => `word${i * 7919}`).join(' ');

// These have names that Node's own code does not use.
function compress() {
    return zlib.deflateSync(text).length;
}

function revive(key, value) {
    return work(100) && value;
}

function unmarshal() {
    return JSON.parse(`[${'1,'.repeat(500)}1]`, revive).length;
}

function grep() {
    let count = 0;
    for (let i = 0; i < 5; i++) count += /[a-z]+\d+x/.test(text);
    return count;
}

// (func (export "f") (param i32) (loop (br_if 0 (local.tee 0 (i32.sub (local.get 0) 1)))))
const countDown = new WebAssembly.Instance(new WebAssembly.Module(Buffer.from(
    '0061736d0100000001050160017f0003020100070501016600000a10010e000340200041016b22000d000b0b',
    'hex'))).exports.f;

function assembly() {
    return countDown(2000000);
}

let kept = [];

function accumulate() {
    for (let i = 0; i < 20000; i++) kept.push({i});
    if (kept.length > 300000) kept = [];
}

function natives() {
    return compress() + unmarshal() + grep() + assembly() + accumulate();
}

// Code of one shape takes turns at the same addresses, and each caller has a callee of its own.
let made = 0;

function make(side) {
    return new Function(`return function made_${side}(count) { let x = ${++made};
        for (let i = 0; i < count; i++) x = (Math.imul(x, 31) + i) % 1000003; return x; }`)();
}

function cpuTime() {
    const {user, system} = process.cpuUsage();
    return (user + system) / 1000;
}

function run(callee, milliseconds) {
    for (const end = cpuTime() + milliseconds; cpuTime() < end;) callee(20000);
}

// The last two functions stay, so that they are named however late they are read.
const lasting = {};

function choose(side) {
    if (made < 40) {
        global.gc();
        return make(side);
    }
    return lasting[side] = lasting[side] || make(side);
}

function left() {
    run(choose('left'), made % 8 ? 10 : 100);
}

function right() {
    run(choose('right'), 10);
}

function churn() {
    left();
    right();
}

// Each turn ends with one collection, and its function then runs where the previous one did.
const turns = {
    left: () => run(make('left'), 30),
    right: () => run(make('right'), 30),
};

function replace() {
    for (const turn of [turns.left, turns.right, turns.right]) {
        turn();
        global.gc();
    }
}

function play(scene, milliseconds) {
    if (milliseconds === Infinity) for (;;) scene();
    for (const end = cpuTime() + milliseconds; cpuTime() < end;) scene();
}

const [name, time = Infinity] = threads.workerData || process.argv.slice(2);
if (name === 'worker') {
    new threads.Worker(__filename, {workerData: ['split', time], name: 'a worker with a long name'});
} else {
    // Node 22 makes one full collection soon after its start, and frames around that are unknown.
    if (name === 'natives' && global.gc) global.gc();
    require('fs').writeSync(1, 'ready\n');
    play({split, calls, natives, churn, replace}[name], Number(time));
}
