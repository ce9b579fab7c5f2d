#include "tests/unit/unit.h"

#include <errno.h>

#include "common/rules/paddle_flops.h"
#include "common/rules/paddle_names.h"

UNIT_TEST(every_spelling_leads_to_one_name) {
    static const char *const api[][2] = {{"matmul", "matmul"},
                                         {"pd_op.matmul", "matmul"},
                                         {"onednn_op.matmul_grad", "matmul_grad"},
                                         {"pd_op.scale_", "scale"},
                                         {"pd_op.relu_grad_sp", "sparse_relu_grad"},
                                         {"sum", "sum"}};
    static const char *const legacy[][2] = {{"matmul_v2", "matmul"},
                                            {"matmul_v2_grad_grad", "matmul_double_grad"},
                                            {"elementwise_add_grad", "add_grad"},
                                            {"lookup_table_v2", "embedding"},
                                            {"linear_v2", "linear_v2"},
                                            {"sum", "add_n"},
                                            {"_v2", "_v2"}};
    char name[ROW_NAME_MAX + 1];
    for (size_t i = 0; i < COUNT_OF(api); i++) {
        paddle_name_from_api(api[i][0], name);
        assert_string_equal(name, api[i][1]);
    }
    for (size_t i = 0; i < COUNT_OF(legacy); i++) {
        paddle_name_from_legacy(legacy[i][0], name);
        assert_string_equal(name, legacy[i][1]);
    }
}

UNIT_TEST(names_give_classes_and_phases) {
    static const struct {
        const char *name;
        enum op_class op_class;
        enum phase phase;
    } cases[] = {
        {"depthwise_conv2d_grad", CLASS_CONV, PHASE_BACKWARD},
        {"fused_linear_param_grad_add", CLASS_MATMUL, PHASE_BACKWARD},
        {"flash_attn", CLASS_ATTENTION, PHASE_FORWARD},
        {"layer_norm_grad", CLASS_NORM, PHASE_BACKWARD},
        {"sparse_relu_grad", CLASS_ELEMENTWISE, PHASE_BACKWARD},
        {"p_norm", CLASS_REDUCE, PHASE_FORWARD},
        {"linear_interp", CLASS_OTHER, PHASE_FORWARD},
        {"adagrad", CLASS_ELEMENTWISE, PHASE_OPTIMIZER},
        {"all_gather", CLASS_COMM, PHASE_FORWARD},
        {"gather_nd", CLASS_MEMORY, PHASE_FORWARD},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        assert_int_equal(paddle_op_class(cases[i].name), cases[i].op_class);
        assert_int_equal(paddle_op_phase(cases[i].name), cases[i].phase);
    }
}

#define SHAPE(...)                                                                                 \
    {                                                                                              \
        true, sizeof((int64_t[]){__VA_ARGS__}) / sizeof(int64_t), {                                \
            __VA_ARGS__                                                                            \
        }                                                                                          \
    }

static int64_t flops_of(const char *name, struct paddle_operands operands) {
    wide_count flops = 0;
    int result = paddle_flops(paddle_formula_of(name), &operands, &flops);
    return result ? result : (int64_t)flops;
}

/* A CPU wheel has no kernel for these. */
UNIT_TEST(flops_of_ops_for_accelerators) {
    struct paddle_operands attention = {
        {SHAPE(2, 5, 4, 8), SHAPE(2, 7, 2, 8), SHAPE(2, 7, 2, 16), SHAPE(2, 5, 4, 16)},
        {SHAPE(2, 5, 4, 16), SHAPE(1)},
        4,
        2,
        0,
        NULL};
    assert_int_equal(flops_of("flash_attn", attention), 2 * 2 * 4 * 5 * 7 * (8 + 16));
    assert_int_equal(flops_of("flash_attn_grad", attention), 2 * 2 * 4 * 5 * 7 * (3 * 8 + 2 * 16));

    struct paddle_operands linear = {{SHAPE(2, 3, 5), SHAPE(7, 5), SHAPE(7), SHAPE(2, 3, 7)},
                                     {SHAPE(2, 3, 7), {0}},
                                     4,
                                     2,
                                     0,
                                     NULL};
    assert_int_equal(flops_of("linear_v2", linear), 2 * 6 * 5 * 7);
    assert_int_equal(flops_of("linear_v2_grad", linear), 2 * 6 * 5 * 7);
}

/* Batch 2, 5 tokens of width 12, 3 heads, a cache of 4 tokens, and a hidden width of 20. */
UNIT_TEST(flops_of_fused_transformer_blocks) {
    const struct paddle_shape x = SHAPE(2, 5, 12), qkv = SHAPE(3, 3, 4, 12), out = SHAPE(12, 12),
                              up = SHAPE(12, 20), down = SHAPE(20, 12), none = {0};
    struct paddle_operands attention = {.inputs = {x, none, none, qkv, none, none, none, out},
                                        .input_count = 8};
    const int64_t projections = 2 * 10 * 4 * 12 * 12;
    assert_int_equal(flops_of("fused_attention", attention), projections + 4 * 10 * 5 * 12);
    attention.inputs[5] = (struct paddle_shape)SHAPE(2, 2, 3, 4, 4);
    assert_int_equal(flops_of("fused_attention", attention), projections + 4 * 10 * 9 * 12);

    const struct paddle_operands gradient = {.inputs = {x, x, up, none, down}, .input_count = 5};
    assert_int_equal(flops_of("fused_feedforward_grad", gradient), 4 * 10 * 2 * 12 * 20);
}

UNIT_TEST(an_einsum_first_sums_over_what_only_one_operand_has) {
    const struct paddle_operands operands = {.inputs = {SHAPE(2, 1, 4, 5), SHAPE(3, 5, 7)},
                                             .input_count = 2,
                                             .equation = "...ij,...jk->...k"};
    assert_int_equal(flops_of("einsum", operands), 2 * 2 * 3 * 5 * 7);
}

UNIT_TEST(an_equation_that_does_not_fit_has_no_flops) {
    const char *const equations[] = {NULL,          "",         "ij,jk", "i,jk->k",     "ijk,jk->k",
                                     "ij,jk,kl->l", "..,jk->k", "ij->,", "......,jk->k"};
    for (size_t i = 0; i < COUNT_OF(equations); i++) {
        const struct paddle_operands operands = {
            .inputs = {SHAPE(3, 5), SHAPE(5, 7)}, .input_count = 2, .equation = equations[i]};
        assert_int_equal(flops_of("einsum", operands), -EDOM);
    }
}

/* Batch 2, 3 heads, 5 queries, 7 keys and width 4. */
UNIT_TEST(fused_products_may_split_or_merge_heads) {
    const struct paddle_operands cases[] = {
        {{SHAPE(2, 3, 5, 4), SHAPE(2, 3, 7, 4)}, {SHAPE(2, 3, 5, 7)}, 2, 1, 0, NULL},
        {{SHAPE(2, 5, 12), SHAPE(2, 7, 12)}, {SHAPE(2, 3, 5, 7)}, 2, 1, 0, NULL},
        {{SHAPE(2, 3, 5, 4), SHAPE(2, 7, 12)}, {SHAPE(2, 3, 5, 7)}, 2, 1, 0, NULL},
        {{SHAPE(2, 3, 5, 7), SHAPE(2, 7, 12)}, {SHAPE(2, 5, 12)}, 2, 1, 0, NULL},
        {{SHAPE(3, 5, 4), SHAPE(2, 3, 4, 7)}, {SHAPE(2, 3, 5, 7)}, 2, 1, 0, NULL},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        assert_int_equal(flops_of("fused_matmul", cases[i]), 2 * 2 * 3 * 5 * 7 * 4);
}

UNIT_TEST(a_double_gradient_takes_the_products_that_its_tensors_call_for) {
    const struct paddle_shape x = SHAPE(3, 5), y = SHAPE(5, 7), out = SHAPE(3, 7), none = {0};
    const struct paddle_operands all = {{x, y, out, x, y}, {x, y, out}, 5, 3, 0, NULL};
    const struct paddle_operands one = {{x, y, out, x, none}, {x, y, none}, 5, 3, 0, NULL};
    assert_int_equal(flops_of("matmul_double_grad", all), 4 * 2 * 3 * 5 * 7);
    assert_int_equal(flops_of("matmul_double_grad", one), 2 * 3 * 5 * 7);
}

UNIT_TEST(shapes_that_do_not_fit_have_no_flops) {
    const struct paddle_operands cases[] = {
        {{SHAPE(-1, 5), SHAPE(5, 7)}, {SHAPE(-1, 7)}, 2, 1, 0, NULL},
        {{SHAPE(3, 5), SHAPE(5, 7)}, {SHAPE(4, 7)}, 2, 1, 0, NULL},
        {{SHAPE(3, 5)}, {SHAPE(3, 7)}, 1, 1, 0, NULL},
        {{SHAPE(INT64_MAX, 5), SHAPE(5, 7)}, {SHAPE(INT64_MAX, 7)}, 2, 1, 0, NULL},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        assert_int_equal(flops_of("matmul", cases[i]), -EDOM);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_spelling_leads_to_one_name),
        cmocka_unit_test(names_give_classes_and_phases),
        cmocka_unit_test(flops_of_ops_for_accelerators),
        cmocka_unit_test(flops_of_fused_transformer_blocks),
        cmocka_unit_test(an_einsum_first_sums_over_what_only_one_operand_has),
        cmocka_unit_test(an_equation_that_does_not_fit_has_no_flops),
        cmocka_unit_test(fused_products_may_split_or_merge_heads),
        cmocka_unit_test(a_double_gradient_takes_the_products_that_its_tensors_call_for),
        cmocka_unit_test(shapes_that_do_not_fit_have_no_flops),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
