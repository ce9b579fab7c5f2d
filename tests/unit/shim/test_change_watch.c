/* Which runs of steps are a change of precision, and which only look like one. */
#include "shim/timeline/change_watch.h"
#include "tests/unit/unit.h"

enum { LEAST = 3 };

static struct change_watch watch;
static uint64_t step;
static struct precision_move latest;

static int start(void **state) {
    (void)state;
    watch = (struct change_watch){0};
    step = 0;
    return 0;
}

/* Returns how many changes those steps brought. */
static int take_steps(int count, float bf16, float fp32) {
    const struct dtype_calls calls = {{[DTYPE_BF16] = bf16, [DTYPE_FP32] = fp32}};
    int changes = 0;
    while (count--) {
        const struct precision_move move = change_watch_step(&watch, ++step, &calls, LEAST);
        latest = move.step ? move : latest;
        changes += move.step != 0;
    }
    return changes;
}

UNIT_TEST(a_move_that_lasts_is_a_change_from_its_first_step) {
    assert_int_equal(take_steps(100, 6, 1), 0);
    assert_int_equal(take_steps(LEAST - 1, 5, 2), 0);
    assert_int_equal(take_steps(50, 5, 2), 1);
    assert_int_equal(latest.step, 101);
    assert_int_equal(latest.from, DTYPE_BF16);
    assert_int_equal(latest.to, DTYPE_FP32);
    assert_int_equal(take_steps(LEAST, 6, 1), 1);
    assert_int_equal(latest.step, 153);
    assert_int_equal(latest.to, DTYPE_BF16);
}

UNIT_TEST(more_or_fewer_calls_alone_are_none) {
    assert_int_equal(take_steps(20, 6, 1) + take_steps(20, 6, 90) + take_steps(20, 6, 1) +
                         take_steps(20, 12, 2) + take_steps(20, 3, 2),
                     0);
}

UNIT_TEST(steps_that_take_turns_are_none) {
    int changes = 0;
    for (int round = 0; round < 100; round++)
        changes += take_steps(1, 6, 0) + take_steps(5, 0, 6);
    assert_int_equal(changes, 0);
}

/* Each of 16 tokens goes to an expert, of which one in eight is in fp32. */
UNIT_TEST(routing_by_chance_is_none_and_hides_no_later_change) {
    uint32_t random = 1;
    for (int run = 0; run < 20; run++) {
        start(NULL);
        int changes = 0;
        for (int i = 0; i < 5000; i++) {
            int wide = 0;
            for (int token = 0; token < 16; token++)
                wide += (random = random * 1664525 + 1013904223) >> 29 == 0;
            changes += take_steps(1, (float)(16 - wide), (float)wide);
        }
        assert_int_equal(changes, 0);
        assert_int_equal(take_steps(500, 0, 16), 1);
        assert_in_range(latest.step, 4996, 5001); /* strays just before it look like its start */
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup(a_move_that_lasts_is_a_change_from_its_first_step, start),
        cmocka_unit_test_setup(more_or_fewer_calls_alone_are_none, start),
        cmocka_unit_test_setup(steps_that_take_turns_are_none, start),
        cmocka_unit_test_setup(routing_by_chance_is_none_and_hides_no_later_change, start),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
