/* Functions that are private to the file, and so have no linkage name under GCC. */
#include "mark.h"

#define LAMBDA_ATTRIBUTES __attribute__((always_inline))

namespace
{
struct Left {
    INLINED void get()
    {
        MARK("left");
    }
};

struct Right {
    INLINED void get()
    {
        MARK("right");
    }
};

template <typename T> struct Holder {
    INLINED void put(const char *label) const
    {
        MARK(label);
    }
};

template <typename F> struct Caller {
    static INLINED void call(const char *label)
    {
        MARK(label);
    }
};
} // namespace

static INLINED void twice(int)
{
    MARK("twice-int");
}

static INLINED void twice(const Left &, unsigned long *)
{
    MARK("twice-more");
}

namespace api
{
extern "C" INLINED void flat()
{
    MARK("flat");
}

struct Widget {
    APART void draw(short size) const;
};

void Widget::draw(short size) const
{
    [](const char *label, long) LAMBDA_ATTRIBUTES { MARK(label); }("in-method", size);
}
} // namespace api

int main(int count, char **)
{
    auto first = [](long) LAMBDA_ATTRIBUTES { MARK("first"); };
    auto second = [](long) LAMBDA_ATTRIBUTES {
        MARK("second");
        []() LAMBDA_ATTRIBUTES { MARK("nested"); }();
    };

    second(count);
    first(count);
    Left().get();
    Right().get();
    Holder<int>().put("holder-int");
    Holder<long>().put("holder-long");
    Holder<long>().put("holder-long-again");
    Caller<decltype(first)>::call("caller-first");
    Caller<decltype(second)>::call("caller-second");
    twice(count);
    twice(Left(), nullptr);
    api::flat();
    api::Widget().draw(count);
    return await_end();
}
