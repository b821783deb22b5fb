// Keeps cc1plus busy for some seconds, in the parser, in templates and in the optimiser.
#include <algorithm>
#include <map>
#include <regex>
#include <set>
#include <string>
#include <unordered_map>
#include <vector>

#ifndef LEVELS
#define LEVELS 6
#endif

template <int level> struct Index {
    std::map<std::string, std::vector<Index<level - 1>>> children;
    std::unordered_map<int, std::set<long>> sums;

    long sum(const std::string &pattern)
    {
        std::vector<std::pair<long, Index *>> found;

        children[pattern].emplace_back();
        for (auto &[name, list] : children) {
            for (auto &child : list)
                found.emplace_back(child.sum(name), this);
        }
        std::sort(found.begin(), found.end());
        sums[level].insert(found.front().first);
        return found.back().first + std::regex_match(pattern, std::regex(pattern));
    }
};

template <> struct Index<0> {
    long sum(const std::string &pattern)
    {
        return static_cast<long>(pattern.size());
    }
};

long sum_index(const std::string &pattern)
{
    return Index<LEVELS>().sum(pattern);
}
