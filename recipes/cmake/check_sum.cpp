#include <cstdio>

const char *sum_of_squares(unsigned count, unsigned long long *sum);

int main() {
    const unsigned long long n = 100000, expected = n * (n + 1) * (2 * n + 1) / 6;
    unsigned long long sum = 0;
    if (const char *error = sum_of_squares(n, &sum)) return std::printf("error: %s\n", error), 1;
    std::printf("the sum is %llu, and should be %llu\n", sum, expected);
    return sum != expected;
}
