use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::SeqCst};

#[allow(improper_ctypes)]
extern "C" {
    fn madvise(address: *const Stats, length: usize, advice: i32) -> i32;
}

const MADV_DONTNEED: i32 = 4;
const PAGE: usize = 65536;

#[repr(C, align(65536))]
#[derive(Default)]
pub struct Stats {
    hits: AtomicU64,
    pair: (AtomicU64, AtomicU64),
}

static STATS: Stats = Stats { hits: AtomicU64::new(0), pair: (AtomicU64::new(0), AtomicU64::new(0)) };

#[inline(never)]
fn count(stats: &Stats) {
    stats.hits.fetch_add(1, SeqCst);
}

#[inline(never)]
fn count_shared(stats: &Arc<Stats>) {
    stats.pair.0.fetch_add(1, SeqCst);
}

fn main() {
    let shared = Arc::<Stats>::default();
    let boxed = Box::<Stats>::default();

    println!("ready");
    std::io::stdin().read_line(&mut String::new()).unwrap();
    unsafe { madvise(&STATS, PAGE, MADV_DONTNEED) };
    count(&STATS);
    unsafe { madvise(&STATS, PAGE, MADV_DONTNEED) };
    STATS.pair.1.fetch_add(1, SeqCst);
    unsafe { madvise(&*boxed, PAGE, MADV_DONTNEED) };
    count(&boxed);
    unsafe { madvise(&*shared, PAGE, MADV_DONTNEED) };
    count_shared(&shared);
}
