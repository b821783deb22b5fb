#include <array>
#include <atomic>

#include "fault.h"

namespace app
{

struct Empty {
};

struct Base : Empty {
    volatile long inherited;
    volatile int padded;
};

struct OWN_PAGES Counters : Base {
    static long instances;
    volatile int in_padding;
    std::atomic<long> hits;
    std::array<std::atomic<int>, 4> by_kind;
};

Counters counters;

class Queue
{
    long head;
    std::atomic<long> tail;

  public:
    SEPARATE void push()
    {
        tail++;
    }
};

} // namespace app

int main(int argc, char **)
{
    await_go();
    drop(&app::counters);
    app::counters.inherited = 1;
    drop(&app::counters);
    app::counters.in_padding = 1;
    drop(&app::counters);
    app::counters.hits++;
    for (int i = 0; i < 2; i++) {
        drop(&app::counters);
        app::counters.by_kind[argc + 1]++;
    }
    static_cast<app::Queue *>(fresh_pages(MAP_PRIVATE))->push();
}
