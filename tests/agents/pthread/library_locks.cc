// Abseil and TBB, whose threads sleep on futexes of their own, whatever they wait for.
#include <absl/synchronization/mutex.h>
#include <oneapi/tbb/concurrent_queue.h>
#include <oneapi/tbb/mutex.h>
#include <oneapi/tbb/rw_mutex.h>

#include "tests/agents/pthread/contest.h"

ABSL_CONST_INIT absl::Mutex absl_first(absl::kConstInit), absl_second(absl::kConstInit);
tbb::mutex tbb_plain;
tbb::rw_mutex tbb_shared;

extern "C" {
CONTEST(absl_first, absl_first.Lock(), absl_first.Unlock())
CONTEST(absl_second, absl_second.Lock(), absl_second.Unlock())
CONTEST(tbb_plain, tbb_plain.lock(), tbb_plain.unlock())
CONTEST(tbb_shared, tbb_shared.lock(), tbb_shared.unlock())

static const bool never = false;

IDLE(absl_condition, absl::Mutex own; absl::CondVar news; own.Lock(); news.Wait(&own))
IDLE(absl_await, absl::Mutex own; own.Lock(); own.Await(absl::Condition(&never)))
IDLE(absl_when, absl::Mutex own; own.LockWhen(absl::Condition(&never)))
IDLE(tbb_queue, tbb::concurrent_bounded_queue<int> queue; int item; queue.pop(item))
}

int main()
{
    await_go();
    _exit(0);
}
