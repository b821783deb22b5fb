// The scene "computes" of tests/agents/pthread/contend.c with Rust's own Mutex, beside two threads that
// spend the run at a Barrier and a Condvar.
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::SeqCst};
use std::sync::{Barrier, Condvar, Mutex, MutexGuard};
use std::thread;
use std::time::{Duration, Instant};

static LOCK: Mutex<()> = Mutex::new(());
static WAITED: AtomicU64 = AtomicU64::new(0);
static DONE: AtomicBool = AtomicBool::new(false);

#[inline(always)]
fn take() -> MutexGuard<'static, ()> {
    let begin = Instant::now();
    let guard = LOCK.lock().unwrap();
    WAITED.fetch_add(begin.elapsed().as_nanos() as u64, SeqCst);
    guard
}

#[inline(never)]
fn hold_computing() {
    let _guard = take();
    let begin = Instant::now();
    while begin.elapsed() < Duration::from_millis(8) {
        for _ in 0..20000 {
            DONE.load(SeqCst);
        }
    }
}

#[inline(never)]
fn pass_until_done() {
    while !DONE.load(SeqCst) {
        drop(take());
        thread::sleep(Duration::from_micros(300));
    }
}

// The condition's futex counts notifications, so the last wait is for 2, as a Mutex's are.
#[inline(never)]
fn wait_until_done() {
    let (mutex, condition) = (Mutex::new(()), Condvar::new());
    let pause = || drop(condition.wait_timeout(mutex.lock().unwrap(), Duration::from_millis(20)));
    for _ in 0..2 {
        pause();
        condition.notify_one();
    }
    while !DONE.load(SeqCst) {
        pause();
    }
}

fn main() {
    println!("ready");
    std::io::stdin().read_line(&mut String::new()).unwrap();

    let barrier = Barrier::new(2);
    thread::scope(|scope| {
        for _ in 0..3 {
            scope.spawn(pass_until_done);
        }
        scope.spawn(wait_until_done);
        scope.spawn(|| barrier.wait());
        for _ in 0..40 {
            hold_computing();
            thread::sleep(Duration::from_micros(1500));
        }
        DONE.store(true, SeqCst);
        barrier.wait();
    });
    println!("waited {}", WAITED.load(SeqCst));
}
