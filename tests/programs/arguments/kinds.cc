// As kinds.c.
#include <cstdio>
#include <memory>
#include <stdexcept>
#include <string>
#include <string_view>

#define KEPT __attribute__((noinline))

static volatile size_t sink;

struct Named {
    std::string name = "orders";
};

struct Table : Named {
    // NOLINTNEXTLINE(misc-non-private-member-variables-in-classes)
    std::unique_ptr<Named> index = std::make_unique<Named>(Named{"by_date"});

    KEPT std::string get(const std::string &key, std::string_view column, int version) const
    {
        sink = key.size() + column.size() + (unsigned char)column[0] + (size_t)version;
        return name + "/" + key;
    }
};

// NOLINTNEXTLINE(performance-unnecessary-value-param): the test is of a string by value
KEPT size_t put(const std::string &key, std::string value)
{
    sink = (unsigned char)key[0];
    return value.size();
}

KEPT void pick(const int (&sizes)[3], const char **const &words)
{
    sink = (size_t)sizes[0] + (unsigned char)words[0][0];
}

KEPT int fails(const int &code)
{
    if (code)
        throw std::runtime_error("failed");
    return 1;
}

int main(int argc, char **)
{
    Table table;
    auto volatile get = &Table::get;
    std::puts((table.*get)("short", std::string_view("price and more", 5), argc + 6).c_str());
    auto *volatile call = put;
    std::printf("%zu\n", call("a key that is too long to lie in the object", "v"));
    const char *words[] = {"get", "user:1"};
    auto *volatile choose = pick;
    choose({4, 5, 6}, words);
    try {
        fails(argc + 12);
    } catch (const std::exception &error) {
        std::puts(error.what());
    }
}
