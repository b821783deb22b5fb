extern "C" {
    fn mark_caller(label: *const u8, line: i32);
    fn await_end() -> i32;
}

static mut STEPS: usize = 0;

// The store keeps the call from becoming a jump, and two functions from having the same code.
macro_rules! mark {
    ($label:expr, $step:expr) => {
        unsafe {
            mark_caller($label.as_ptr(), 0);
            std::ptr::write_volatile(std::ptr::addr_of_mut!(STEPS), $step);
        }
    };
}

#[inline(never)]
fn run(step: &dyn Fn()) {
    unsafe { std::ptr::read_volatile(&step)() }
}

#[inline(never)]
fn apart<T>(label: &str) {
    mark!(label, std::mem::size_of::<T>());
}

#[inline(always)]
fn inlined<T>(label: &str) {
    mark!(label, std::mem::size_of::<T>());
}

trait Measure {
    fn größe();
}

struct Würfel;

impl Measure for Würfel {
    #[inline(never)]
    fn größe() {
        mark!("letters\0", 9);
    }
}

fn main() {
    run(&|| mark!("closure-1\0", 1));
    run(&|| mark!("closure-2\0", 2));
    apart::<u8>("apart-u8\0");
    apart::<u64>("apart-u64\0");
    inlined::<u8>("inlined-u8\0");
    inlined::<u64>("inlined-u64\0");
    inlined::<u64>("inlined-u64-again\0");
    Würfel::größe();
    unsafe { await_end() };
}
