/* Every axis that changes the work must tell cases apart everywhere, or unlike rows get pooled. */
#include "formats/config/values.h"
#include "model/row.h"
#include "unit.h"

#include <string.h>

/* A case in which the axis applies. */
static gs_case case_for(gs_axis axis) {
    gs_case_draft draft = {
        .values = {.m = 8, .n = 8, .k = 256, .dtype = GS_FLOAT8_E4M3FN, .b_dtype = GS_INT4},
        .given = {[GS_AXIS_OP] = true, [GS_AXIS_DTYPE] = true}};
    draft.values.op = (gs_op)__builtin_ctz(gs_case_axes[axis].ops);
    draft.given[GS_AXIS_B_DTYPE] = axis == GS_AXIS_GROUP_SIZE || axis == GS_AXIS_ACT_QUANT;
    if (draft.given[GS_AXIS_B_DTYPE]) draft.values.dtype = GS_BFLOAT16;
    if (draft.values.op == GS_OP_TOPK_SOFTMAX) draft.values.k = 4;
    draft.given[GS_AXIS_GROUPS] = draft.values.op == GS_OP_GROUPED_GEMM;
    draft.values.routing.groups = 2;
    gs_case c;
    assert_int_equal(gs_finish_draft(&draft, &c, &(gs_error){0}), GS_OK);
    return c;
}

static gs_case changed(gs_case c, gs_axis axis) {
    int64_t value = gs_axis_value(&c, axis);
    if (axis == GS_AXIS_GROUP_ROWS)
        value = gs_keep_group_rows((gs_group_rows){(const int64_t[]){5, 3}, 2});
    else if (gs_case_axes[axis].type == GS_HOLDS_REAL)
        value = gs_axis_value(&(gs_case){.alpha = 2}, GS_AXIS_ALPHA);
    else
        value = axis == GS_AXIS_GROUP_SIZE ? 2 * value : value + 1;
    gs_set_axis_value(&c, axis, value);
    return c;
}

static json_t *row_of(const gs_case *c) {
    json_t *row = gs_new_result();
    size_t fields = json_object_size(row);
    GS_SET(row, status, "ok");
    gs_set_case(row, c);
    assert_int_equal(json_object_size(row), fields); /* The schema has every axis's field. */
    return row;
}

static bool have_one_key(const gs_case *a, const gs_case *b) {
    gs_case_key keys[] = {gs_key_of_case(a), gs_key_of_case(b)};
    return memcmp(&keys[0], &keys[1], sizeof *keys) == 0;
}

/* --pad does so only through the strides. */
static bool changes_the_work(gs_axis axis) {
    return axis != GS_AXIS_PAD && axis != GS_AXIS_LABEL && axis != GS_AXIS_COUNT &&
           axis != GS_AXIS_WORKLOAD && axis != GS_AXIS_RECORDED_US &&
           axis != GS_AXIS_RECORDED_TOTAL_US;
}

TEST(changing_any_axis_changes_the_key_the_order_and_the_name) {
    for (gs_axis axis = 0; axis < GS_AXES; axis++) {
        if (!changes_the_work(axis)) continue;
        gs_case a = case_for(axis), b = changed(a, axis);
        assert_false(have_one_key(&a, &b));
        assert_int_equal(gs_order_cases(&a, &b), -1);
        assert_true(strcmp(gs_shape_text(&a).text, gs_shape_text(&b).text) != 0 ||
                    strcmp(gs_case_types_text(&a).text, gs_case_types_text(&b).text) != 0);
    }
}

TEST(every_axis_is_in_a_rows_identity_and_reads_back) {
    for (gs_axis axis = GS_AXIS_OP + 1; axis < GS_AXES; axis++) {
        if (!changes_the_work(axis)) continue;
        gs_case a = case_for(axis), b = changed(a, axis), read;
        json_t *rows[] = {row_of(&a), row_of(&b)};
        json_t *identities[] = {gs_row_identity(rows[0]), gs_row_identity(rows[1])};
        assert_false(json_equal(identities[0], identities[1]));
        assert_int_equal(gs_read_case(rows[1], &read, &(gs_error){0}), GS_OK);
        assert_true(have_one_key(&b, &read));
        const gs_axis_info *about = &gs_case_axes[axis];
        if (about->role)
            assert_non_null(
                gs_find_read_back_column(about->in_settings ? "settings" : about->field));
        for (size_t i = 0; i < GS_COUNT(rows); i++) {
            json_decref(rows[i]);
            json_decref(identities[i]);
        }
    }
}

TEST(a_label_a_count_and_a_step_are_not_in_the_key) {
    gs_case a = case_for(GS_AXIS_M), b = a;
    b.label = "qkv";
    b.count = 32;
    b.recorded_us = b.recorded_total_us = 5;
    b.step = (gs_step){.workload = "llama decode", .tokens = 1};
    assert_true(have_one_key(&a, &b));
    assert_int_equal(gs_order_cases(&a, &b), 0);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(changing_any_axis_changes_the_key_the_order_and_the_name),
        cmocka_unit_test(every_axis_is_in_a_rows_identity_and_reads_back),
        cmocka_unit_test(a_label_a_count_and_a_step_are_not_in_the_key),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
