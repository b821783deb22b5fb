#include "mark.h"

namespace geo
{
template <typename T> struct Box {
    APART T area(T side)
    {
        MARK("template");
        return side;
    }
};

APART void scale(int)
{
    MARK("overload-int");
}

APART void scale(double)
{
    MARK("overload-double");
}

INLINED void shared(const char *label)
{
    MARK(label);
}

namespace
{
INLINED void secret(const char *label)
{
    MARK(label);
}

struct Local {
    INLINED void only_inlined()
    {
        MARK("only-inlined");
    }
};
} // namespace
} // namespace geo

int main(int count, char **)
{
    void (*volatile by_pointer)(const char *) = geo::shared;

    geo::Box<long>().area(count);
    geo::scale(count);
    geo::scale(count * 0.5);
    by_pointer("shared-apart");
    geo::shared("shared-inlined");
    by_pointer = geo::secret;
    by_pointer("secret-apart");
    geo::secret("secret-inlined");
    geo::Local().only_inlined();
    return await_end();
}
