/* What the page shows is kept after the # of its address. Back and Forward therefore undo and redo,
 * and a link opens on the same view. */
/* exported Address */
'use strict';

class Address {
  /* Each of @fields has its default, and a test that a value from an address must pass. */
  constructor(fields, onChange) {
    Object.assign(this, { fields, onChange });
    this.read();
    addEventListener('popstate', () => {
      this.read();
      onChange();
    });
  }

  read() {
    const given = new URLSearchParams(location.hash.slice(1));
    this.state = {};
    for (const [name, [usual, isValid]] of Object.entries(this.fields)) {
      const value = typeof usual === 'number' ? parseInt(given.get(name), 10) : given.get(name);
      this.state[name] = given.has(name) && isValid(value) ? value : usual;
    }
  }

  /* With @inPlace, Back does not return to the state before. */
  change(changes, inPlace = false) {
    if (Object.entries(changes).every(([name, value]) => this.state[name] === value)) return;
    Object.assign(this.state, changes);
    const unusual = Object.entries(this.state).filter(([name, value]) => value !== this.fields[name][0]);
    try {
      history[inPlace ? 'replaceState' : 'pushState'](null, '', `#${new URLSearchParams(unusual)}`);
    } catch (error) {
      // A page in a sandboxed frame may not have a history, and works without one.
      if (error.name !== 'SecurityError') throw error;
    }
    this.onChange();
  }
}
