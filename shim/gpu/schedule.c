#include "shim/gpu/schedule.h"

/* The cost is the high end of published figures. The budget is half of the 1% that is aimed at. */
enum { COST_NS_PER_KERNEL = 4000, BUDGET_NS_PER_MS = 5000, LEVEL_MAX = 8 };

unsigned schedule_level(uint64_t kernels, int64_t in_ms) {
    uint64_t budget_ns = (uint64_t)(in_ms > 0 ? in_ms : 1) * BUDGET_NS_PER_MS;
    unsigned level = 0;
    while (level < LEVEL_MAX && kernels * COST_NS_PER_KERNEL > budget_ns << level)
        level++;
    return level;
}

static uint64_t scramble(uint64_t value) {
    for (int round = 0; round < 2; round++)
        value = (value ^ value >> 31) * 0x9E3779B97F4A7C15u;
    return value;
}

/* Each block of slots picks one of its two halves. */
bool schedule_traces(uint64_t slot, unsigned level) {
    for (unsigned bit = 0; bit < level; bit++)
        if ((slot >> bit & 1) != scramble((slot >> (bit + 1)) * LEVEL_MAX + bit) >> 63)
            return false;
    return true;
}
