// Spends about three times as long in heavy() as in light(), and prints heavy's true percentage.
function cpu() {
  return Number(require("fs").readFileSync("/proc/thread-self/schedstat", "latin1").split(" ")[0]);
}

function heavy(turns) {
  let sum = 0;
  for (let i = 0; i < 3 * turns; i++) sum = (sum * 31 + i) | 0;
  return sum;
}

function light(turns) {
  let sum = 0;
  for (let i = 0; i < turns; i++) sum = (sum * 31 + i) | 0;
  return sum;
}

function driver() {
  const spent = [0, 0];
  while (spent[0] + spent[1] < 5e8) {
    const start = cpu();
    heavy(1e7);
    const middle = cpu();
    light(1e7);
    spent[0] += middle - start;
    spent[1] += cpu() - middle;
  }
  return (100 * spent[0]) / (spent[0] + spent[1]);
}

console.log(process.pid, driver());
