/* The scene "computes" of contend.c, with C++'s own threads and locks. */
#include <atomic>
#include <mutex>
#include <thread>
#include <unistd.h>

#include "src/base/clock.h"
#include "tests/workloads/burn.h"

std::mutex first_lock;
static std::atomic<uint64_t> waited;
static std::atomic<bool> done;

static FRAME void hold_computing()
{
    uint64_t begin = pt_now();
    std::lock_guard<std::mutex> guard(first_lock);

    waited += pt_now() - begin;
    for (uint64_t end = pt_now() + 8 * PT_MILLISECOND; pt_now() < end;)
        for (int turn = 0; turn < 20000; turn++)
            __asm__ volatile("");
}

static FRAME void pass_first()
{
    uint64_t begin = pt_now();
    std::unique_lock<std::mutex> guard(first_lock);

    waited += pt_now() - begin;
}

int main()
{
    std::thread quick[3];

    await_go();
    for (auto &thread : quick) {
        thread = std::thread([] {
            for (; !done; usleep(300))
                pass_first();
        });
    }
    for (int round = 0; round < 40; round++) {
        hold_computing();
        usleep(1500);
    }
    done = true;
    for (auto &thread : quick)
        thread.join();
    printf("first_lock %lu\n", static_cast<unsigned long>(waited));
}
