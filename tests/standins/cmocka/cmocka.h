/* The part of cmocka that the kernels' test uses, since a cross compiler has no build of it. The
 * first failure ends the program. */
#pragma once

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

struct CMUnitTest {
    const char *name;
    void (*test_func)(void **state);
    void *setup_func, *teardown_func, *initial_state;
};

#define cmocka_unit_test(test)                                                                     \
    { #test, test, NULL, NULL, NULL }

#define fail_msg(...)                                                                              \
    (printf("%s:%d: ", __FILE__, __LINE__), printf(__VA_ARGS__), puts(""), exit(1))
#define assert_true(claim) ((claim) ? (void)0 : fail_msg("%s is false", #claim))
#define assert_null(pointer) assert_true((pointer) == NULL)
#define assert_int_equal(a, b) assert_true((a) == (b))
#define assert_string_equal(a, b) assert_true(strcmp(a, b) == 0)

/* NOLINTNEXTLINE(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp): cmocka's name. */
static int _cmocka_run_group_tests(const char *group, struct CMUnitTest *tests, size_t count,
                                   void *setup, void *teardown) {
    (void)group, (void)setup, (void)teardown;
    for (size_t i = 0; i < count; i++) {
        tests[i].test_func(&tests[i].initial_state);
        printf("[       OK ] %s\n", tests[i].name);
    }
    return 0;
}
